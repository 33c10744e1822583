/* Writes to our stdout and stderr from a thread, so that a stalled reader holds up neither signals
 * nor deadlines. O_NONBLOCK would not do: all who share the open file would get it too. One queue
 * serves both streams, since they may be one file, where lines must not mix. */
#include "base/thread.h"
#include "tools/oshrun/oshrun.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct piece {
    struct piece *next;
    int to;
    size_t bytes;
    char text[];
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct piece *first, *last;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER};

static bool started;
static atomic_size_t backlog;
static atomic_int errors[3]; /* the first on each stream */

/* The kernel's SIGPIPE is for this thread alone, and would not end the job. After any other error
 * the job goes on, since its results may be worth more than what it prints. */
static void note_error(int to, int error) {
    if (!atomic_compare_exchange_strong(&errors[to], &(int){0}, error)) return;
    if (error == EPIPE)
        kill(getpid(), SIGPIPE);
    else
        say("cannot write to %s: %s", to == STDOUT_FILENO ? "stdout" : "stderr", strerror(error));
}

static void write_all(int to, const char *text, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(to, text + done, bytes - done);
        if (written >= 0) {
            done += (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = to, .events = POLLOUT}, 1, -1);
        } else {
            note_error(to, errno);
            return;
        }
    }
}

static void put(struct piece *piece) {
    pthread_mutex_lock(&queue.lock);
    *(queue.first ? &queue.last->next : &queue.first) = piece;
    queue.last = piece;
    pthread_mutex_unlock(&queue.lock);
    pthread_cond_signal(&queue.filled);
}

static struct piece *take(void) {
    pthread_mutex_lock(&queue.lock);
    while (!queue.first) pthread_cond_wait(&queue.filled, &queue.lock);
    struct piece *piece = queue.first;
    queue.first = piece->next;
    pthread_mutex_unlock(&queue.lock);
    return piece;
}

static _Noreturn void *write_pieces(void *unused) {
    (void)unused;
    for (;;) {
        struct piece *piece = take();
        write_all(piece->to, piece->text, piece->bytes);
        backlog -= piece->bytes;
        free(piece);
        kill(getpid(), SIGIO);
    }
}

void writer_start(void) {
    pthread_t thread;
    int error = fsh_thread_start(&thread, "oshrun-writer", write_pieces, NULL);
    if (error) die("cannot start a thread: %s", strerror(error));
    started = true;
}

/* Writes at once if it cannot queue, since die() comes here too. */
void writer_add(int to, const char *text, size_t bytes) {
    if (!bytes) return;
    struct piece *piece = started ? malloc(sizeof *piece + bytes) : NULL;
    if (!piece) {
        write_all(to, text, bytes);
        return;
    }
    *piece = (struct piece){.to = to, .bytes = bytes};
    memcpy(piece->text, text, bytes);
    backlog += bytes;
    put(piece);
}

size_t writer_backlog(void) { return backlog; }

int writer_status(void) {
    int error = errors[STDOUT_FILENO] ? errors[STDOUT_FILENO] : errors[STDERR_FILENO];
    if (!error) return 0;
    return error == EPIPE ? 128 + SIGPIPE : EXIT_OSHRUN;
}
