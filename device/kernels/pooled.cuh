// A long call of a flat team on buffers that others cannot reach. Data passes through the pool
// buffer that each has borrowed. A job has a stretch of every part, and moves a piece of that in
// each round. It has two inboxes, used in turn as in line.cuh, with a slot for each other member.
//
// A result that all need is stored once, in the first slot of its maker's inbox for that step, and
// the others fetch it. But the last round's is sent to each, so that none reads a buffer that has
// been given back.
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
            own() = {pool_buffer(plan.record).data + job * 2 * (team.size - 1) * piece_bytes,
                     state.teams->pool_signals[pool_index(plan.record)][job],
                     Span{0, plan.part_bytes}.part(job, jobs), piece_bytes, 0};
        });
        FARSHMEM_NO_UNROLL
        for (; done() < own().stretch.bytes; by_first_thread<Block>([] { own().round++; })) {
            if (c.kind != FARSHMEM_FCOLLECT) scatter();
            if (c.kind != FARSHMEM_ALLTOALL) make_own_piece();
            if (c.kind != FARSHMEM_REDUCE_SCATTER) unpack();
        }
        // Each member has sent its last signal. The next borrower finds them all zero.
        if (int(Block::rank()) < team.size) store_relaxed(own().signals + Block::rank(), 0);
    }

  private:
    // In shared memory, where it takes no registers from the loops.
    struct Own {
        char *inboxes;
        uint32_t *signals; // from each rank: the number of its last step
        Span stretch;
        unsigned piece_bytes, round;
    };

    static __device__ Own &own() {
        __shared__ Own of_block;
        return of_block;
    }

    static __device__ size_t done() { return size_t{own().round} * own().piece_bytes; }

    // Of every part, in this round.
    static __device__ Span piece() {
        return {own().stretch.begin + done(),
                min_of(own().stretch.bytes - done(), own().piece_bytes)};
    }
    static __device__ bool is_fetched() { return done() + own().piece_bytes < own().stretch.bytes; }
    __device__ Span piece_of(int rank) const { return in_part(c, plan, rank, piece()); }

    // A round has a step for the scatter and one for the results, unless the call needs just one.
    __device__ unsigned first_step() const {
        return (own().round << farshmem_is_divided(c.kind)) + 1;
    }
    __device__ unsigned last_step() const {
        return (own().round + 1) << farshmem_is_divided(c.kind);
    }

    __device__ bool is_root(int rank) const {
        return c.kind == FARSHMEM_BROADCAST && rank == c.root;
    }

    __device__ char *slot(unsigned step, int sender, int receiver) const {
        return own().inboxes +
               (step % 2 * (team.size - 1) + sender - (sender > receiver)) * own().piece_bytes;
    }
    // For this member's copy of a piece, or else for another's.
    __device__ char *place_for(Span piece, unsigned step, int rank) const {
        if (rank == team.rank) return c.dest + piece.begin;
        return at_member(team, slot(step, team.rank, rank), rank);
    }

    // Sends each other member the piece of the source that belongs to it.
    __device__ void scatter() const {
        if (c.kind == FARSHMEM_BROADCAST && !is_root(team.rank)) return;
        list(team.size, [&](int turn) {
            const int rank = after(team.rank, turn, team.size);
            const Span theirs = piece_of(rank);
            return Put{place_for(theirs, first_step(), rank), c.source + theirs.begin,
                       theirs.bytes};
        });
        copy_each(team.size - (c.kind != FARSHMEM_ALLTOALL), {0, piece().bytes}, false);
    }

    __device__ char *shown_by(int rank) const {
        return at_member(team, slot(last_step(), 0, 1), rank);
    }

    // Writes this member's piece of the result to `dest`, and for the others that need it.
    __device__ void make_own_piece() const {
        auto slots = [&] {
            return c.kind == FARSHMEM_REDUCE_SCATTER ? 0 : is_fetched() ? 1 : team.size - 1;
        };
        take_step(c.kind == FARSHMEM_FCOLLECT ? 0 : first_step(), [&](int k) {
            const Span mine = piece_of(team.rank);
            const int rank = k < slots() ? after(team.rank, k, team.size) : team.rank;
            const int sender = c.kind == FARSHMEM_BROADCAST ? c.root : k;
            Put put = {is_root(rank) ? nullptr : place_for(mine, last_step(), rank),
                       sender == team.rank ? c.source + mine.begin
                                           : slot(first_step(), sender, team.rank),
                       mine.bytes};
            if (k < slots() && is_fetched()) put.to = shown_by(team.rank);
            if (c.kind == FARSHMEM_FCOLLECT) put.from = c.source + piece().begin;
            if (c.kind == FARSHMEM_REDUCE_SCATTER) put.to = c.dest + piece().begin;
            return put;
        });
        spread_result<2>(c, team.size, {slots() + 1, slots()}, {0, piece().bytes});
    }

    // The root of a broadcast has all pieces in its source.
    __device__ void unpack() const {
        const bool has_all = is_root(team.rank);
        take_step(last_step(), [&](int turn) {
            const int rank = after(team.rank, turn, team.size);
            const Span theirs = piece_of(rank);
            const char *from = slot(last_step(), rank, team.rank);
            if (c.kind != FARSHMEM_ALLTOALL && is_fetched()) from = shown_by(rank);
            return Put{c.dest + theirs.begin, has_all ? c.source + theirs.begin : from,
                       theirs.bytes};
        });
        if (!has_all || !root_keeps_dest(c))
            copy_each(team.size - !has_all, {0, piece().bytes}, true);
    }

    // The block's first threads signal and wait, unless the step is 0. Meanwhile its last ones list
    // the puts that follow.
    template <class PutFor> __device__ void take_step(unsigned step, PutFor put_for) const {
        static_assert(2 * FARSHMEM_FLAT_MEMBERS <= FARSHMEM_MAX_THREADS, "none does both");
        sync_or_exit();
        const int rank = unhoisted(int(Block::rank())), k = int(Block::size()) - 1 - rank;
        if (k < team.size) listed()[k] = put_for(k);
        if (step && rank < team.size) {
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
