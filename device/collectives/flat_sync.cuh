// The sync of a flat team: each member stores the step's number in every other, in one hop.
#pragma once

#include "../spinner.cuh"
#include "team.cuh"

namespace farshmem {

// Another member's copy of a symmetric address.
template <class T> FARSHMEM_INLINE T *at_member(const farshmem_team_head &team, T *mine, int rank) {
    return displaced(mine, (rank - team.rank) * team.pitch);
}

[[noreturn]] FARSHMEM_OUTLINE void fail_flat_sync(const char *call, const farshmem_team *record,
                                                  int rank, uint64_t step) {
    uint64_t lacking = 0;
    FARSHMEM_NO_UNROLL
    for (int other = 0; other < record->head.size; other++)
        if (other != record->head.rank && load_relaxed(signals_of(record) + other) < step)
            lacking |= uint64_t{1} << other;
    fail_awaiting(call, record, rank, lacking);
}

// For a thread or a warp, each of whose threads has just made a fence: that is the release which
// the acquire here pairs with.
template <class G> FARSHMEM_INLINE void signal_and_await_all(const Team &team) {
    uint64_t *signals = signals_of(team.record);
    const uint64_t step = team.steps + 1;
    FARSHMEM_NO_UNROLL
    for (int rank = G::rank(); rank < team.size; rank += G::size())
        if (rank != team.rank) store_relaxed(at_member(team, signals + team.rank, rank), step);
    FARSHMEM_NO_UNROLL
    for (int rank = G::rank(); rank < team.size; rank += G::size()) {
        if (rank == team.rank) continue;
        for (Spinner spinner; load_acquire(signals + rank) < step;)
            if (spinner.pause()) fail_flat_sync(team.call, team.record, rank, step);
    }
    G::sync();
    if (G::rank() == 0) team.record->head.steps = step;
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
