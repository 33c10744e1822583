#include "base/ending.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/waiting.h"

enum { MOST_STOPS = 8, PATIENCE_SECONDS = 3, DEPARTURE_NS = 500 * FSH_MILLISECOND };

typedef void (*stop_function)(void);

static _Atomic stop_function stops[MOST_STOPS];
static const struct fsh_herald *_Atomic herald;
static int final_status;

atomic_int fsh_ending_thread;

void fsh_before_ending(void (*stop)(void)) {
    for (int i = 0; i < MOST_STOPS; i++) {
        stop_function found = NULL;
        if (atomic_compare_exchange_strong(&stops[i], &found, stop) || found == stop) return;
    }
    abort();
}

void fsh_set_herald(const struct fsh_herald *new_herald) { herald = new_herald; }

void fsh_claim_ending(void) {
    int me = gettid(), first = 0;
    if (atomic_compare_exchange_strong(&fsh_ending_thread, &first, me) || first == me) return;
    for (;;) pause();
}

static _Noreturn void *depart(void *unused) {
    (void)unused;
    const struct fsh_herald *messenger = herald;
    if (messenger) messenger->depart(final_status);
    _exit(final_status);
}

/* A flush or an exit handler may wait for a lock that a parked thread holds, or for a dead PE. The
 * launcher must still be told, and that may block in its turn. */
static void *end_regardless(void *unused) {
    sleep(PATIENCE_SECONDS);
    pthread_t last_resort;
    fsh_thread_start(&last_resort, "farshmem-end", depart, unused);
    fsh_sleep_ns(DEPARTURE_NS);
    _exit(final_status);
}

static void prepare_to_end(int status) {
    static bool is_prepared;
    fsh_claim_ending();
    if (is_prepared) { /* the exit handlers have run, or one has failed in its turn */
        fflush(NULL);
        depart(NULL);
    }
    is_prepared = true;
    final_status = status;

    const struct fsh_herald *messenger = herald;
    if (messenger) messenger->announce(status);
    pthread_t watchdog;
    fsh_thread_start(&watchdog, "farshmem-end", end_regardless, NULL);
    for (int i = 0; i < MOST_STOPS && stops[i]; i++) stops[i]();
    fflush(stdout); /* first, since flushing all streams waits for a thread that reads one */
    fflush(NULL);
}

void fsh_end_job(int status) {
    prepare_to_end(status);
    depart(NULL);
}

void fsh_exit_job(int status) {
    prepare_to_end(status);
    exit(status);
}
