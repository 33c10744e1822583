// The library's kernels learn a call's kind, type and operator only as they run.
#pragma once

#include "device/coll/arithmetic.cuh"
#include "device/coll/team.cuh"

namespace farshmem {

FARSHMEM_NOINLINE Partial merge_any(unsigned type, unsigned op, Partial a, Partial b) {
    return merge(type, op, a, b);
}

FARSHMEM_NOINLINE Partial average_any(unsigned type, Partial sum, int members) {
    return average(type, sum, members);
}

// Sums of floats and of 16-bit floats, which are nearly all that programs ask for, are inline.
struct AnyReducer {
    uint8_t chosen_type, op;

    __device__ unsigned type() const { return chosen_type; }
    __device__ Partial operator()(const Partial &a, const Partial &b) const {
        const bool adds = op == FARSHMEM_REDUCE_SUM || op == FARSHMEM_REDUCE_AVG;
        if (adds && (is_widened(chosen_type) || chosen_type == FARSHMEM_FLOAT))
            return merge(FARSHMEM_HALF, FARSHMEM_REDUCE_SUM, a, b);
        return merge_any(chosen_type, op, a, b);
    }
    __device__ Unit finish(Partial all, int members) const {
        if (FARSHMEM_UNLIKELY(op == FARSHMEM_REDUCE_AVG))
            all = average_any(chosen_type, all, members);
        return narrow(chosen_type, all);
    }
};

// Calls run(reducer) with one that is fixed at compile time, if the call is among the usual ones.
template <class Run> FARSHMEM_INLINE bool with_usual(AnyReducer any, Run run) {
    if (any.op != FARSHMEM_REDUCE_SUM) return false;
    if (any.type() == FARSHMEM_BFLOAT16)
        run(Reducer<FARSHMEM_BFLOAT16, FARSHMEM_REDUCE_SUM>{});
    else if (any.type() == FARSHMEM_HALF)
        run(Reducer<FARSHMEM_HALF, FARSHMEM_REDUCE_SUM>{});
    else if (any.type() == FARSHMEM_FLOAT)
        run(Reducer<FARSHMEM_FLOAT, FARSHMEM_REDUCE_SUM>{});
    else
        return false;
    return true;
}

template <auto constant> struct Constant { static constexpr auto value = constant; };

// Calls run(tag, reducer), for the tag of the one among `kinds` that is the call's.
template <Kind... kinds, class Run>
FARSHMEM_INLINE void with_kind_among(const farshmem_collective &c, Run run) {
    auto run_kind = [&](auto tag) {
        if constexpr (tag.value >= FARSHMEM_REDUCE)
            run(tag, AnyReducer{c.type, c.op});
        else
            run(tag, NoReducer{});
    };
    (void)((c.kind == kinds && (run_kind(Constant<kinds>{}), true)) || ...);
}

// For the kinds that can go as packets through an inbox, and `more`.
template <Kind... more, class Run>
FARSHMEM_INLINE void with_kind(const farshmem_collective &c, Run run) {
    with_kind_among<FARSHMEM_REDUCE, FARSHMEM_FCOLLECT, FARSHMEM_REDUCE_SCATTER, FARSHMEM_ALLTOALL,
                    FARSHMEM_BROADCAST, more...>(c, run);
}

template <class Run> FARSHMEM_INLINE void with_any_kind(const farshmem_collective &c, Run run) {
    with_kind<FARSHMEM_INCLUSIVE_SCAN, FARSHMEM_EXCLUSIVE_SCAN, FARSHMEM_COLLECT,
              FARSHMEM_ALLTOALL_STRIDED>(c, run);
}

} // namespace farshmem
