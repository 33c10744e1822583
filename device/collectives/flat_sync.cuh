// The sync of a flat team: each member stores the step's number in every other, in one hop.
#pragma once

#include "../spinner.cuh"
#include "team.cuh"

namespace farshmem {

// Another member's copy of a symmetric address.
template <class T> FARSHMEM_INLINE T *at_member(const farshmem_team_head &team, T *mine, int rank) {
    return displaced(mine, (rank - team.rank) * team.pitch);
}

// A flat team counts its steps in 32 bits, so that one load fetches four members' signals.
FARSHMEM_INLINE uint32_t *arrivals_of(const farshmem_team *record) {
    return reinterpret_cast<uint32_t *>(signals_of(record));
}

FARSHMEM_INLINE bool has_reached(uint32_t arrival, uint32_t step) {
    return int32_t(arrival - step) >= 0;
}

[[noreturn]] FARSHMEM_OUTLINE void fail_flat_sync(const char *call, const farshmem_team *record,
                                                  uint32_t step) {
    uint64_t lacking = 0;
    int awaited = 0;
    FARSHMEM_NO_UNROLL
    for (int rank = record->head.size - 1; rank >= 0; rank--) {
        if (has_reached(load_relaxed(arrivals_of(record) + rank), step)) continue;
        lacking |= uint64_t{1} << rank;
        awaited = rank;
    }
    fail_awaiting(call, record, awaited, lacking);
}

// Counts the step, and waits until every member has taken it. The acquire pairs with the fence that
// each made before it signalled.
template <class G>
FARSHMEM_INLINE void await_arrivals(const char *call, farshmem_team *record, int size,
                                    uint32_t step) {
    G::sync(); // all have read the count
    if (G::rank() == 0) store_relaxed(&record->head.steps, step);
    FARSHMEM_NO_UNROLL
    for (int first = 4 * G::rank(); first < size; first += 4 * G::size()) {
        const auto *four = reinterpret_cast<const uint4 *>(arrivals_of(record) + first);
        auto is_in = [&](int k, uint32_t arrival) {
            return first + k >= size || has_reached(arrival, step);
        };
        for (Spinner spinner;;) {
            const uint4 seen = load_acquire(four);
            if (is_in(0, seen.x) && is_in(1, seen.y) && is_in(2, seen.z) && is_in(3, seen.w)) break;
            if (spinner.pause()) fail_flat_sync(call, record, step);
        }
    }
}

// This and the next are for a thread or a warp, each of whose threads has just made a fence.
template <class G> FARSHMEM_INLINE void signal_and_await_all(const Team &team) {
    const auto step = uint32_t(team.steps + 1);
    FARSHMEM_NO_UNROLL
    for (int rank = G::rank(); rank < team.size; rank += G::size())
        store_relaxed(at_member(team, arrivals_of(team.record) + team.rank, rank), step);
    await_arrivals<G>(team.call, team.record, team.size, step);
}

// The state says all about a direct world, and an add needs no count: so its signals leave with no
// trip to memory ahead of them.
template <class G> FARSHMEM_INLINE void signal_and_await_world(const char *call) {
    farshmem_team *record = &state.teams->records[SHMEM_TEAM_WORLD];
    FARSHMEM_NO_UNROLL
    for (int pe = G::rank(); pe < state.n_pes; pe += G::size())
        raw::fetch_add(direct_address(arrivals_of(record) + state.my_pe, pe), 1U);
    await_arrivals<G>(call, record, state.n_pes, uint32_t(load_relaxed(&record->head.steps) + 1));
}

template <class G> FARSHMEM_OUTLINE void sync_flat(const Member &me) {
    G::sync();
    if (Parts<G>::index() == 0) {
        const Team team = load_team(me.call, me.record);
        fence_system();
        signal_and_await_all<typename Parts<G>::Part>(team);
    }
    G::sync();
}

// A sync that also fills in the record's tally. Another sync must come before the next tally.
template <class G> FARSHMEM_INLINE void tally_flat(const Member &me, uint64_t term) {
    if (G::rank() == 0) me.record->tally.term = term;
    sync_flat<G>(me);
    if (G::rank() == 0) {
        farshmem_tally &tally = me.record->tally;
        uint64_t total = 0;
        FARSHMEM_NO_UNROLL
        for (int rank = 0; rank < me.size(); rank++) {
            if (rank == me.rank()) tally.before = total;
            total += *at_member(me.record->head, &tally.term, rank);
        }
        tally.total = total;
    }
    G::sync();
}

} // namespace farshmem
