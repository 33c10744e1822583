// The loops of long calls, for a block. Each works through a list in shared memory, with an entry
// for each member, so that it needs few registers: an acquire empties the L1 cache, and whatever
// was spilled then costs a trip to L2. All addresses lie on 16 bytes.
#pragma once

#include "any_collective.cuh"
#include "device/coll/line.cuh"

namespace farshmem {

// What a warp has in flight at once.
constexpr unsigned kTileBytes = 32 * kVectorsInFlight * kUnitBytes;

FARSHMEM_INLINE Put *listed() {
    __shared__ Put puts[FARSHMEM_FLAT_MEMBERS];
    return puts;
}

template <class PutFor> FARSHMEM_INLINE void list(int count, PutFor put_for) {
    Block::sync();
    if (const int k = unhoisted(int(Block::rank())); k < count) listed()[k] = put_for(k);
    Block::sync();
}

template <class Byte> FARSHMEM_INLINE Unit *units_at(Byte *address) {
#ifndef FARSHMEM_EMULATED
    __builtin_assume(__isGlobal(address));
#endif
    return reinterpret_cast<Unit *>(const_cast<char *>(address));
}

// Where a put's share of the span ends.
FARSHMEM_INLINE size_t end_of(const Put &put, Span span) {
    return max_of(min_of(span.begin + span.bytes, put.bytes), span.begin);
}

FARSHMEM_NOINLINE void copy_tail(char *to, const char *from, size_t end) {
    const size_t left = end % kUnitBytes;
    store_unit(to + (end - left), load_unit(from + (end - left), left), left);
}

FARSHMEM_INLINE void copy_tails(int count, Span span) {
    const int k = unhoisted(int(threadIdx.x));
    if (k >= count) return;
    const Put &put = listed()[k];
    if (FARSHMEM_UNLIKELY(end_of(put, span) % kUnitBytes) && put.to)
        copy_tail(put.to, put.from, put.bytes);
}

// Makes a span of each of the listed puts. Warps take the tiles in turn.
FARSHMEM_INLINE void copy_each(int count, Span span) {
    const auto each = unsigned((span.bytes + kTileBytes - 1) / kTileBytes);
    const unsigned lane = threadIdx.x % 32;
    FARSHMEM_NO_UNROLL
    for (unsigned tile = threadIdx.x / 32; tile < each * count; tile += blockDim.x / 32) {
        const Put &put = listed()[tile / each];
        const size_t at = span.begin + size_t{tile % each} * kTileBytes, end = end_of(put, span);
        if (at >= end) continue;
        const auto left = int(unsigned(min_of(end - at, kTileBytes)) / kUnitBytes - lane);
        const Unit *from = units_at(put.from + at) + lane;
        Unit held[kVectorsInFlight] = {};
        FARSHMEM_UNROLL
        for (int k = 0; k < kVectorsInFlight; k++)
            if (k * 32 < left) held[k] = from[k * 32];
        Unit *to = units_at(put.to + at) + lane;
        FARSHMEM_UNROLL
        for (int k = 0; k < kVectorsInFlight; k++)
            if (k * 32 < left) to[k * 32] = held[k];
    }
    copy_tails(count, span);
}

// The same for puts that all have one source, which it reads once. One to null is left out.
FARSHMEM_INLINE void copy_to_all(int count, Span span) {
    constexpr int depth = kVectorsInFlight / 2;
    const size_t end = end_of(*listed(), span) / kUnitBytes;
    FARSHMEM_NO_UNROLL
    for (size_t first =
             span.begin / kUnitBytes + (threadIdx.x / 32 * 32 * depth + threadIdx.x % 32);
         first < end; first += blockDim.x * depth) {
        const auto left = int(min_of(end - first, 32 * depth));
        const Unit *from = units_at(listed()->from) + first;
        Unit held[depth] = {};
        FARSHMEM_UNROLL
        for (int k = 0; k < depth; k++)
            if (k * 32 < left) held[k] = from[k * 32];
        FARSHMEM_NO_UNROLL
        for (int turn = 0; turn < count; turn++) {
            char *place = listed()[turn].to;
            if (!place) continue;
            Unit *to = units_at(place) + first;
            FARSHMEM_UNROLL
            for (int k = 0; k < depth; k++)
                if (k * 32 < left) to[k * 32] = held[k];
        }
    }
    copy_tails(count, span);
}

// One thread reads a unit of every term and then writes it, so a reduction may be in place.
template <bool is_whole, class Combiner>
FARSHMEM_INLINE void combine_units(Combiner reducer, int members, int results, size_t begin,
                                   size_t end) {
    FARSHMEM_NO_UNROLL
    for (size_t at = begin + threadIdx.x * kUnitBytes; at < end; at += blockDim.x * kUnitBytes) {
        Partial result = {};
        FARSHMEM_NO_UNROLL
        for (int first = 0; first < members; first += kMembersAtOnce) {
            Unit held[kMembersAtOnce] = {};
            FARSHMEM_UNROLL
            for (int k = 0; k < kMembersAtOnce; k++)
                if (const char *from = listed()[first + k].from + at; first + k < members)
                    held[k] = is_whole ? *units_at(from) : load_unit(from, end - at);
            FARSHMEM_UNROLL
            for (int k = 0; k < kMembersAtOnce; k++)
                if (const Partial term = widen(reducer.type(), held[k]); first + k < members)
                    result = first + k == 0 ? term : reducer(result, term);
        }
        const Unit unit = reducer.finish(result, members);
        FARSHMEM_NO_UNROLL
        for (int turn = 0; turn < results; turn++) {
            char *to = listed()[turn].to + at;
            is_whole ? void(*units_at(to) = unit) : store_unit(to, unit, end - at);
        }
    }
}
static_assert(FARSHMEM_FLAT_MEMBERS % kMembersAtOnce == 0, "the list is read in whole batches");

// Combines a span of the listed sources in their order, and writes to the first `results` places.
FARSHMEM_INLINE void combine_to_all(AnyReducer any, int members, int results, Span span) {
    const size_t end = end_of(*listed(), span), whole = end - end % kUnitBytes;
    auto combine = [&](auto reducer) {
        combine_units<true>(reducer, members, results, span.begin, whole);
    };
    if (!with_usual(any, combine)) combine(any);
    if (FARSHMEM_UNLIKELY(whole < end)) combine_units<false>(any, members, results, whole, end);
}

} // namespace farshmem
