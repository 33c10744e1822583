/* A start from a unique id. The process that makes the id runs a registrar: a thread that admits
 * every PE, serves their allgathers until init is over, and ends. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/report.h"
#include "base/thread.h"
#include "base/waiting.h"
#include "platform/channel.h"
#include "platform/machine.h"
#include "platform/sockets/door.h"

enum { ID_FORMAT = 0x66736801, KNOCK_SECONDS = 30, LARGEST_CONTRIBUTION = 1 << 20 };

struct unique_id {
    uint32_t format, unused;
    struct fsh_secret secret;
    struct fsh_address address;
};
_Static_assert(sizeof(struct unique_id) <= FSH_UNIQUE_ID_BYTES, "the public size is fixed");

struct registrar {
    struct fsh_door door;
    struct fsh_secret secret;
    int n_pes, *sockets;
};

static const char registrar_name[] = "the unique id's registrar";

/* The first PE to come says how many there are. */
static bool make_places(struct registrar *registrar, int n_pes) {
    registrar->sockets = calloc((size_t)n_pes, sizeof *registrar->sockets);
    if (!registrar->sockets) return false;
    registrar->n_pes = n_pes;
    for (int pe = 0; pe < n_pes; pe++) registrar->sockets[pe] = -1;
    return true;
}

static bool enrol(struct registrar *registrar, int socket, const struct fsh_hello *hello) {
    if (!registrar->sockets && !make_places(registrar, hello->n_pes)) {
        fsh_report(registrar_name, "there is no memory for %d PEs", hello->n_pes);
    } else if (hello->n_pes != registrar->n_pes || hello->pe < 0 || hello->pe >= hello->n_pes) {
        fsh_report(registrar_name, "PE %d says that the job has %d PEs, but another said %d",
                   hello->pe, hello->n_pes, registrar->n_pes);
    } else if (registrar->sockets[hello->pe] >= 0) {
        fsh_report(registrar_name, "two processes say that they are PE %d", hello->pe);
    } else {
        registrar->sockets[hello->pe] = socket;
        return true;
    }
    fsh_close(&socket);
    return false;
}

static void report_absence(const struct registrar *registrar, int admitted) {
    int absent = 0;
    while (absent < registrar->n_pes && registrar->sockets[absent] >= 0) absent++;
    fsh_report(registrar_name, "gave up with %d of %d PEs, lacking PE %d: %s", admitted,
               registrar->n_pes, absent,
               errno == ECONNRESET ? "one that had come has left" : strerror(errno));
}

/* An id may lie unused for long, so the timeout counts from the first PE's arrival. */
static bool admit_everyone(struct registrar *registrar) {
    uint64_t deadline = FSH_NEVER;
    for (int admitted = 0; admitted == 0 || admitted < registrar->n_pes; admitted++) {
        struct fsh_hello hello;
        int socket = fsh_door_admit(&registrar->door, &registrar->secret, &hello,
                                    registrar->sockets, registrar->n_pes, deadline);
        if (socket < 0) report_absence(registrar, admitted);
        if (socket < 0 || !enrol(registrar, socket, &hello)) return false;
        if (admitted == 0) deadline = fsh_deadline_after(fsh_start_timeout());
    }
    return true;
}

/* Each PE sends a length and that many bytes. False once one has hung up. */
static bool serve_allgather(const struct registrar *registrar) {
    char *all = NULL;
    uint64_t bytes = 0;
    bool ok = true;
    for (int pe = 0; ok && pe < registrar->n_pes; pe++) {
        uint64_t offered = 0;
        ok = fsh_receive(registrar->sockets[pe], &offered, sizeof offered, FSH_NEVER);
        if (ok && pe == 0 && offered <= LARGEST_CONTRIBUTION) {
            bytes = offered;
            all = malloc(bytes * (size_t)registrar->n_pes);
        }
        ok = ok && all && offered == bytes &&
             fsh_receive(registrar->sockets[pe], all + (size_t)pe * bytes, bytes, FSH_NEVER);
    }
    for (int pe = 0; ok && pe < registrar->n_pes; pe++)
        ok = fsh_send(registrar->sockets[pe], all, bytes * (size_t)registrar->n_pes);
    free(all);
    return ok;
}

static void dismiss(struct registrar *registrar) {
    fsh_door_close(&registrar->door);
    for (int pe = 0; pe < registrar->n_pes; pe++) fsh_hang_up(&registrar->sockets[pe]);
    free(registrar->sockets);
    free(registrar);
}

static void *run_registrar(void *argument) {
    struct registrar *registrar = argument;
    bool is_complete = admit_everyone(registrar);
    fsh_door_close(&registrar->door);
    while (is_complete && serve_allgather(registrar)) continue;
    dismiss(registrar);
    return NULL;
}

static bool start_registrar(struct registrar *registrar) {
    pthread_t thread;
    int error = fsh_thread_start(&thread, "farshmem-id", run_registrar, registrar);
    if (error) return fsh_refuse("cannot start a thread: %s", strerror(error));
    pthread_detach(thread);
    return true;
}

bool fsh_unique_id_create(void *public_id) {
    struct registrar *registrar = calloc(1, sizeof *registrar);
    if (!registrar) return fsh_refuse("out of memory");
    if (fsh_door_open(&registrar->door) && fsh_door_open_tcp(&registrar->door) &&
        fsh_random(&registrar->secret, sizeof registrar->secret)) {
        struct unique_id id = {ID_FORMAT, 0, registrar->secret, registrar->door.address};
        memset(public_id, 0, FSH_UNIQUE_ID_BYTES);
        memcpy(public_id, &id, sizeof id);
        if (start_registrar(registrar)) return true;
    }
    dismiss(registrar);
    return false;
}

static int to_registrar = -1, job_size;

static bool allgather(const void *mine, void *all, size_t bytes) {
    uint64_t length = bytes;
    double timeout = fsh_start_timeout();
    if (timeout > 0) timeout++; /* the registrar, which knows who is absent, speaks first */
    if (fsh_send(to_registrar, &length, sizeof length) && fsh_send(to_registrar, mine, bytes) &&
        fsh_receive(to_registrar, all, bytes * (size_t)job_size, fsh_deadline_after(timeout)))
        return true;
    if (errno == ETIME) return fsh_refuse("timed out waiting for all %d PEs to start", job_size);
    return fsh_refuse("the process that made the unique id turned this PE away, or gave up: the id "
                      "is wrong, or another PE failed");
}

static void release(void) { fsh_hang_up(&to_registrar); }

bool fsh_unique_id_channel(struct fsh_channel *channel, const void *public_id, int my_pe,
                           int n_pes) {
    struct unique_id id;
    memcpy(&id, public_id, sizeof id);
    if (id.format != ID_FORMAT || id.address.n_hosts > FSH_MOST_HOSTS)
        return fsh_refuse("the unique id was not made by shmemx_get_uniqueid");

    struct fsh_hello hello = {id.secret, my_pe, n_pes};
    to_registrar =
        fsh_door_knock(&id.address, &hello, fsh_machine_id(), fsh_deadline_after(KNOCK_SECONDS));
    if (to_registrar < 0)
        return fsh_refuse("cannot reach the process that made the unique id, at %s: %s; an id "
                          "serves one init, and its maker must be running",
                          fsh_address_text(&id.address), strerror(errno));
    job_size = n_pes;
    *channel = (struct fsh_channel){
        .my_pe = my_pe, .n_pes = n_pes, .allgather = allgather, .release = release};
    return true;
}
