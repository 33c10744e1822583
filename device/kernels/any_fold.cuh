// The long reductions of the library's kernels. Sums of floats and of 16-bit floats each have a
// loop of their own for aligned data, which tests nothing for each term.
#pragma once

#include "any_collective.cuh"
#include "device/coll/flat_reduce.cuh"

namespace farshmem {

// Gives the number of bytes that it has done.
template <class Group, Kind kind>
FARSHMEM_NOINLINE size_t sum_aligned(const Fold &given, AnyReducer any) {
    const Fold f = given; // in registers
    const size_t bytes = f.bytes - f.bytes % kUnitBytes;
    auto sum = [&](auto reducer) {
        FARSHMEM_NO_UNROLL
        for (size_t at = Group::rank() * kUnitBytes; at < bytes; at += Group::size() * kUnitBytes)
            fold_unit<kind, true>(f, at, kUnitBytes, reducer);
    };
    return !misalignment(f.to, f.from, 0) && with_usual(any, sum) ? bytes : 0;
}

template <class Group, Kind kind>
FARSHMEM_NOINLINE void fold_from(size_t done, Fold f, AnyReducer reducer) {
    f.from += done, f.to += done, f.bytes -= done;
    fold_here<Group, kind>(f, reducer);
}

// Overloads that of flat_reduce.cuh.
template <class Group, Kind kind> FARSHMEM_INLINE void fold(const Fold &f, AnyReducer reducer) {
    size_t done = 0;
    if constexpr (kind < FARSHMEM_INCLUSIVE_SCAN) done = sum_aligned<Group, kind>(f, reducer);
    if (done < f.bytes) fold_from<Group, kind>(done, f, reducer);
}

} // namespace farshmem
