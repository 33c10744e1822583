// A long call of a flat team on buffers that others cannot reach. Members write only into the pool
// buffer that each has borrowed. A job has a stretch of every part, and moves a piece of that in
// each round. It has two inboxes, used in turn as in line.cuh, with a slot for each other member.
#pragma once

#include "direct.cuh"

namespace farshmem {

// How many jobs the pool has room for, with a tile in each slot.
FARSHMEM_INLINE unsigned most_pooled_jobs(int members) {
    return FARSHMEM_POOL_BYTES / (2 * kTileBytes) / (members - 1);
}

class PooledJob {
  public:
    __device__ PooledJob(const char *name, const farshmem_collective &call,
                         const farshmem_plan &planned)
        : call_name(name), team(planned.team), c(call), plan(planned) {}

    __device__ void run(unsigned job, unsigned jobs) const {
        by_first_thread<Block>([&] {
            const unsigned piece_bytes = most_pooled_jobs(team.size) / jobs * kTileBytes;
            const Span stretch = Span{0, plan.part_bytes}.part(job, jobs);
            own() = {pool_buffer(plan.record).data + job * 2 * (team.size - 1) * piece_bytes,
                     state.teams->pool_signals[pool_index(plan.record)][job],
                     {stretch.begin, min_of(stretch.bytes, piece_bytes)},
                     stretch.begin + stretch.bytes,
                     piece_bytes,
                     0};
        });
        FARSHMEM_NO_UNROLL
        for (; own().round.bytes; next_round()) {
            if (c.kind != FARSHMEM_FCOLLECT) scatter(), take_step();
            if (c.kind != FARSHMEM_ALLTOALL) make_own_piece();
            if (c.kind == FARSHMEM_REDUCE_SCATTER) continue;
            if (c.kind != FARSHMEM_ALLTOALL) take_step();
            unpack();
        }
        // Each member has sent its last signal. The next borrower finds them all zero.
        if (int(Block::rank()) < team.size) store_relaxed(own().signals + Block::rank(), 0);
    }

  private:
    // In shared memory, where it takes no registers from the loops.
    struct Own {
        char *inboxes;
        uint32_t *signals; // from each rank: the number of its last step
        Span round;
        size_t end;
        unsigned piece_bytes, steps;
    };

    static __device__ Own &own() {
        __shared__ Own of_block;
        return of_block;
    }

    static __device__ void next_round() {
        by_first_thread<Block>([] {
            const size_t begin = own().round.begin + own().round.bytes;
            own().round = {begin, min_of(own().end - begin, own().piece_bytes)};
        });
    }

    __device__ Span piece_of(int rank) const { return in_part(c, plan, rank, own().round); }
    __device__ bool is_root(int rank) const {
        return c.kind == FARSHMEM_BROADCAST && rank == c.root;
    }

    __device__ char *slot(unsigned step, int sender, int receiver) const {
        return own().inboxes +
               (step % 2 * (team.size - 1) + sender - (sender > receiver)) * own().piece_bytes;
    }
    __device__ char *next_slot_at(int rank) const {
        return at_member(team, slot(own().steps + 1, team.rank, rank), rank);
    }
    __device__ const char *received_from(int rank) const {
        return slot(own().steps, rank, team.rank);
    }

    // Sends each other member the piece of the source that belongs to it.
    __device__ void scatter() const {
        if (c.kind == FARSHMEM_BROADCAST && !is_root(team.rank)) return;
        list(team.size, [&](int turn) {
            const int rank = after_own(team, turn);
            const Span piece = piece_of(rank);
            return Put{rank == team.rank ? c.dest + piece.begin : next_slot_at(rank),
                       c.source + piece.begin, piece.bytes};
        });
        copy_each(team.size - (c.kind != FARSHMEM_ALLTOALL), {0, own().round.bytes});
    }

    // Writes this member's piece of the result to `dest`, and to the others that need it.
    __device__ void make_own_piece() const {
        list(team.size, [&](int k) {
            const Span mine = piece_of(team.rank);
            const int rank = after_own(team, k), sender = c.kind == FARSHMEM_BROADCAST ? c.root : k;
            Put put = {rank == team.rank ? c.dest + mine.begin : next_slot_at(rank),
                       sender == team.rank ? c.source + mine.begin : received_from(sender),
                       mine.bytes};
            if (c.kind == FARSHMEM_FCOLLECT) put.from = c.source + own().round.begin;
            if (c.kind == FARSHMEM_REDUCE_SCATTER) put.to = c.dest + own().round.begin;
            if (is_root(rank)) put.to = nullptr;
            return put;
        });
        spread_result(c, team.size, {0, own().round.bytes});
    }

    // The root of a broadcast has all pieces in its source.
    __device__ void unpack() const {
        const bool has_all = is_root(team.rank);
        if (has_all && root_keeps_dest(c)) return;
        list(team.size - !has_all, [&](int turn) {
            const int rank = after_own(team, turn);
            const Span piece = piece_of(rank);
            return Put{c.dest + piece.begin, has_all ? c.source + piece.begin : received_from(rank),
                       piece.bytes};
        });
        copy_each(team.size - !has_all, {0, own().round.bytes});
    }

    __device__ void take_step() const {
        const unsigned step = own().steps + 1;
        sync_or_exit();
        if (Block::rank() == 0) own().steps = step;
        if (const int rank = int(Block::rank()); rank < team.size) {
            store_release(at_member(team, own().signals + team.rank, rank), step);
            await_signal_of(call_name, plan.record, rank, own().signals + rank, step);
        }
        sync_or_exit();
    }

    const char *call_name;
    const farshmem_team_head &team;
    const farshmem_collective &c;
    const farshmem_plan &plan;
};

} // namespace farshmem
