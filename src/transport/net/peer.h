/* What this PE knows of each PE that it has exchanged messages with; the others cost a pointer.
 * Unless a header says otherwise, everything in this folder runs with the network's lock held. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "transport/ucx/ucx.h"

/* Progress visits only the peers that have something for it to do. */
enum fsh_peer_list {
    FSH_PEERS_KNOWN,
    FSH_PEERS_BATCHING,    /* have an open batch */
    FSH_PEERS_SENDING,     /* have messages that should leave now */
    FSH_PEERS_STALLED,     /* have a backlog here */
    FSH_PEERS_UNCONFIRMED, /* were sent operations that a quiet must wait for */
    FSH_PEER_LISTS
};

struct fsh_peer {
    int pe;
    bool is_mate; /* reached through its mailbox, not through UCX */
    bool is_listed[FSH_PEER_LISTS];
    struct fsh_peer *next[FSH_PEER_LISTS];

    struct { /* link.c */
        struct fsh_ucx_endpoint *endpoint;
        struct fsh_ucx_lane lane;
        uint64_t token;
        const char *failure;
        unsigned silent_ticks, failed_ticks;
    } link;

    struct { /* outgoing.c */
        struct fsh_message *open, *first, *last;
        unsigned in_flight;
        uint32_t sequence;
        bool is_urgent;
        uint64_t spent, refunded; /* credit */
        uint64_t reported;        /* how much of `in.consumed` the peer has been told */
        unsigned tickets;         /* replies that it owes */
    } out;

    struct { /* incoming.c, serve.c */
        uint32_t sequence;
        struct fsh_parcel *early, *backlog, *backlog_end;
        size_t held_bytes;
        uint64_t consumed;
        uint64_t last_entry, fenced_entry; /* the inbox's count after its latest; at its fence */
        bool owes_inbox_fence;
        unsigned inbox_replies;
    } in;

    struct { /* post.c. Counts of operations by message: sent, before the fence, synced, known done
              */
        uint64_t posted, fenced, syncing, confirmed;
        uint64_t fence_number;
        bool owes_fence;
    } messages;

    struct { /* rdma.c. The same for transfers by the NIC */
        uint64_t posted, fenced, flushing, flushed;
        struct fsh_key *keys;
        const struct fsh_key *unflushed_gpu; /* written to, and needs a read-back */
        bool has_read_to_gpu, awaits_key;
    } rdma;
};

void fsh_peers_open(void);
void fsh_peers_close(void);

struct fsh_peer *fsh_peer(int pe);

void fsh_peer_enlist(struct fsh_peer *peer, enum fsh_peer_list list);
struct fsh_peer *fsh_peers_first(enum fsh_peer_list list);

/* Calls `visit` for each peer on the list, and keeps those for which it returns true. */
void fsh_peers_sift(enum fsh_peer_list list, bool (*visit)(struct fsh_peer *, void *),
                    void *argument);

/* These end the job if memory runs out: an operation that was accepted cannot be dropped. */
void *fsh_net_allocate(size_t bytes);
void *fsh_net_resize(void *memory, size_t bytes);

/* A count of unfinished operations, or NULL. Its owner reads it without the lock: the release in
 * `lower` pairs with the acquire in `is_settled`, and covers the data of a get. */
static inline void fsh_pending_raise(unsigned *pending) {
    if (pending) __atomic_store_n(pending, *pending + 1, __ATOMIC_RELAXED);
}
static inline void fsh_pending_lower(unsigned *pending) {
    if (pending) __atomic_store_n(pending, *pending - 1, __ATOMIC_RELEASE);
}
static inline bool fsh_pending_is_settled(const unsigned *pending) {
    return __atomic_load_n(pending, __ATOMIC_ACQUIRE) == 0;
}
