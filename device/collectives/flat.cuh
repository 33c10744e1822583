// Large collectives of a flat team: a sync, loads and stores straight between the users' buffers,
// and another sync. The middle waits for nobody, so any number of blocks can share it.
#pragma once

#include "packets.cuh"
#include "push.cuh"

namespace farshmem {

// Which of the groups that share a collective this one is.
struct Share {
    unsigned index, count;

    __device__ Span of(Span span) const { return span.part(index, count); }
};

// Where a reduction reads the members' terms and writes their results: rank 0's, and the distance
// to the next. A reduce-scatter has one result.
struct Fold {
    const char *from;
    int64_t from_pitch;
    char *to;
    int64_t to_pitch;
    size_t bytes;
    int size;
    unsigned kind;
};

template <class R>
FARSHMEM_INLINE void fold_unit(const Fold &f, size_t at, unsigned bytes, R reducer) {
    auto deliver = [&](int rank, Unit unit) {
        store_unit(f.to + at + rank * f.to_pitch, unit, bytes);
    };
    Partial result = {};
    in_batches<Thread, MEMBERS_AT_ONCE>(
        f.size, [&](int rank) { return load_unit(f.from + at + rank * f.from_pitch, bytes); },
        [&](int rank, Unit unit) {
            if (f.kind == FARSHMEM_EXCLUSIVE_SCAN) deliver(rank, narrow(reducer.type(), result));
            const Partial term = widen(reducer.type(), unit);
            result = rank == 0 ? term : reducer(result, term);
            if (f.kind == FARSHMEM_INCLUSIVE_SCAN) deliver(rank, narrow(reducer.type(), result));
        });
    if (f.kind >= FARSHMEM_INCLUSIVE_SCAN) return;
    const Unit unit = narrow(reducer.type(), result);
    FARSHMEM_NO_UNROLL
    for (int rank = 0; rank < (f.kind == FARSHMEM_REDUCE ? f.size : 1); rank++) deliver(rank, unit);
}

// One thread reads an element of every member, and then writes it; so it may be done in place. The
// first unit is cut short where that aligns the others.
template <class G, class R> FARSHMEM_INLINE void fold(const Fold &f, R reducer) {
    const unsigned width = farshmem_width_of(farshmem_type(reducer.type()));
    const unsigned skew = reinterpret_cast<uintptr_t>(f.from) % UNIT_BYTES & -width;
    FARSHMEM_NO_UNROLL
    for (size_t end = (G::rank() + 1) * UNIT_BYTES - skew;; end += G::size() * UNIT_BYTES) {
        const size_t at = end < UNIT_BYTES ? 0 : end - UNIT_BYTES;
        if (at >= f.bytes) return;
        fold_unit(f, at, unsigned(lesser(end, f.bytes) - at), reducer);
    }
}

// The part of the source that the member of that rank reduces.
FARSHMEM_INLINE Span span_of_member(const Job &job, int rank) {
    if (job.kind == FARSHMEM_REDUCE_SCATTER) return {rank * job.bytes, job.bytes};
    return Span{0, job.bytes}.part(rank, job.size());
}

// A reduction of `span` whose terms are still to be named.
FARSHMEM_INLINE Fold fold_into_dest(const Job &job, Span span) {
    const farshmem_team_head &team = job.record->head;
    char *to = job.kind == FARSHMEM_REDUCE_SCATTER ? job.dest + (span.begin - team.rank * job.bytes)
                                                   : at_member(team, job.dest + span.begin, 0);
    return {nullptr, 0, to, team.pitch, span.bytes, team.size, job.kind};
}

// A reduce-scatter and an all-gather in one pass: each member reduces its part for all.
template <class G, class R> FARSHMEM_INLINE void work_flat(const Job &job, Share share, R reducer) {
    const Span span = share.of(span_of_member(job, job.rank()));
    Fold f = fold_into_dest(job, span);
    f.from = at_member(job.record->head, job.source + span.begin, 0);
    f.from_pitch = job.record->head.pitch;
    fold<G>(f, reducer);
}

// Each member fetches a part and hands it on, so that the root's link carries the data only once.
// Over PCIe the root writes all of it.
template <class G> FARSHMEM_INLINE void broadcast_flat(const Job &job, Share share) {
    const bool is_root = job.rank() == job.root;
    const bool root_pushes = job.record->head.shape == FARSHMEM_SHAPE_FLAT_PCIE;
    if (root_pushes && !is_root) return;
    const Span span = share.of(root_pushes ? Span{0, job.bytes} : span_of_member(job, job.rank()));
    char *to = job.dest + span.begin;
    const char *from = job.source + span.begin;
    if (!is_root) {
        push<G>(job, to, at_member(job.record->head, from, job.root), span.bytes, job.rank());
        G::sync();
        from = to;
    }
    for_each_member(job, [&](int rank) {
        if (rank == job.root && (job.spares_root || job.dest == job.source)) return;
        push<G>(job, to, from, span.bytes, rank);
    });
}

template <class G> FARSHMEM_OUTLINE void swap_flat(const Job &job, Span span) {
    for_each_member(job, [&](int rank) {
        const Span half = half_to_swap(job, span, rank);
        char *mine = job.dest + rank * job.bytes + half.begin;
        char *theirs =
            at_member(job.record->head, job.dest + job.rank() * job.bytes + half.begin, rank);
        FARSHMEM_NO_UNROLL
        for (size_t at = G::rank() * UNIT_BYTES; at < half.bytes; at += G::size() * UNIT_BYTES) {
            const size_t left = half.bytes - at;
            const Unit given = load_unit(mine + at, left), taken = load_unit(theirs + at, left);
            store_unit(mine + at, taken, left);
            store_unit(theirs + at, given, left);
        }
    });
}

template <class G> FARSHMEM_INLINE void work_flat(const Job &job, Share share, Mover) {
    const Span span = share.of({0, job.bytes});
    switch (job.kind) {
    case FARSHMEM_BROADCAST:
        return broadcast_flat<G>(job, share);
    case FARSHMEM_COLLECT:
        return push_to_all<G>(job, job.record->tally.before, span);
    case FARSHMEM_FCOLLECT:
        return push_to_all<G>(job, job.rank() * job.bytes, span);
    case FARSHMEM_ALLTOALL:
        return job.dest == job.source ? swap_flat<G>(job, span) : push_to_each<G>(job, span);
    default:
        return push_strided<G>(job, span);
    }
}

// The same reduction with no remote read. In each round every member writes a piece of each one's
// part into that one's buffer, where the owner reduces it.
template <class G, class R>
FARSHMEM_OUTLINE void reduce_by_pushing(const Job &job, char *buffer, R reducer) {
    const size_t room = FARSHMEM_POOL_BYTES / job.size() & ~size_t{127};
    auto piece_of = [&](int rank, size_t done) {
        const Span span = span_of_member(job, rank);
        return Span{span.begin + done, lesser(span.bytes - lesser(done, span.bytes), room)};
    };
    FARSHMEM_NO_UNROLL
    for (size_t done = 0; done < span_of_member(job, 0).bytes; done += room) {
        for_each_member(job, [&](int rank) {
            const Span piece = piece_of(rank, done);
            push<G>(job, buffer + job.rank() * room, job.source + piece.begin, piece.bytes, rank);
        });
        sync_members<G>(job);
        Fold f = fold_into_dest(job, piece_of(job.rank(), done));
        f.from = buffer;
        f.from_pitch = int64_t(room);
        fold<G>(f, reducer);
        sync_members<G>(job);
    }
}

template <class G, class R> FARSHMEM_OUTLINE void reduce_by_reading(const Job &job, R reducer) {
    work_flat<G>(job, {0, 1}, reducer);
}

template <class G, class R> FARSHMEM_OUTLINE void run_flat(Job &job, R reducer) {
    if (!farshmem_reduces_by_pushing(job.record->head.shape, job.kind)) {
        sync_members<G>(job);
    } else if (char *buffer = borrow_buffer<G>(job)) {
        reduce_by_pushing<G>(job, buffer, reducer);
        return return_buffer<G>(job);
    }
    // Others still read the start of a source that is also `dest`, but not this member's part.
    const bool is_moved = job.kind == FARSHMEM_REDUCE_SCATTER && job.dest == job.source;
    if (is_moved) job.dest += job.rank() * job.bytes;
    reduce_by_reading<G>(job, reducer);
    sync_members<G>(job);
    if (is_moved) push<G>(job, const_cast<char *>(job.source), job.dest, job.bytes, job.rank());
}

template <class G> FARSHMEM_OUTLINE void run_flat(Job &job, Mover) {
    if (job.kind == FARSHMEM_COLLECT || job.kind == FARSHMEM_FCOLLECT) find_place<G>(job);
    if (job.kind != FARSHMEM_COLLECT) sync_members<G>(job);
    work_flat<G>(job, {0, 1}, Mover{});
    sync_members<G>(job);
}

} // namespace farshmem
