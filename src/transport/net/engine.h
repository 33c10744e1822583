/* The network engine's state. Unless a header says otherwise, every function in this folder is
 * called with the engine's lock held (poll.h). */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "memory/segment.h"
#include "transport/backend.h"

/* Progress visits only the endpoints that have something for it to do. */
enum fsh_endpoint_list {
    FSH_ENDPOINTS_USED,
    FSH_ENDPOINTS_BATCHING,    /* have an open batch */
    FSH_ENDPOINTS_SENDING,     /* have messages that should leave now */
    FSH_ENDPOINTS_STALLED,     /* have a backlog of requests here */
    FSH_ENDPOINTS_UNCONFIRMED, /* were sent operations that a quiet must wait for */
    FSH_ENDPOINT_LISTS
};

struct fsh_net {
    pthread_mutex_t lock;
    struct fsh_backend *intra_node, *inter_node; /* the latter is NULL in a job of one node */
    struct fsh_proxy *proxy;                     /* NULL unless attached */
    uint64_t token;                              /* a secret that only the job's PEs learn */
    bool all_pes_are_tcp_only;
    bool is_closing; /* nothing more is sent, and a peer that goes away is no error */

    struct fsh_endpoint *endpoints; /* for each PE; the pages of unused ones stay untouched */
    struct fsh_endpoint *lists[FSH_ENDPOINT_LISTS];
    bool needs_keepalive;

    uint64_t fence_number;               /* post.c */
    struct fsh_pooled_counter *counters; /* counter.c */

    struct { /* send.c */
        struct fsh_message *spare;
        unsigned spare_count, unsent_count;
        struct fsh_send_thread *thread; /* or NULL */
    } send;

    struct { /* replies.c */
        struct fsh_reply_slot *slots;
        uint32_t slot_count, first_free; /* which is slot_count when none is free */
    } replies;

    struct { /* registration.c */
        struct fsh_region *list;
        struct fsh_arrivals *arrivals;  /* for each PE; NULL without RDMA */
        bool is_enabled[FSH_KINDS + 1]; /* and FSH_ARRIVALS_KIND */
        bool gpu_needs_read_back;
    } regions;

    struct { /* chain.c, keys.c, handlers.c */
        unsigned unfinished_count;
        bool awaits_arrival; /* some request waits for a NIC's write, which raises no event */
        struct fsh_remote_chunk *loopback; /* this PE's GPU heap, once the NIC reaches it */
    } rdma;

    struct { /* poll.c */
        unsigned eager_sends;
        int64_t thread_sleep_ns; /* if the progress thread waits for a message; else 0 */
        uint64_t batches_closed_ns, keepalive_ns, application_polled_ns, timer_set_ns;
    } poll;

    bool *gpu_is_rdma;          /* for each PE: whether both it and this one have GPUDirect */
    char why_no_gpudirect[192]; /* empty if this one has */

    /* ---- The rest is used without the lock ---- */

    _Alignas(64) atomic_bool is_in_use; /* a job whose PEs are all mapped never takes the lock */
    atomic_bool has_batches;
    atomic_bool poll_is_due; /* the progress thread found the lock taken */
    atomic_uint lock_waiters;
    _Atomic uint64_t busy_polled_ns; /* the last poll of an application thread that keeps polling */

    struct {
        pthread_t id;
        bool is_running;
        atomic_bool should_stop;
        int wake_fd, hand_off_timer_fd;
    } thread;

    struct { /* host_staging.c */
        pthread_mutex_t lock;
        char *buffers;
        bool are_pinned;
    } staging;

    _Atomic fsh_status failure;
    char failure_message[256];
};

/* NULL if memory has run out. Neither needs the lock. */
struct fsh_net *fsh_net_create(void);
void fsh_net_destroy(struct fsh_net *net);

/* For an error that belongs to no one call, with its message recorded. It fails the job. From then
 * on nothing is sent, so a lost operation can never be confirmed, and every wait returns it. */
void fsh_net_fail(struct fsh_net *net, fsh_status status) __attribute__((cold));

/* Needs no lock. */
static inline fsh_status fsh_net_status(const struct fsh_net *net) {
    fsh_status failure = atomic_load_explicit(&net->failure, memory_order_acquire);
    return FSH_UNLIKELY(failure != FSH_OK) ? fsh_error(failure, "%s", net->failure_message)
                                           : FSH_OK;
}

/* As malloc and realloc, for memory that an accepted operation needs. If there is none, these fail
 * the engine and return NULL. */
void *fsh_net_allocate(struct fsh_net *net, size_t bytes);
void *fsh_net_resize(struct fsh_net *net, void *memory, size_t bytes);
