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

// A result is the first to leave the L2 cache. That keeps the slots there, which are read next.
FARSHMEM_INLINE void store_wide(Unit *to, Unit unit, bool is_result) {
    is_result ? __stcs(to, unit) : void(*to = unit);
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
FARSHMEM_INLINE void copy_each(int count, Span span, bool are_results) {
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
            if (k * 32 < left) store_wide(to + k * 32, held[k], are_results);
    }
    copy_tails(count, span);
}

// A thread's first unit, where each warp takes `depth` times 32 in a row.
FARSHMEM_INLINE unsigned first_of_thread(int depth) {
    return threadIdx.x / 32 * 32 * depth + threadIdx.x % 32;
}

// The places that get the same data: the list's first `count`, of which the first `slots` are
// slots.
struct Places {
    int count, slots;
};

// The same for puts that all have one source, which it reads once. One to null is left out.
FARSHMEM_INLINE void copy_to_all(Places places, Span span) {
    constexpr int depth = kVectorsInFlight / 2;
    const size_t end = end_of(*listed(), span) / kUnitBytes;
    FARSHMEM_NO_UNROLL
    for (size_t first = span.begin / kUnitBytes + first_of_thread(depth); first < end;
         first += blockDim.x * depth) {
        const auto left = int(min_of(end - first, 32 * depth));
        const Unit *from = units_at(listed()->from) + first;
        Unit held[depth] = {};
        FARSHMEM_UNROLL
        for (int k = 0; k < depth; k++)
            if (k * 32 < left) held[k] = from[k * 32];
        FARSHMEM_NO_UNROLL
        for (int turn = 0; turn < places.count; turn++) {
            char *place = listed()[turn].to;
            if (!place) continue;
            Unit *to = units_at(place) + first;
            FARSHMEM_UNROLL
            for (int k = 0; k < depth; k++)
                if (k * 32 < left) store_wide(to + k * 32, held[k], turn >= places.slots);
        }
    }
    copy_tails(places.count, span);
}

// A thread has `units` of `at_once` members in flight. With several, members <= at_once.
// One thread reads a unit of every term and then writes it, so a reduction may be in place.
template <int units, int at_once, bool is_whole = true, class Combiner>
FARSHMEM_INLINE void combine_units(Combiner reducer, int members, Places places, size_t begin,
                                   size_t end) {
    static_assert(FARSHMEM_FLAT_MEMBERS % at_once == 0, "the list is read in whole batches");
    FARSHMEM_NO_UNROLL
    for (size_t at = begin + first_of_thread(units) * kUnitBytes; at < end;
         at += blockDim.x * units * kUnitBytes) {
        auto exists = [&](int u) { return u == 0 || at + u * 32 * kUnitBytes < end; };
        Partial all[units] = {};
        int first = 0;
        FARSHMEM_NO_UNROLL
        do {
            Unit held[units][at_once] = {};
            FARSHMEM_UNROLL
            for (int i = 0; i < units * at_once; i++) {
                const int u = i % units, k = i / units;
                if (const char *from = listed()[first + k].from + at;
                    first + k < members && exists(u))
                    held[u][k] = is_whole ? units_at(from)[u * 32] : load_unit(from, end - at);
            }
            FARSHMEM_UNROLL
            for (int i = 0; i < units * at_once; i++) {
                const int u = i / at_once, k = i % at_once;
                if (const Partial term = widen(reducer.type(), held[u][k]); first + k < members)
                    all[u] = first + k == 0 ? term : reducer(all[u], term);
            }
        } while (units == 1 && (first += at_once) < members);

        Unit results[units];
        FARSHMEM_UNROLL
        for (int u = 0; u < units; u++) results[u] = reducer.finish(all[u], members);
        FARSHMEM_NO_UNROLL
        for (int turn = 0; turn < places.count; turn++) {
            char *to = listed()[turn].to + at;
            if (!is_whole) store_unit(to, *results, end - at);
            FARSHMEM_UNROLL
            for (int u = 0; is_whole && u < units; u++)
                if (exists(u)) store_wide(units_at(to) + u * 32, results[u], turn >= places.slots);
        }
    }
}

// Combines a span of the listed sources in their order. With few members, a thread takes `units` at
// a time. Two are quicker where terms lie in slots, and one where they lie in the sources.
template <int units>
FARSHMEM_INLINE void combine_to_all(AnyReducer any, int members, Places places, Span span) {
    const size_t end = end_of(*listed(), span), whole = end - end % kUnitBytes;
    auto combine = [&](auto reducer) {
        if (members <= kMembersAtOnce)
            combine_units<units, kMembersAtOnce>(reducer, members, places, span.begin, whole);
        else
            combine_units<1, kVectorsInFlight>(reducer, members, places, span.begin, whole);
    };
    if (!with_usual(any, combine))
        combine_units<1, kMembersAtOnce>(any, members, places, span.begin, whole);
    if (FARSHMEM_UNLIKELY(whole < end))
        combine_units<1, kMembersAtOnce, false>(any, members, places, whole, end);
}

} // namespace farshmem
