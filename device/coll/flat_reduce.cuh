// Large reductions and scans on a flat team. Each member reduces a part of the elements, in the
// order of ranks, and writes the results to all: a reduce-scatter and an all-gather in one pass.
#pragma once

#include "flat.cuh"

namespace farshmem {

// Where the members' terms and results lie: rank 0's, and the distance to the next. A
// reduce-scatter has one result.
struct Fold {
    const char *from;
    int64_t from_pitch;
    char *to;
    int64_t to_pitch;
    size_t bytes;
    int size;
};

// With `is_whole`, the unit is known to be aligned and of full length.
template <Kind kind, bool is_whole, class Combiner>
FARSHMEM_INLINE void fold_unit(const Fold &f, size_t at, unsigned bytes, Combiner reducer) {
    auto fetch = [&](int rank) {
        return load_unit<is_whole>(f.from + at + rank * f.from_pitch, bytes);
    };
    auto deliver = [&](int rank, Unit unit) {
        store_unit<is_whole>(f.to + at + rank * f.to_pitch, unit, bytes);
    };
    Partial result = {};
    copy_in_batches<Thread, is_whole ? kMembersAtOnce : 1>(f.size, fetch, [&](int rank, Unit unit) {
        if (kind == FARSHMEM_EXCLUSIVE_SCAN) deliver(rank, narrow(reducer.type(), result));
        const Partial term = widen(reducer.type(), unit);
        result = rank == 0 ? term : reducer(result, term);
        if (kind == FARSHMEM_INCLUSIVE_SCAN) deliver(rank, narrow(reducer.type(), result));
    });
    if (kind >= FARSHMEM_INCLUSIVE_SCAN) return;
    const Unit unit = reducer.finish(result, f.size);
    FARSHMEM_NO_UNROLL
    for (int rank = 0; rank < (kind == FARSHMEM_REDUCE ? f.size : 1); rank++) deliver(rank, unit);
}

// One thread reads an element of every member, and then writes it, so a fold may be in place. The
// first unit is cut short where that aligns the others.
template <class Group, Kind kind, class Combiner>
FARSHMEM_INLINE void fold_here(const Fold &f, Combiner reducer) {
    const unsigned width = farshmem_width_of(farshmem_type(reducer.type()));
    const unsigned skew = reinterpret_cast<uintptr_t>(f.from) % kUnitBytes & -width;
    FARSHMEM_NO_UNROLL
    for (size_t end = (Group::rank() + 1) * kUnitBytes - skew;; end += Group::size() * kUnitBytes) {
        const size_t at = end < kUnitBytes ? 0 : end - kUnitBytes;
        if (at >= f.bytes) return;
        const auto bytes = unsigned(min_of(end, f.bytes) - at);
        if (FARSHMEM_LIKELY(misalignment(f.to + at, f.from + at, bytes) == 0))
            fold_unit<kind, true>(f, at, bytes, reducer);
        else
            fold_unit<kind, false>(f, at, bytes, reducer);
    }
}

template <class Group, Kind kind, class Combiner>
FARSHMEM_NOINLINE_64_REGS void fold(const Fold &f, Combiner reducer) {
    fold_here<Group, kind>(f, reducer);
}

// The part of the source that the member of that rank reduces.
template <Kind kind> FARSHMEM_INLINE Span span_of_member(const Task &task, int rank) {
    if (kind == FARSHMEM_REDUCE_SCATTER) return {rank * task.bytes, task.bytes};
    return Span{0, task.bytes}.part(rank, task.size());
}

// The reduction of a span of the members' sources.
template <Kind kind> FARSHMEM_INLINE Fold fold_of(const Task &task, Span span) {
    const farshmem_team_head &team = task.record->head;
    char *to = kind == FARSHMEM_REDUCE_SCATTER ? task.dest + (span.begin - team.rank * task.bytes)
                                               : at_member(team, task.dest + span.begin, 0);
    return {at_member(team, task.source + span.begin, 0),
            team.pitch,
            to,
            team.pitch,
            span.bytes,
            team.size};
}

template <class Group, Kind kind, class Combiner>
FARSHMEM_INLINE void work_flat(Task &task, Share share, Combiner reducer) {
    fold<Group, kind>(fold_of<kind>(task, share.of(span_of_member<kind>(task, task.rank()))),
                      reducer);
}

// The same reduction with no remote read. In each round every member writes a piece of each one's
// part into that one's borrowed buffer, where the owner reduces it.
template <class Group, Kind kind, class Combiner>
FARSHMEM_INLINE void reduce_by_pushing(const Task &task, Combiner reducer) {
    const Spilled<unsigned> room = task.scratch.bytes / task.size() & ~127U;
    Spilled<size_t> done = 0;
    auto piece_of = [&](int rank) {
        const Span span = span_of_member<kind>(task, rank);
        return Span{span.begin + done, min_of(span.bytes - min_of(span.bytes, done), room)};
    };
    FARSHMEM_NO_UNROLL
    for (; done < span_of_member<kind>(task, 0).bytes; done = done + room) {
        for_each_member(task, [&](int rank) {
            const Span piece = piece_of(rank);
            push<Group>(task, task.scratch.data + task.rank() * room, task.source + piece.begin,
                        piece.bytes, rank);
        });
        sync_flat<Group>(task);
        Fold f = fold_of<kind>(task, piece_of(task.rank()));
        f.from = task.scratch.data;
        f.from_pitch = room;
        fold<Group, kind>(f, reducer);
        sync_flat<Group>(task);
    }
}

template <class Group, Kind kind, class Combiner>
FARSHMEM_NOINLINE_64_REGS void run_flat(Task &task, Combiner reducer) {
    if (task.scratch.lock) return reduce_by_pushing<Group, kind>(task, reducer);
    // Others still read the start of a source that is also `dest`, but not this member's part.
    const bool is_moved = kind == FARSHMEM_REDUCE_SCATTER && task.dest == task.source;
    if (is_moved) task.dest += task.rank() * task.bytes;
    fold<Group, kind>(fold_of<kind>(task, span_of_member<kind>(task, task.rank())), reducer);
    sync_flat<Group>(task);
    if (is_moved) copy_here<Group>(task, const_cast<char *>(task.source), task.dest, task.bytes);
}

} // namespace farshmem
