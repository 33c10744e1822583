/* What the host works out about a call of a flat team, so that its kernel can start moving data at
 * once: a lone warp takes a microsecond over 300 instructions. Valid as C and as CUDA C++. */
#pragma once

#include "device/abi/signature.h"

/* Tells a call from another that runs on the same team. Never 0. */
FARSHMEM_SHARED_INLINE uint32_t farshmem_mark_of(const struct farshmem_collective *c) {
    return (uint32_t)(((uintptr_t)c->dest + 3 * (uintptr_t)c->source) * 0x9e3779b97f4a7c15U >> 32) |
           1;
}

struct farshmem_plan {
    struct farshmem_team_head team; /* without its counters */
    struct farshmem_team *record;
    struct farshmem_signature signature;
    uint32_t hash, mark;
    uint64_t part_bytes; /* what one member sends another, in one hop */
    uint64_t job_bytes;  /* the stretch of that which a block takes at a time */
    uint32_t jobs;
    uint8_t is_aligned;  /* the buffers and every member's part begin on 16 bytes */
    uint8_t has_headers; /* see headers.cuh */

    /* For a long call. */
    uint8_t must_stage, is_unusual;

    /* For packets. */
    uint8_t hops; /* 0 in a long call */
    uint32_t row_bytes, source_bytes;
    char *space;
};
