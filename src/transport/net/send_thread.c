#include "transport/net/send_thread.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "base/thread.h"
#include "base/waiting.h"
#include "base/world.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/placement.h"
#include "platform/socket/stream.h"
#include "transport/net/endpoint.h"

enum {
    MIN_CPUS = 3, /* for the program, the progress thread and this one */
    LONG_MESSAGE_BYTES = 32 << 10,
    JOBS = 128,
    SPIN_NS = 2 * 1000 * 1000 /* how long to keep polling after the latest message */
};

/* One message that the thread has been given. Jobs end in any order. */
struct job {
    struct fsh_backend_op op;
    struct fsh_send_thread *thread;
    struct fsh_message *message; /* NULL if the job is free */
    struct job *next_ended;
    bool has_succeeded;
};

struct peer {
    struct fsh_net_address *address;   /* set before its first job */
    unsigned jobs;                     /* that have not ended; under the engine's lock */
    struct fsh_connection *connection; /* the thread's own */
    _Atomic(const char *) link_error;
};

struct fsh_send_thread {
    struct fsh_net *net;
    struct fsh_backend *backend; /* only the thread calls it */
    struct peer *peers;
    pthread_t id;
    int wake_fd;
    struct job jobs[JOBS];

    /* Counts of jobs. Each is a release of the jobs before it, to the other thread's load. */
    _Alignas(64) _Atomic uint64_t given;
    uint64_t returned; /* whose loans have been */
    _Alignas(64) _Atomic uint64_t copied;
    _Atomic(struct job *) ended;
    atomic_bool is_awake, has_link_error, should_stop;
};

/* ---- In the thread ---- */

static void on_link_error(void *context, int pe, const char *error) {
    struct fsh_send_thread *thread = context;
    thread->peers[pe].link_error = error;
    thread->has_link_error = true;
}

/* No PE learns this back end's address. */
static void drop_message(void *context, const void *message, size_t bytes) {
    (void)context, (void)message, (void)bytes;
}

static void end_job(struct fsh_backend_op *op, bool has_succeeded) {
    struct job *job = (struct job *)op;
    job->has_succeeded = has_succeeded;
    job->next_ended = job->thread->ended;
    while (!atomic_compare_exchange_weak(&job->thread->ended, &job->next_ended, job)) continue;
}

static void run_next_job(struct fsh_send_thread *thread) {
    struct fsh_backend *backend = thread->backend;
    struct job *job = &thread->jobs[thread->copied % JOBS];
    const struct fsh_message *message = job->message;
    fsh_copy_loans(message);
    thread->copied++;

    int pe = message->ep->pe;
    struct peer *peer = &thread->peers[pe];
    if (!peer->connection && !peer->link_error &&
        backend->ops->connect(backend, pe, peer->address->backend, &peer->connection,
                              &(struct fsh_link){0}) != FSH_OK)
        on_link_error(
            thread, pe,
            "a second connection could not be made; FARSHMEM_NETWORK_THREADS=1 needs none");
    if (!peer->connection) {
        end_job(&job->op, false);
        return;
    }
    while (!backend->ops->send(backend, peer->connection, &message->envelope, message->bytes,
                               &job->op))
        backend->ops->progress(backend);
}

/* True if the engine has ended the sleep. */
static bool sleep_until_needed(struct fsh_send_thread *thread) {
    struct fsh_backend *backend = thread->backend;
    thread->is_awake = false; /* before the look at `given`, as fsh_send_thread_take expects */
    if (thread->given != thread->copied || !backend->ops->arm(backend)) return false;
    struct pollfd events[] = {{.fd = thread->wake_fd, .events = POLLIN},
                              {.fd = backend->event_fd, .events = POLLIN}};
    poll(events, 2, -1);
    return eventfd_read(thread->wake_fd, &(eventfd_t){0}) == 0;
}

static void *run(void *argument) {
    struct fsh_send_thread *thread = argument;
    fsh_bind_near_gpu();
    for (uint64_t active_ns = 0; !thread->should_stop;) {
        bool is_needed = thread->given != thread->copied;
        if (is_needed) run_next_job(thread);
        if (!thread->backend->ops->progress(thread->backend) && !is_needed) {
            if (fsh_now_ns() - active_ns < SPIN_NS)
                sched_yield();
            else
                is_needed = sleep_until_needed(thread);
        }
        if (!is_needed) continue;
        if (!thread->is_awake) thread->is_awake = true;
        active_ns = fsh_now_ns();
    }
    return NULL;
}

/* ---- Under the engine's lock ---- */

