/* Operations by the CPU, on host memory that is mapped here. Each is complete when it returns. */
#pragma once

#include <string.h>

#include "transport/operation.h"

/* One element of 1, 2, 4 or 8 bytes, in a single access, from or to the low bytes of a word. */
static inline void fsh_mapped_store(void *to, uint64_t bits, size_t width) {
    if (width == 8)
        memcpy(to, &bits, 8);
    else if (width == 4)
        memcpy(to, &bits, 4);
    else if (width == 2)
        memcpy(to, &bits, 2);
    else
        memcpy(to, &bits, 1);
}

static inline uint64_t fsh_mapped_load(const void *from, size_t width) {
    uint64_t bits = 0;
    if (width == 8)
        memcpy(&bits, from, 8);
    else if (width == 4)
        memcpy(&bits, from, 4);
    else if (width == 2)
        memcpy(&bits, from, 2);
    else
        memcpy(&bits, from, 1);
    return bits;
}

/* A word may be a flag, and memmove would store it twice: perhaps over its owner's reply. */
static inline void fsh_mapped_copy(void *to, const void *from, size_t bytes) {
    if (bytes == 8 || bytes == 4 || bytes == 2)
        fsh_mapped_store(to, fsh_mapped_load(from, bytes), bytes);
    else
        memmove(to, from, bytes);
}

/* A load as an acquire, which pairs with the release in the atomics below. `from` is aligned. */
static inline uint64_t fsh_mapped_acquire(const void *from, size_t width) {
    if (width == 8) return __atomic_load_n((const uint64_t *)from, __ATOMIC_ACQUIRE);
    if (width == 4) return __atomic_load_n((const uint32_t *)from, __ATOMIC_ACQUIRE);
    if (width == 2) return __atomic_load_n((const uint16_t *)from, __ATOMIC_ACQUIRE);
    return __atomic_load_n((const uint8_t *)from, __ATOMIC_ACQUIRE);
}

#define FSH_BY_WIDTH(builtin)                                                                      \
    (atomic.width == 8 ? builtin((uint64_t *)target, atomic.operand, __ATOMIC_ACQ_REL)             \
                       : builtin((uint32_t *)target, (uint32_t)atomic.operand, __ATOMIC_ACQ_REL))

/* Applies an integer atomic and returns the old value. Each is a release and an acquire, which
 * signals and locks rely on. */
__attribute__((always_inline)) static inline uint64_t fsh_mapped_fetch(void *target,
                                                                       struct fsh_atomic atomic) {
    switch (atomic.op) {
    case FARSHMEM_ATOMIC_SET:
        return FSH_BY_WIDTH(__atomic_exchange_n);
    case FARSHMEM_ATOMIC_ADD:
        return FSH_BY_WIDTH(__atomic_fetch_add);
    case FARSHMEM_ATOMIC_AND:
        return FSH_BY_WIDTH(__atomic_fetch_and);
    case FARSHMEM_ATOMIC_OR:
        return FSH_BY_WIDTH(__atomic_fetch_or);
    case FARSHMEM_ATOMIC_XOR:
        return FSH_BY_WIDTH(__atomic_fetch_xor);
    case FARSHMEM_ATOMIC_COMPARE_SWAP:
        if (atomic.width == 8)
            return __sync_val_compare_and_swap((uint64_t *)target, atomic.compare, atomic.operand);
        return __sync_val_compare_and_swap((uint32_t *)target, (uint32_t)atomic.compare,
                                           (uint32_t)atomic.operand);
    default:
        return fsh_mapped_acquire(target, atomic.width);
    }
}

#undef FSH_BY_WIDTH

/* The same where the old value is not wanted, which makes a set a plain store. */
static inline void fsh_mapped_update(void *target, struct fsh_atomic atomic) {
    if (atomic.op != FARSHMEM_ATOMIC_SET)
        (void)fsh_mapped_fetch(target, atomic);
    else if (atomic.width == 8)
        __atomic_store_n((uint64_t *)target, atomic.operand, __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint32_t *)target, (uint32_t)atomic.operand, __ATOMIC_RELEASE);
}

/* `count` pieces of `piece` bytes; strides are in bytes. */
void fsh_mapped_copy_strided(void *to, ptrdiff_t to_stride, const void *from, ptrdiff_t from_stride,
                             size_t piece, size_t count);
