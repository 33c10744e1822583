// Sync, barrier and prefix sum on a team of either shape.
#pragma once

#include "flat_sync.cuh"
#include "tree_sync.cuh"

namespace farshmem {

template <class Group>
FARSHMEM_INLINE void sync_tree_team(const char *call, farshmem_team *record) {
    const Member me = {call, record, 0};
    Group::sync(); // all have read the record, which the first thread now changes
    begin_tree_call<Group>(me);
    sync_tree<Group>(me);
}

// A whole sync, by a thread or a warp. Each fence completes the stores to mapped PEs, and releases
// them with the signals. The claim follows the fence, which would otherwise wait for it.
template <class Group> FARSHMEM_INLINE void sync_team(const char *call, shmem_team_t handle) {
    const uint64_t operation = farshmem_operation_word(FARSHMEM_SYNC, 0, 0, 0);
    farshmem_team *record;
    if (handle == SHMEM_TEAM_WORLD && FARSHMEM_LIKELY(state.world_is_direct)) {
        record = &state.teams->records[SHMEM_TEAM_WORLD];
        fence_system();
        signal_and_await_world<Group>(call, record, claim_team<Group>(record, operation));
    } else {
        record = record_of(call, handle);
        const Team team = load_team(call, record);
        fence_system();
        check_team(call, team, handle);
        const uint32_t running = claim_team<Group>(record, operation);
        if (FARSHMEM_LIKELY(team.shape != FARSHMEM_SHAPE_TREE)) {
            signal_and_await_all<Group>(team, running);
        } else {
            check_idle(call, record, running);
            sync_tree_team<Group>(call, record);
        }
    }
    Group::sync();
    release_team<Group>(record);
}

// A barrier is a sync that first completes this PE's operations. Only a block's first warp works.
template <class Group>
FARSHMEM_INLINE void synchronize(const char *call, shmem_team_t handle, bool is_barrier) {
    using Part = typename Subgroups<Group>::Part;
    Group::sync();
    if (Subgroups<Group>::index() == 0) {
        if (FARSHMEM_UNLIKELY(is_barrier && state.fifo)) quiet_together<Part>(call);
        sync_team<Part>(call, handle);
    }
    Group::sync();
}

// A sync within a call.
template <class Group> FARSHMEM_INLINE void sync_members(const Member &me) {
    if (!is_tree(me)) return sync_flat<Group>(me);
    by_first_warp<Group>([&] { sync_tree<typename Subgroups<Group>::Part>(me); });
}

// A sync that sums the first thread's `term` over the members, into the record's prefix sum.
template <class Group> FARSHMEM_INLINE void prefix_sum(const Task &task, uint64_t term) {
    if (!is_tree(task)) return prefix_sum_flat<Group>(task, term);
    by_first_warp<Group>([&] { prefix_sum_tree<typename Subgroups<Group>::Part>(task, term); });
}

} // namespace farshmem