static bool knows_address(struct peer *peer, int pe) {
    if (!peer->address) peer->address = fsh_bootstrap_lookup(pe, &(size_t){0});
    return peer->address != NULL;
}

/* A short message goes this way only behind a long one, which it would otherwise overtake. And none
 * waits for the thread to wake: that is for the next. */
bool fsh_send_thread_take(struct fsh_send_thread *thread, struct fsh_message *message) {
    struct peer *peer = &thread->peers[message->ep->pe];
    if (message->ep->is_local_peer || (message->bytes < LONG_MESSAGE_BYTES && !peer->jobs))
        return false;
    struct job *job = &thread->jobs[thread->given % JOBS];
    bool takes =
        (thread->is_awake || peer->jobs) && !job->message && knows_address(peer, message->ep->pe);
    if (takes) {
        *job = (struct job){.op.on_complete = end_job, .thread = thread, .message = message};
        peer->jobs++;
        thread->given++;
    }
    if (!thread->is_awake) eventfd_write(thread->wake_fd, 1);
    return takes;
}

static bool return_copied_loans(struct fsh_send_thread *thread) {
    uint64_t copied = thread->copied, before = thread->returned;
    for (; thread->returned != copied; thread->returned++)
        fsh_return_loans(thread->jobs[thread->returned % JOBS].message);
    return copied != before;
}

static void report_link_errors(struct fsh_send_thread *thread) {
    FSH_FOR_EACH_ENDPOINT(ep, thread->net) {
        const char *error = thread->peers[ep->pe].link_error;
        if (error) fsh_endpoint_set_broken(ep, error);
    }
}

bool fsh_send_thread_progress(struct fsh_send_thread *thread) {
    /* These come first, so that the loans of each are among those returned. */
    struct job *job = thread->ended ? atomic_exchange(&thread->ended, NULL) : NULL;
    bool has_moved = return_copied_loans(thread) || job;
    for (; job; job = job->next_ended) {
        thread->peers[job->message->ep->pe].jobs--;
        job->message->op.on_complete(&job->message->op, job->has_succeeded);
        job->message = NULL;
    }
    if (thread->has_link_error && atomic_exchange(&thread->has_link_error, false))
        report_link_errors(thread);
    return has_moved;
}

void fsh_send_thread_return_loans(struct fsh_send_thread *thread) {
    while (thread->copied != thread->given) sched_yield();
    return_copied_loans(thread);
}

/* ---- Starting and stopping ---- */

static bool is_of_use(const struct fsh_net *net) {
    if (!net->all_pes_are_tcp_only || net->inter_node->has_rdma) return false;
    int threads = fsh_world.settings.network_threads;
    return threads ? threads > 1 : fsh_world.job.cpus_per_pe >= MIN_CPUS;
}

static void destroy(struct fsh_send_thread *thread) {
    if (thread->backend) thread->backend->ops->destroy(thread->backend);
    for (int i = 0; i < JOBS; i++) free(thread->jobs[i].message);
    for (int pe = 0; thread->peers && pe < fsh_world.job.n_pes; pe++)
        free(thread->peers[pe].address);
    free(thread->peers);
    fsh_close(&thread->wake_fd);
    free(thread);
}

static bool start(struct fsh_send_thread *thread) {
    const struct fsh_backend *first = thread->net->inter_node;
    thread->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    thread->peers = calloc((size_t)fsh_world.job.n_pes, sizeof *thread->peers);
    thread->backend = first->ops->create_twin(first);
    if (thread->wake_fd < 0 || !thread->peers || !thread->backend) return false;
    thread->backend->user = (struct fsh_backend_user){thread, first->user.max_message_bytes,
                                                      drop_message, on_link_error, NULL};
    return first->ops->open(thread->backend, true) == FSH_OK &&
           fsh_thread_start(&thread->id, "farshmem-send", run, thread) == 0;
}

void fsh_send_thread_start(struct fsh_net *net) {
    if (net->send.thread || !is_of_use(net)) return;
    struct fsh_send_thread *thread =
        aligned_alloc(_Alignof(struct fsh_send_thread), sizeof *thread);
    if (!thread) return;
    *thread = (struct fsh_send_thread){.net = net};
    if (start(thread))
        net->send.thread = thread;
    else
        destroy(thread);
    fsh_debug("network", "a second thread %s long messages",
              net->send.thread ? "sends" : "could not be started for");
}

void fsh_send_thread_stop(struct fsh_net *net) {
    struct fsh_send_thread *thread = net->send.thread;
    if (!thread) return;
    thread->should_stop = true;
    eventfd_write(thread->wake_fd, 1);
    pthread_join(thread->id, NULL);
    net->send.thread = NULL;
    destroy(thread);
}
