// Collectives in which each member puts its data straight into the others' `dest`, between two
// syncs. A `span` is the part of each block of the data that this group handles.
#pragma once

#include "../rma.cuh"
#include "../strided.cuh"
#include "sync.cuh"
#include "unit.cuh"

namespace farshmem {

// Each thread's share of a put to the member of that rank. Without FARSHMEM_CODE_ANSWERED, the
// source is in use until the next barrier.
template <class G>
FARSHMEM_OUTLINE void push(const Job &job, char *to, const char *from, size_t bytes, int rank,
                           uint32_t flags = 0) {
    if (bytes == 0 || (rank == job.rank() && to == from)) return;
    put_share<G>(job.call, to, from, bytes, member_pe(job.record, rank), flags);
}

// Members start with different neighbours, so that all do not write to the same one at once.
template <class Visit> FARSHMEM_INLINE void for_each_member(const Job &job, Visit visit) {
    FARSHMEM_NO_UNROLL
    for (int i = job.rank() + 1; i <= job.rank() + job.size(); i++)
        visit(i < job.size() ? i : i - job.size());
}

// `place` is where this member's block lies in `dest`.
template <class G> FARSHMEM_INLINE void push_to_all(const Job &job, size_t place, Span span) {
    for_each_member(job, [&](int rank) {
        push<G>(job, job.dest + place + span.begin, job.source + span.begin, span.bytes, rank);
    });
}

template <class G> FARSHMEM_INLINE void push_to_each(const Job &job, Span span) {
    for_each_member(job, [&](int rank) {
        push<G>(job, job.dest + job.rank() * job.bytes + span.begin,
                job.source + rank * job.bytes + span.begin, span.bytes, rank);
    });
}

template <class G, size_t width> FARSHMEM_OUTLINE void push_elements(const Job &job, Span span) {
    for_each_member(job, [&](int rank) {
        char *to = job.dest + (job.rank() * job.bytes + span.begin) * job.dest_stride;
        const char *from = job.source + (rank * job.bytes + span.begin) * job.source_stride;
        put_strided<G, width>(job.call, to, from, job.dest_stride, job.source_stride, 1,
                              span.bytes / width, member_pe(job.record, rank));
    });
}

template <class G> FARSHMEM_INLINE void push_strided(const Job &job, Span span) {
    if (job.width == 1) return push_elements<G, 1>(job, span);
    if (job.width == 2) return push_elements<G, 2>(job, span);
    if (job.width == 4) return push_elements<G, 4>(job, span);
    if (job.width == 8) return push_elements<G, 8>(job, span);
    push_elements<G, 16>(job, span);
}

// In an all-to-all in place, two members exchange a block each, and each moves half of the span.
FARSHMEM_INLINE Span half_to_swap(const Job &job, Span span, int rank) {
    return rank == job.rank() ? Span{} : span.part(rank < job.rank(), 2);
}

// A collect or fcollect in place has its source where the first member's block belongs. This moves
// it to its own place, back to front since the two may overlap, and makes that the source.
template <class G> FARSHMEM_OUTLINE void move_source_to(Job &job, size_t place) {
    const size_t stride = size_t{G::size()} * UNIT_BYTES;
    FARSHMEM_NO_UNROLL
    for (size_t round = place ? (job.bytes + stride - 1) / stride : 0; round-- > 0;) {
        const size_t at = round * stride + G::rank() * UNIT_BYTES;
        const Unit unit = at < job.bytes ? load_unit(job.dest + at, job.bytes - at) : Unit{};
        G::sync();
        if (at < job.bytes) store_unit(job.dest + place + at, unit, job.bytes - at);
    }
    G::sync();
    job.source = job.dest + place;
}

// Finds where this member's block of a collect or fcollect belongs, and makes room for the others.
// For a collect it is also a sync.
template <class G> FARSHMEM_INLINE size_t find_place(Job &job) {
    const bool is_uneven = job.kind == FARSHMEM_COLLECT;
    if (is_uneven) tally<G>(job, job.bytes);
    const size_t place = is_uneven ? job.record->tally.before : job.rank() * job.bytes;
    if (job.dest == job.source) {
        move_source_to<G>(job, place);
        if (is_uneven) sync_members<G>(job);
    }
    return place;
}

} // namespace farshmem
