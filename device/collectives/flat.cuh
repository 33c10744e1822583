// Large collectives that only move bytes, on a flat team: a sync, loads and stores straight between
// the users' buffers, and another sync. The middle waits for nobody, so any number of blocks can
// share it.
#pragma once

#include "arithmetic.cuh"
#include "push.cuh"

namespace farshmem {

// Which of the groups that share a collective this one is.
struct Share {
    unsigned index, count;

    __device__ Span of(Span span) const { return span.part(index, count); }
};

// Each member fetches a part and hands it on, so that the root's link carries the data only once.
// Over PCIe the root writes all of it.
template <class G> FARSHMEM_INLINE void broadcast_flat(Job &job, Share share) {
    const bool is_root = job.rank() == job.root;
    const bool root_pushes = job.record->head.shape == FARSHMEM_SHAPE_FLAT_PCIE;
    if (root_pushes && !is_root) return;
    const Span all = {0, job.bytes};
    job.spares_root |= job.dest == job.source;
    narrow_to(job, share.of(root_pushes ? all : all.part(job.rank(), job.size())));
    if (!is_root) {
        push<G>(job, job.dest, at_member(job.record->head, job.source, job.root), job.length,
                job.rank());
        G::sync();
        job.source = job.dest;
    }
    for_each_member(job, [&](int rank) {
        if (rank != job.root || !job.spares_root)
            push<G>(job, job.dest, job.source, job.length, rank);
    });
}

template <class G> FARSHMEM_OUTLINE void swap_bytes(char *mine, char *theirs, size_t bytes) {
    FARSHMEM_NO_UNROLL
    for (size_t at = G::rank() * UNIT_BYTES; at < bytes; at += G::size() * UNIT_BYTES) {
        const Unit given = load_unit(mine + at, bytes - at);
        store_unit(mine + at, load_unit(theirs + at, bytes - at), bytes - at);
        store_unit(theirs + at, given, bytes - at);
    }
}

template <class G> FARSHMEM_INLINE void swap_flat(const Job &job, Share share) {
    for_each_member(job, [&](int rank) {
        const Span half = share.of(half_to_swap(job, rank));
        char *theirs = at_member(job.record->head, job.dest + job.rank() * job.bytes, rank);
        swap_bytes<G>(job.dest + rank * job.bytes + half.begin, theirs + half.begin, half.bytes);
    });
}

template <class G, Kind kind> FARSHMEM_INLINE void work_flat(Job &job, Share share, Mover) {
    const Span span = share.of({0, job.bytes});
    if constexpr (kind == FARSHMEM_BROADCAST) {
        broadcast_flat<G>(job, share);
    } else if constexpr (kind == FARSHMEM_ALLTOALL) {
        if (job.dest == job.source) return swap_flat<G>(job, share);
        narrow_to(job, span);
        push_to_each<G>(job);
    } else if constexpr (kind == FARSHMEM_ALLTOALL_STRIDED) {
        job.dest += span.begin * job.dest_stride;
        job.source += span.begin * job.source_stride;
        job.length = span.bytes;
        push_strided<G>(job);
    } else {
        job.dest += own_place<kind>(job);
        narrow_to(job, span);
        push_to_all<G>(job);
    }
}

template <class G, Kind kind> FARSHMEM_OUTLINE void run_flat(Job &job, Mover) {
    if constexpr (kind == FARSHMEM_COLLECT || kind == FARSHMEM_FCOLLECT) find_place<G, kind>(job);
    sync_flat<G>(job);
    work_flat<G, kind>(job, {0, 1}, Mover{});
    sync_flat<G>(job);
}

} // namespace farshmem
