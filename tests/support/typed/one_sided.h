/* Checks of typed puts, gets, signals and atomics. The target is the next PE. */
#pragma once

#include "case.h"

static inline void set_signal(struct call *call, struct arena *arena, int sig_op) {
    call->sig_addr = &arena->signal;
    call->signal = 1ULL << 40;
    call->sig_op = sig_op;
    shmem_uint64_p(call->sig_addr, 5, next_pe());
    shmem_quiet();
}

static inline void expect_signal(const struct call *call) {
    uint64_t kept = call->sig_op == SHMEM_SIGNAL_ADD ? 5 : 0;
    EXPECT_EQ(shmem_uint64_g(call->sig_addr, next_pe()), call->signal + kept);
}

static inline void check_lone_signal(const struct typed_case *test, struct call *call,
                                     struct arena *arena) {
    set_signal(call, arena, mentions(test, "set") ? SHMEM_SIGNAL_SET : SHMEM_SIGNAL_ADD);
    perform(test, call);
    expect_signal(call);
}

static inline void check_transfer(const struct typed_case *test, struct call *call,
                                  struct arena *arena) {
    bool is_put = mentions(test, "put");
    bool is_strided = test->routine[0] == 'i';
    int dest_pe = is_put ? next_pe() : shmem_my_pe();
    call->dest = is_put ? arena->target : arena->local;
    call->source = is_put ? arena->local : arena->target;
    call->dst = is_strided ? 4 : 1;
    call->sst = is_strided ? 3 : 1;
    call->bsize = mentions(test, "ib") ? 2 : 1;
    call->nelems = call->nblocks = 3;

    struct numbers from = counting(-1, -1);
    struct numbers to = counting(50, 1);
    store_numbers(test->type, call->source, from, is_put ? shmem_my_pe() : next_pe());
    store_numbers(test->type, call->dest, to, dest_pe);
    if (mentions(test, "signal")) set_signal(call, arena, SHMEM_SIGNAL_ADD);
    perform(test, call);

    for (size_t block = 0; block < call->nblocks; block++)
        for (size_t i = 0; i < call->bsize; i++)
            to.at[block * (size_t)call->dst + i] = from.at[block * (size_t)call->sst + i];
    expect_numbers(test->type, call->dest, to, dest_pe);
    if (mentions(test, "signal")) expect_signal(call);
}

/* What one element that held `old` holds after the call. */
static inline long updated(const struct typed_case *test, long old, long value, long cond) {
    if (mentions(test, "compare_swap") || mentions(test, "cswap")) return old == cond ? value : old;
    if (mentions(test, "set") || mentions(test, "swap") || !strcmp(test->routine, "p"))
        return value;
    if (mentions(test, "inc")) return old + 1;
    if (mentions(test, "add")) return old + value;
    if (mentions(test, "and")) return old & value;
    if (mentions(test, "xor")) return old ^ value;
    return mentions(test, "_or") ? old | value : old;
}

static inline void check_scalar_once(const struct typed_case *test, struct call *call,
                                     struct arena *arena, long old, long cond) {
    const long value = -27;
    struct numbers target = counting(old, 1);
    struct numbers local = counting(50, 1);
    call->dest = call->source = arena->target;
    call->fetch = arena->local;
    call->value = encode(test->type, value);
    call->cond = encode(test->type, cond);
    store_numbers(test->type, arena->target, target, next_pe());
    if (mentions(test, "nbi")) store_numbers(test->type, arena->local, local, shmem_my_pe());
    perform(test, call);

    target.at[0] = updated(test, old, value, cond);
    local.at[0] = old;
    expect_numbers(test->type, arena->target, target, next_pe());
    if (mentions(test, "nbi"))
        expect_numbers(test->type, arena->local, local, shmem_my_pe());
    else if (strchr("fg", test->routine[0]) || mentions(test, "fetch") || mentions(test, "swap"))
        EXPECT(holds(test->type, &call->result, old));
}

/* p, g and every atomic. */
static inline void check_scalar(const struct typed_case *test, struct call *call,
                                struct arena *arena) {
    check_scalar_once(test, call, arena, -20, -20);
    if (mentions(test, "swap")) check_scalar_once(test, call, arena, 6, 7);
}
