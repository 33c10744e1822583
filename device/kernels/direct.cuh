// A long call of a flat team whose members have their buffers at the same places on the heap: loads
// and stores straight between those. Each block then tells every member what it has done, so that
// no fence has to wait for another.
#pragma once

#include "crew.cuh"
#include "wide_moves.cuh"

namespace farshmem {

// What lies in a span of that member's part, where the last parts may be short or empty.
FARSHMEM_INLINE Span in_part(const farshmem_collective &c, const farshmem_plan &plan, int rank,
                             Span span) {
    const size_t begin = rank * plan.part_bytes + span.begin;
    if (!farshmem_is_divided(c.kind)) return {begin, span.bytes};
    return {begin, begin < c.bytes ? min_of(c.bytes - begin, span.bytes) : 0};
}

FARSHMEM_INLINE bool root_keeps_dest(const farshmem_collective &c) {
    return c.skips_root || c.dest == c.source;
}

// Writes a span of this member's part of the result to the listed places.
template <int units>
FARSHMEM_INLINE void spread_result(const farshmem_collective &c, int members, Places places,
                                   Span span) {
    if (c.kind < FARSHMEM_REDUCE) return copy_to_all(places, span);
    combine_to_all<units>({c.type, c.op}, members, places, span);
}

// Fills in the k-th entry of the list, for all of this member's part.
FARSHMEM_INLINE void list_direct_puts(const farshmem_collective &c, const farshmem_plan &plan,
                                      int k) {
    const farshmem_team_head &team = plan.team;
    if (k >= team.size) return;
    const Span own = in_part(c, plan, team.rank, {0, plan.part_bytes});
    const int rank = after(team.rank, k, team.size);
    Put put = {at_member(team, c.dest + own.begin, rank), c.source, own.bytes};
    if (c.kind == FARSHMEM_ALLTOALL) put.from += rank * plan.part_bytes;
    if (c.kind >= FARSHMEM_REDUCE) put.from = at_member(team, c.source + own.begin, k);
    if (c.kind == FARSHMEM_REDUCE_SCATTER) put.to = c.dest;
    // Each member fetches a part and hands it on, so the root's link carries the data once.
    if (c.kind == FARSHMEM_BROADCAST) put.from = at_member(team, c.source + own.begin, c.root);
    if (c.kind == FARSHMEM_BROADCAST && rank == c.root && root_keeps_dest(c)) put.to = nullptr;
    listed()[k] = put;
}

// For each member, a count that reaches kAllJobs when its jobs are done, however many they are.
FARSHMEM_INLINE uint32_t *jobs_done_of(const farshmem_team *record) {
    return arrivals_of(record) + FARSHMEM_FLAT_MEMBERS;
}
static_assert(FARSHMEM_FLAT_MEMBERS <= FARSHMEM_SIGNAL_WORDS, "the counts must fit");

constexpr uint32_t kAllJobs = 1U << 31;

// True in the last block to leave. The fence pairs with the acquire in await_jobs.
FARSHMEM_INLINE bool run_direct_jobs(const farshmem_collective &c, const farshmem_plan &plan) {
    const farshmem_team_head &team = plan.team;
    __shared__ uint32_t untold[FARSHMEM_FLAT_MEMBERS]; // each of the first threads has its own
    const bool tells = int(Block::rank()) < team.size;
    if (tells) untold[Block::rank()] = 0;
    auto work = [&](unsigned job) {
        if (tells) untold[Block::rank()] += job ? 1 : kAllJobs - (plan.jobs - 1);
        const Span stretch = {job * plan.job_bytes, plan.job_bytes};
        const Places places = {c.kind == FARSHMEM_REDUCE_SCATTER ? 1 : team.size, 0};
        c.kind == FARSHMEM_ALLTOALL ? copy_each(team.size, stretch, true)
                                    : spread_result<1>(c, team.size, places, stretch);
    };
    auto tell_members = [&] {
        const int rank = unhoisted(int(Block::rank()));
        if (rank >= team.size || !untold[rank]) return;
        uint32_t *count = at_member(team, jobs_done_of(plan.record) + team.rank, rank);
        fence_system();
        raw::add(count, untold[rank]);
        untold[rank] = 0;
    };
    // Where a block seldom gets a second job, it does not wait to find out.
    const bool is_last = Crew::run_jobs(plan.jobs, false, work, [&] {
        if (plan.jobs <= gridDim.x) tell_members();
    });
    tell_members();
    return is_last;
}

// A thread's wait until a signal from the member of that rank has reached `value`.
FARSHMEM_INLINE void await_signal_of(const char *call, const farshmem_team *record, int rank,
                                     const uint32_t *signal, uint32_t value) {
    auto note = [&](uint32_t since) { note_awaiting(call, record, since, {rank, 0}); };
    if (!spin_until([&] { return load_polled(signal) >= value; }, note))
        fail_awaiting(call, record, rank, 0);
    acquire_after_polling();
}

// For the last block. No member counts for its next call before it has this one's next header.
FARSHMEM_INLINE void await_jobs(const Team &team) {
    if (const int rank = int(Block::rank()); rank < team.size) {
        await_signal_of(team.call, team.record, rank, jobs_done_of(team.record) + rank, kAllJobs);
        store_relaxed(jobs_done_of(team.record) + rank, 0);
    }
    sync_or_exit();
}

} // namespace farshmem
