// How the blocks of one kernel share a collective that waits for other PEs, when the GPU may have
// room for only some of them. Two rules prevent a deadlock:
//
// - Blocks take jobs in rising order, and none ends while a job is untaken. A job waits only for
//   the same job of other members, so the lowest unfinished one is running on all of them.
// - Until all members have begun the call, a block other than the leader waits only for a while.
//   Then it returns its job and ends, since it may be keeping out the kernel that it waits for:
//   another team's, or that of a PE on the same GPU.
#pragma once

#include "device/coll/signature.cuh"
#include "plan.h"
#include "requests.h"

namespace farshmem {

// Lets the leader's first thread alone claim the team.
struct Grid {
    static __device__ unsigned rank() { return blockIdx.x * Block::size() + Block::rank(); }
};

// How long a block waits for a late member, unless it is the one that must stay.
constexpr uint64_t kPatienceNs = 100'000'000;

// The low half counts, and the high half sums a mark of the call's. So if two calls meet on one
// team, both find out, and neither ends with a job that the other has taken left undone.
FARSHMEM_INLINE uint64_t take_ticket(farshmem_team *record, uint32_t mark) {
    return raw::fetch_add(&record->crew.tickets, uint64_t{mark} << 32 | 1);
}

// How many tickets have been taken, with this one.
FARSHMEM_INLINE uint32_t count_ticket(const char *call, const farshmem_team *record, uint32_t mark,
                                      uint64_t ticket) {
    if (FARSHMEM_UNLIKELY(uint32_t(ticket >> 32) != uint32_t(ticket) * mark))
        fail(call, FARSHMEM_FAULT_TEAM_BUSY, int64_t{record->head.handle},
             uint32_t(load_relaxed(&record->signature[FARSHMEM_SIGNATURE_OPERATION])));
    return uint32_t(ticket) + 1;
}

enum Departure : uint32_t { kNotLast, kLast, kLastAfterSomeLeftEarly };

// By one thread, after a sync of the block. With `passes_on_writes`, the last block has acquired
// what this one wrote; and so it has for all that left early.
FARSHMEM_INLINE Departure depart(farshmem_crew *crew, bool passes_on_writes, bool is_early) {
    constexpr uint32_t early = 1 << 16;
    uint32_t count = 1 + is_early * early;
    if (passes_on_writes) fence_gpu();
    count += raw::fetch_add(&crew->departed, count);
    if (count % early != gridDim.x) return kNotLast;
    if (passes_on_writes || count > early) fence_gpu();
    return count > early ? kLastAfterSomeLeftEarly : kLast;
}

// Until the work begins, a block's first warp acts for it. A sync of the block then follows. What
// it knows lies in shared memory, and takes no registers from the work.
class Crew {
  public:
    // The gate holds a verdict and the first of these.
    enum : uint32_t { kOpen = 1U << 31, kGaveUp = 1U << 30 };

    static __device__ bool leads() { return blockIdx.x == 0; }

    // By the first thread.
    static __device__ void join(const char *call, farshmem_team *record, uint32_t mark) {
        const uint32_t job =
            leads() ? 0 : count_ticket(call, record, mark, take_ticket(record, mark));
        own() = {call, record, 0, mark, job, 0};
    }

    // By all of the leader, once all members have begun. The release pairs with the acquire in
    // look_or_give_up.
    static __device__ void open_gate(uint32_t verdict) {
        Block::sync();
        if (Block::rank() == 0) store_release_on_gpu(&shared().gate, own().gate = verdict | kOpen);
    }

    // By the others' first warps. Waits until `is_met` holds in every thread; false if instead the
    // gate has opened, or this block has given up.
    template <class Condition> static __device__ bool await(Condition is_met) {
        constexpr unsigned spins_per_look = 8;
        Warp::sync(); // the first thread has joined
        for (;;) {
            const uint64_t start = clock_ns();
            for (unsigned spins = 1;; spins++) {
                if (__all_sync(~0U, is_met())) return true;
                yield_thread();
                if (spins % spins_per_look == 0 &&
                    __any_sync(~0U,
                               load_polled(&shared().gate) || clock_ns() - start > kPatienceNs))
                    break;
            }
            if (Warp::broadcast(Warp::rank() == 0 && (own().gate = look_or_give_up())))
                return false;
            if (__ballot_sync(~0U, true) != ~0U) exit_thread();
        }
    }

    // By all of any block.
    static __device__ void await_gate() {
        Block::sync();
        if (Warp::index() == 0 && !Warp::broadcast(own().gate)) await([] { return false; });
        sync_or_exit();
    }

    static __device__ bool has_given_up() { return own().gate == kGaveUp; }

    // For the last block to leave, even if it gave up: 0, or what the gate was opened with.
    static __device__ uint32_t verdict() {
        return has_given_up() ? load_relaxed(&shared().gate) : own().gate;
    }

    // Calls work(job) for this block's jobs, each followed by a sync and then(), and leaves. True
    // in the last block to do so, which ends the call. With `passes_on_writes`, that one has
    // acquired what the others wrote.
    template <class Work, class Then>
    static __device__ bool run_jobs(unsigned count, bool passes_on_writes, Work work, Then then) {
        constexpr uint32_t has_left = 1U << 31;
        FARSHMEM_NO_UNROLL
        do {
            if (own().job < count) work(own().job);
            sync_or_exit();
            then();
            if (Block::rank() == Block::size() - 1) {
                if (own().job < count) own().job = next_job();
                if (own().job >= count)
                    own().job =
                        has_left | (gridDim.x == 1 || depart(&shared(), passes_on_writes, false));
            }
            sync_or_exit();
        } while (own().job < count);
        return own().job != has_left;
    }

    static __device__ void disband() {
        Block::sync();
        if (Block::rank() == 0) shared() = {};
    }

  private:
    struct Own {
        const char *call;
        farshmem_team *record;
        uint64_t returned;
        uint32_t mark, job, gate;
    };

    static __device__ Own &own() {
        __shared__ Own of_block;
        return of_block;
    }

    static __device__ farshmem_crew &shared() { return own().record->crew; }

    // The leader takes over the jobs that were returned. Its own bit says that it is too late now.
    static __device__ uint32_t next_job() {
        Own &self = own();
        const uint64_t returned =
            self.job == 0 ? raw::fetch_or(&shared().returned, uint64_t{1}) : self.returned;
        self.returned = returned & (returned - 1);
        if (returned) return __ffsll(returned) - 1;
        return count_ticket(self.call, self.record, self.mark, take_ticket(self.record, self.mark));
    }

    static __device__ uint32_t look_or_give_up() {
        if (const uint32_t opened = load_polled(&shared().gate))
            return acquire_after_polling(), opened;
        exit_if_aborting();
        const uint32_t job = own().job;
        if (job >= FARSHMEM_MAX_CREW) return 0; // a job so late shows that the call has begun
        return raw::fetch_or(&shared().returned, uint64_t{1} << job) & 1 ? 0 : kGaveUp;
    }
};

} // namespace farshmem
