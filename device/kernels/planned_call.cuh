// How a kernel begins a call that the host has checked and planned. A graph may replay much later,
// so it looks only at what can have changed since: the team, and whether the heap is there.
#pragma once

#include "crew.cuh"
#include "device/coll/collectives.cuh"

namespace farshmem {

FARSHMEM_NOINLINE void check_again(const char *call, const farshmem_collective &c) {
    const Team team = load_team(call, record_of(call, c.team));
    check_team(call, team, c.team);
    check_arguments(team, c.kind, c);
}

// Comes before any access to the buffers or the team. The library's own kernels are given the whole
// heap as their bounds, unless it is suspended or the job is aborted.
FARSHMEM_INLINE void check_heap(const char *call, const farshmem_collective &c) {
    if (FARSHMEM_UNLIKELY(state.user_bytes != state.stride)) check_again(call, c);
}

// By one thread of the grid. Gives what was running, which should be 0.
FARSHMEM_INLINE uint32_t claim_team(const farshmem_plan &plan) {
    return claim_team<Thread>(plan.record, plan.signature.words[FARSHMEM_SIGNATURE_OPERATION]);
}

[[noreturn]] FARSHMEM_INLINE void fail_to_begin(const char *call, const farshmem_plan &plan,
                                                bool has_changed, uint32_t running) {
    fail(call, has_changed ? FARSHMEM_FAULT_TEAM : FARSHMEM_FAULT_TEAM_BUSY,
         int64_t{plan.team.handle}, running);
}

// Gives the team's count of exchanges. `claim` makes the call's first atomics, which travel with
// the loads, and gives the result of claim_team. It is for the caller to publish the signature.
template <class Claim>
FARSHMEM_INLINE uint32_t begin_planned_call(const char *call, const farshmem_plan &plan,
                                            Claim claim) {
    const Team found = load_team(call, plan.record);
    const uint32_t running = claim();
    const uint64_t changes =
        uint32_t((found.handle ^ plan.team.handle) | (found.size ^ plan.team.size) |
                 (found.rank ^ plan.team.rank)) |
        (found.pitch ^ plan.team.pitch);
    if (FARSHMEM_UNLIKELY(opaque(changes | running))) fail_to_begin(call, plan, changes, running);
    return found.exchanges;
}

FARSHMEM_INLINE Team planned_team(const char *call, const farshmem_plan &plan, uint32_t exchanges) {
    Team team = {plan.team, call, plan.record, plan.hash};
    team.exchanges = exchanges;
    return team;
}

FARSHMEM_INLINE void end_planned_call(const Team &team) {
    end_exchange<Block>(team.call, team.record, (team.exchanges + 1) & kLastExchange);
}

} // namespace farshmem
