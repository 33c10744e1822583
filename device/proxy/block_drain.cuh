// How a block of whole warps, in one of the library's own kernels, applies the receive queue's
// entries: one a thread.
#pragma once

#include "../abi/teams.h"
#include "receive_queue.cuh"

namespace farshmem {

// Each lane whose bit is set holds a staged entry, which the whole warp copies.
FARSHMEM_INLINE void apply_staged_together(unsigned lanes, const Entry<uint64_t> &entry) {
    for (; lanes; lanes &= lanes - 1) {
        const int holder = __ffs(int(lanes)) - 1;
        copy_words<Warp, kUncached, uint4, kVectorsInFlight>(from_lane(entry.to(), holder),
                                                             from_lane(entry.from(), holder),
                                                             from_lane(entry.bytes(), holder));
    }
}

// Releases earlier runs to the acquire in a wait for one of this warp's entries. The host and other
// GPUs may watch the program's memory, but only this GPU waits on the teams' signals and scratch.
FARSHMEM_INLINE void release_earlier_runs(bool is_due, const Entry<uint64_t> &entry) {
    constexpr size_t teams_end = sizeof(farshmem_teams) - sizeof(farshmem_teams::spares);
    const bool is_the_programs = is_due && !entry.lies_below(teams_end);
    __ballot_sync(~0U, is_the_programs) ? fence_system() : fence_gpu();
}

// For the holder of the lock. It ends with a sync.
FARSHMEM_NOINLINE void apply_entries(uint32_t first, unsigned count) {
    __shared__ uint32_t first_run, last_run;
    // Neighbouring entries go to different warps, so that a long transfer is spread over them all.
    const unsigned mine = Warp::rank() * Warp::per_block() + Warp::index();
    Entry<uint64_t> entry{};
    if (mine < count) entry.fetch(first + mine);
    if (mine == 0) first_run = entry.run();
    if (mine == count - 1) last_run = entry.run();
    Block::sync();

    for (uint32_t run = first_run; run != last_run + 1; run++) {
        const bool due = mine < count && entry.run() == run;
        if (__ballot_sync(~0U, due)) {
            if (run != first_run) release_earlier_runs(due, entry);
            if (due && !entry.is_staged()) entry.apply(first + mine);
            apply_staged_together(__ballot_sync(~0U, due && entry.is_staged()), entry);
        }
        Block::sync();
    }
}

// The start of a wait for data. The draining kernel takes some 50 us to come, and meanwhile this
// block is as quick. True once `is_done` has held for the first thread, which has then acquired
// what it polled. False after a while, for a wait that can also time out and report.
template <class Condition> FARSHMEM_INLINE bool drain_by_block_until(Condition is_done) {
    constexpr uint64_t patience_ns = 2'000'000;
    __shared__ uint64_t claim;
    if (!state.receive_queue) return false;
    const uint64_t start_ns = clock_ns();
    for (;;) {
        bool has_held = false;
        if (Block::rank() == 0) {
            claim = 0;
            while (!(has_held = is_done()) && clock_ns() - start_ns < patience_ns &&
                   !(claim = claim_entries(&receive_queue()->published, Block::size())))
                yield_thread();
            if (has_held) acquire_after_polling();
        }
        if (__syncthreads_or(has_held)) return true;
        const auto first = uint32_t(claim >> 32), count = uint32_t(claim);
        if (count == 0) return false;
        apply_entries(first, count);
        if (Block::rank() == 0) release_entries(first, first + count);
    }
}

} // namespace farshmem
