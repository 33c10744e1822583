/* Which method a collective takes, as far as its length decides. All members get the same answers,
 * and the host shapes its launches by them. docs/collectives.md describes the methods. */
#pragma once

#include "teams.h"

enum {
    /* Where all members get the same data, one hop sends it once for each. So it ends here. */
    FARSHMEM_REPEATED_PACKET_BYTES = 128 << 10, /* to all others together */
    FARSHMEM_REPEATED_HOP_BYTES = 16 << 10,     /* to one other */
    FARSHMEM_MIDDLING_BYTES = 256 << 10,        /* above this, a tree's call is worth an opening */
    FARSHMEM_GATHER_BYTES = 32 << 10,  /* above this total, each NIC sends its own member's block */
    FARSHMEM_RELAYED_BYTES = 256 << 10 /* what a relay must save the root of a broadcast */
};

/* Whether members give different lengths. */
FARSHMEM_SHARED_INLINE int farshmem_is_uneven(unsigned kind) {
    return kind == FARSHMEM_COLLECT || kind == FARSHMEM_ALLTOALLV;
}

/* Whether a call has a fixed length, and that is not 0 or above `max_bytes`. */
FARSHMEM_SHARED_INLINE int farshmem_fits(uint32_t max_bytes, unsigned kind, uint64_t bytes) {
    return bytes - 1 < max_bytes && !farshmem_is_uneven(kind) && kind != FARSHMEM_ALLTOALL_STRIDED;
}

/* Whether `bytes` is that of a whole array, of which a long call gives each member a part. */
FARSHMEM_SHARED_INLINE int farshmem_is_divided(unsigned kind) {
    return kind == FARSHMEM_BROADCAST || kind == FARSHMEM_REDUCE || kind >= FARSHMEM_INCLUSIVE_SCAN;
}

/* Each member's part of a call that takes two hops of packets. */
FARSHMEM_SHARED_INLINE uint32_t farshmem_packet_part(uint32_t bytes, int members) {
    return ((bytes + members - 1) / members + 15) & ~15U;
}

/* For a call on a stream: how many hops of packets it takes through a flat team's inbox, or 0. */
FARSHMEM_SHARED_INLINE int farshmem_packet_hops(const struct farshmem_team_head *team,
                                                uint32_t hop_bytes, unsigned kind, uint64_t bytes) {
    if (team->shape == FARSHMEM_SHAPE_TREE || kind >= FARSHMEM_INCLUSIVE_SCAN ||
        !farshmem_fits(FARSHMEM_WIDE_INBOX, kind, bytes))
        return 0;
    if (!farshmem_is_divided(kind) || bytes * (team->size - 1) <= FARSHMEM_REPEATED_PACKET_BYTES)
        return bytes <= hop_bytes;
    return farshmem_packet_part((uint32_t)bytes, team->size) <= hop_bytes / 2 ? 2 : 0;
}

/* Whether a call's whole array fits the slots of a tree's inbox, as one part in each. */
FARSHMEM_SHARED_INLINE int farshmem_is_middling(const struct farshmem_team *team, uint64_t bytes) {
    return team->head.shape == FARSHMEM_SHAPE_TREE && bytes - 1 < FARSHMEM_MIDDLING_BYTES &&
           (uint32_t)bytes <= team->hop_bytes * team->head.size;
}

/* Whether a tree's members put a call's data straight into each other's inboxes. */
FARSHMEM_SHARED_INLINE int farshmem_goes_in_one_hop(const struct farshmem_team *team, unsigned kind,
                                                    uint64_t bytes) {
    if (kind == FARSHMEM_BROADCAST) return farshmem_is_middling(team, bytes);
    return team->head.shape == FARSHMEM_SHAPE_TREE && farshmem_fits(team->hop_bytes, kind, bytes) &&
           (!farshmem_is_divided(kind) || bytes <= FARSHMEM_REPEATED_HOP_BYTES);
}

/* Whether they do so twice, for a call that is too long for once. */
FARSHMEM_SHARED_INLINE int farshmem_goes_in_two_hops(const struct farshmem_team *team,
                                                     unsigned kind, uint64_t bytes) {
    return kind == FARSHMEM_REDUCE && farshmem_is_middling(team, bytes);
}

/* Whether a tree that is too large for one hop runs a call on copies in its inbox. */
FARSHMEM_SHARED_INLINE int farshmem_goes_on_copies(const struct farshmem_team *team, unsigned kind,
                                                   uint64_t bytes) {
    if (team->head.shape != FARSHMEM_SHAPE_TREE || team->hop_bytes) return 0;
    const uint64_t longer = farshmem_is_divided(kind) ? bytes : bytes * team->head.size;
    return farshmem_fits(team->inbox_bytes / 2, kind, longer) && longer <= FARSHMEM_GATHER_BYTES;
}

/* Whether a flat team reduces by pushing through borrowed buffers, rather than by reading. */
FARSHMEM_SHARED_INLINE int farshmem_reduces_by_pushing(unsigned shape, unsigned kind) {
    return shape == FARSHMEM_SHAPE_FLAT_PCIE && kind >= FARSHMEM_REDUCE;
}
