// Sync, barrier and tally on a team of either shape, and the loan of a large buffer.
#pragma once

#include "flat_sync.cuh"
#include "tree_sync.cuh"

namespace farshmem {

// For a thread or a warp. Each fence completes the stores to mapped PEs, and releases them with the
// signals.
template <class G> FARSHMEM_INLINE void meet(const char *call, shmem_team_t handle) {
    if (handle == SHMEM_TEAM_WORLD && FARSHMEM_LIKELY(state.world_is_direct)) {
        fence_system();
        return signal_and_await_world<G>(call);
    }
    const Team team = load_team(call, record_of(call, handle));
    fence_system();
    check_team(call, team, handle);
    if (FARSHMEM_LIKELY(team.shape != FARSHMEM_SHAPE_TREE)) return signal_and_await_all<G>(team);
    G::sync(); // all have read the record, which the first thread now changes
    if (G::rank() == 0) sync_tree({call, team.record});
}

// A barrier is a sync that first completes this PE's operations. Only a block's first warp works.
template <class G>
FARSHMEM_INLINE void synchronize(const char *call, shmem_team_t handle, bool is_barrier) {
    using Part = typename Parts<G>::Part;
    G::sync();
    if (Parts<G>::index() == 0) {
        if (FARSHMEM_UNLIKELY(is_barrier && state.ring)) {
            if (Part::rank() == 0) quiet(call);
            Part::sync();
        }
        meet<Part>(call, handle);
    }
    G::sync();
}

template <class G> FARSHMEM_INLINE void sync_members(const Member &me) {
    if (me.record->head.shape != FARSHMEM_SHAPE_TREE) return sync_flat<G>(me);
    by_first<G>([&] { sync_tree(me); });
}

// A sync that sums the first thread's `term` over the members, into the record's tally.
template <class G> FARSHMEM_INLINE void tally(const Job &job, uint64_t term) {
    if (job.record->head.shape != FARSHMEM_SHAPE_TREE) return tally_flat<G>(job, term);
    by_first<G>([&] { tally_tree(job, term); });
}

// A team's own scratch is small, so that there can be many teams. For a large reduction it borrows
// one of a few large buffers: the same one on every member, or none.
FARSHMEM_INLINE unsigned pool_index(const Job &job) {
    return unsigned(job.record - state.teams->records) % FARSHMEM_POOL_BUFFERS;
}

FARSHMEM_INLINE char *pool_buffer(const Job &job) { return state.teams->pool[pool_index(job)]; }

// Pairs with the fence that the next borrower makes in its tally.
template <class G> FARSHMEM_INLINE void return_buffer(const Job &job) {
    G::sync();
    if (G::rank() == 0) store_release(&state.teams->pool_locks[pool_index(job)], 0);
}

// A sync. False, without waiting, if another team has the buffer on any member.
template <class G> FARSHMEM_INLINE bool borrow_buffer(const Job &job) {
    auto lock = [&] { return &state.teams->pool_locks[pool_index(job)]; };
    const Parked<bool> is_mine = G::rank() == 0 && raw::compare_swap(lock(), 0U, 1U) == 0;
    tally<G>(job, is_mine ? 0 : 1);
    if (job.record->tally.total == 0) return true;
    if (is_mine) store_release(lock(), 0);
    return false;
}

} // namespace farshmem
