/* Gives each operation to one of two channels, messages or RDMA, and keeps one order between them.
 * Both the application's calls and the ring come through here. Nothing waits. */
#pragma once

#include "transport/net.h"
#include "transport/net/peer.h"

/* Up to here, a copy into a message costs less than the flush that a signal needs after RDMA. */
enum { FSH_SMALL_BYTES = 4096 };

struct fsh_post {
    struct fsh_request request; /* of any length, and `pending` may be NULL */
    enum fsh_kind kind;
    bool local_is_gpu_heap; /* only where fsh_rdma_serves, and the GPU heap is open to the NIC */
    bool prefers_message;   /* it is small, and one of many or followed by a signal */
    bool is_awaited;        /* its caller or its target waits for it, so no quiet need do so */

    /* What a transfer must follow, as of its first try: other threads' later fences could else hold
     * it back for ever. Zero at first. */
    struct fsh_forerunners {
        bool are_counted;
        uint64_t messages, transfers;
    } after;
};

/* Returns how many bytes it took, the width for an atomic; 0 when there is no room yet. */
size_t fsh_post(struct fsh_peer *peer, struct fsh_post *post);

/* Whether the next operation for this peer is the first since a fence. */
bool fsh_follows_fence(const struct fsh_peer *peer);

/* As fsh_net_post_quiet, but only for node mates. */
void fsh_post_quiet_for_mates(unsigned *pending);

/* A PE that a quiet is still waiting for, or -1. */
int fsh_unconfirmed_pe(void);
