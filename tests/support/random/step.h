// One call of a random program, as data, so that the host or a kernel can make it.
#pragma once

#include <stdint.h>

#include "../expect.h"

#ifndef STEP_MAKER
#define STEP_MAKER static inline
#endif

// clang-format off
enum action {
    PUT, PUT_NBI, GET, GET_NBI, PUT_STRIDED, PUT_SIGNAL, PUT_SIGNAL_NBI,
    BROADCAST, FCOLLECT, ALLTOALL, SUM, SCAN, SYNC,
    PUT_SCALAR, XOR, SET, ADD, FETCH_ADD, SWAP, COMPARE_SWAP, WAIT, FENCE, QUIET,
    FIRST_SCALAR = PUT_SCALAR // from here on, no call has a form for a warp or a block
};
// clang-format on

struct step {
    enum action action;
    int pe; // or the root
    void *dest;
    const void *source;
    size_t count;   // of bytes in a plain put or get, and otherwise of words
    uint64_t value; // an operand, a signal, or the stride at the destination
    uint64_t guess;
    uint64_t *result; // for a fetched value; or the flag of a put with signal
};

// Makes a call that is not scalar, by the names with this prefix and suffix.
#define MAKE_GROUP_STEP(s, team, shmem, form)                                                      \
    do {                                                                                           \
        uint64_t *to = (uint64_t *)(s)->dest;                                                      \
        const uint64_t *from = (const uint64_t *)(s)->source;                                      \
        const size_t n = (s)->count;                                                               \
        const int pe = (s)->pe;                                                                    \
        const enum action action = (s)->action;                                                    \
        if (action == PUT) shmem##_putmem##form((s)->dest, (s)->source, n, pe);                    \
        if (action == PUT_NBI) shmem##_putmem_nbi##form((s)->dest, (s)->source, n, pe);            \
        if (action == GET) shmem##_getmem##form((s)->dest, (s)->source, n, pe);                    \
        if (action == GET_NBI) shmem##_getmem_nbi##form((s)->dest, (s)->source, n, pe);            \
        if (action == PUT_STRIDED)                                                                 \
            shmem##_uint64_iput##form(to, from, (ptrdiff_t)(s)->value, 2, n, pe);                  \
        if (action == PUT_SIGNAL)                                                                  \
            shmem##_put64_signal##form(to, from, n, (s)->result, (s)->value, SHMEM_SIGNAL_SET,     \
                                       pe);                                                        \
        if (action == PUT_SIGNAL_NBI)                                                              \
            shmem##_put64_signal_nbi##form(to, from, n, (s)->result, 1, SHMEM_SIGNAL_ADD, pe);     \
        if (action == BROADCAST) shmem##_uint64_broadcast##form(team, to, from, n, pe);            \
        if (action == FCOLLECT) shmem##_uint64_fcollect##form(team, to, from, n);                  \
        if (action == ALLTOALL) shmem##_uint64_alltoall##form(team, to, from, n);                  \
        if (action == SUM) shmem##_uint64_sum_reduce##form(team, to, from, n);                     \
        if (action == SCAN) shmem##_uint64_sum_inscan##form(team, to, from, n);                    \
        if (action == SYNC) shmem##_team_sync##form(team);                                         \
    } while (0)

// Makes any call, on one thread.
STEP_MAKER void make_step(const struct step *s, shmem_team_t team) {
    uint64_t *word = (uint64_t *)s->dest;
    switch (s->action) {
    case PUT_SCALAR:
        shmem_uint64_p(word, s->value, s->pe);
        break;
    case XOR:
        shmem_uint64_atomic_xor(word, s->value, s->pe);
        break;
    case SET:
        shmem_uint64_atomic_set(word, s->value, s->pe);
        break;
    case ADD:
        shmem_uint64_atomic_add(word, s->value, s->pe);
        break;
    case FETCH_ADD:
        *s->result = shmem_uint64_atomic_fetch_add(word, s->value, s->pe);
        break;
    case SWAP:
        *s->result = shmem_uint64_atomic_swap(word, s->value, s->pe);
        break;
    case COMPARE_SWAP:
        *s->result = shmem_uint64_atomic_compare_swap(word, s->guess, s->value, s->pe);
        break;
    case WAIT:
        shmem_signal_wait_until(word, SHMEM_CMP_GE, s->value);
        break;
    case FENCE:
        shmem_fence();
        break;
    case QUIET:
        shmem_quiet();
        break;
    default:
        MAKE_GROUP_STEP(s, team, shmem, );
    }
}
