/* What members must agree about in a call. The host works it out for the library's kernels, and a
 * program's kernel for itself. */
#pragma once

#include "teams.h"

enum { FARSHMEM_HASH_BITS = 30 };

struct farshmem_signature {
    uint64_t words[FARSHMEM_SIGNATURE_WORDS];
};

/* A farshmem_operation that is running. */
FARSHMEM_SHARED_INLINE uint64_t farshmem_operation_word(unsigned kind, unsigned type, unsigned op,
                                                        uint32_t root_or_width) {
    return (kind | type << 8 | op << 16 | 1U << 24) | (uint64_t)root_or_width << 32;
}

/* `dest` and `source` are offsets in the heap, or FARSHMEM_OFF_THE_HEAP, or 0 for no buffer. */
FARSHMEM_SHARED_INLINE struct farshmem_signature
farshmem_signature_of(unsigned kind, const struct farshmem_collective *c, uint64_t dest,
                      uint64_t source) {
    const int computes = kind >= FARSHMEM_REDUCE, has_strides = kind == FARSHMEM_ALLTOALL_STRIDED;
    const uint32_t root = kind == FARSHMEM_BROADCAST ? c->root : 0;
    struct farshmem_signature s = {{0}};
    s.words[FARSHMEM_SIGNATURE_OPERATION] = farshmem_operation_word(
        kind, computes ? c->type : 0, computes ? c->op : 0, has_strides ? c->width : root);
    /* In a collect, members give different lengths, and one that gives nothing needs no source. */
    if (kind == FARSHMEM_COLLECT) {
        s.words[FARSHMEM_SIGNATURE_DEST] = dest;
    } else if (kind == FARSHMEM_ALLTOALLV) { /* members tell each other their offsets */
        s.words[FARSHMEM_SIGNATURE_BYTES] = c->bytes;
        if (dest == FARSHMEM_OFF_THE_HEAP) s.words[FARSHMEM_SIGNATURE_DEST] = dest;
    } else if (c->bytes) {
        s.words[FARSHMEM_SIGNATURE_BYTES] = c->bytes;
        s.words[FARSHMEM_SIGNATURE_DEST] = dest;
        if (kind != FARSHMEM_FCOLLECT) s.words[FARSHMEM_SIGNATURE_SOURCE] = source;
    }
    if (has_strides) {
        s.words[FARSHMEM_SIGNATURE_DEST_STRIDE] = c->dest_stride;
        s.words[FARSHMEM_SIGNATURE_SOURCE_STRIDE] = c->source_stride;
    }
    return s;
}

/* Multiply-shift, with an arbitrary odd factor for each word. The offsets are left out: only long
 * calls depend on them, and those compare them as they open. */
FARSHMEM_SHARED_INLINE uint32_t farshmem_hash_of(const struct farshmem_signature *s) {
    const uint64_t sum = s->words[0] * 0x9e3779b97f4a7c15U + s->words[1] * 0xd6e8feb86659fd93U +
                         s->words[2] * 0xa0761d6478bd642fU + s->words[3] * 0xe7037ed1a0b428dbU;
    return (uint32_t)(sum >> (64 - FARSHMEM_HASH_BITS));
}
