// The long calls of a flat team that programs make most: those of a fixed length, on aligned
// buffers, with every member on a stream. Every block reads the members' headers and so chooses the
// method for itself. If any member's call is otherwise, all go on to the opening of long_call.cuh.
#pragma once

#include "headers.cuh"
#include "long_call.cuh"
#include "planned_call.cuh"
#include "pooled.cuh"

namespace farshmem {

// Facts about a member, beside those of opening.cuh.
constexpr uint32_t kIsUnusual = kHasNotBorrowed << 1;

struct Header {
    uint64_t dest : 56, facts : 8, source : 56, blocks : 8;
};

FARSHMEM_INLINE Offsets offsets_in(const farshmem_plan &plan) {
    return {plan.signature.words[FARSHMEM_SIGNATURE_DEST],
            plan.signature.words[FARSHMEM_SIGNATURE_SOURCE]};
}

// What the headers of all members come to.
struct Agreement {
    enum : uint32_t { kDirect, kPooled, kUnusual } method;
    uint32_t pooled_jobs;
};

// What one thread of a warp has found in its share of the headers.
struct Findings {
    uint32_t facts = 0, fewest_blocks = FARSHMEM_MAX_CREW;

    __device__ void add(const Packet &packet, const farshmem_plan &plan) {
        const auto theirs = bit_cast<Header>(packet.unit());
        facts |= uint32_t(theirs.facts) | offsets_in(plan).compare({theirs.dest, theirs.source});
        fewest_blocks = min_of(fewest_blocks, uint32_t(theirs.blocks));
    }

    __device__ Agreement agree(int members) const {
        acquire_after_polling();
        if (FARSHMEM_LIKELY(!__any_sync(~0U, facts & (kBuffersDiffer | kIsUnusual))))
            return {Agreement::kDirect, 0};
        if (__any_sync(~0U, facts & (kLacksPool | kIsUnusual))) return {Agreement::kUnusual, 0};
        uint32_t jobs = min_of(fewest_blocks, most_pooled_jobs(members));
        for (unsigned apart = 1; apart < 32; apart *= 2)
            jobs = min_of(jobs, __shfl_sync(~0U, jobs, int(Warp::rank() ^ apart)));
        return {Agreement::kPooled, jobs};
    }
};

// This and the next three are for a warp. False if any of this thread's headers has yet to come.
FARSHMEM_INLINE bool read_headers(const Team &team, const farshmem_plan &plan, Findings &findings) {
    const PacketArea headers = headers_of(team);
    findings = {};
    FARSHMEM_NO_UNROLL
    for (int rank = int(Warp::rank()); rank < team.size; rank += 32) {
        const Packet header = read_header(headers, rank);
        if (!header.carries(headers.tags)) return false;
        findings.add(header, plan);
    }
    return true;
}

// The call is unusual also for a block that has given up, or found the gate open.
FARSHMEM_INLINE Agreement follow(const Team &team, const farshmem_plan &plan) {
    Findings findings;
    if (Crew::await([&] { return read_headers(team, plan, findings); }))
        return findings.agree(team.size);
    return {Agreement::kUnusual, 0};
}

// The fence passes on what the pool's last borrower did.
FARSHMEM_INLINE Agreement lead(const Team &team, const farshmem_plan &plan) {
    const Offsets own = offsets_in(plan);
    const bool has_pool =
        plan.must_stage && Warp::broadcast(Warp::rank() == 0 && try_lock(pool_buffer(team.record)));
    if (has_pool) fence_system(), Warp::sync();
    const uint32_t facts = (plan.must_stage ? kBuffersDiffer : 0) | (has_pool ? 0 : kLacksPool) |
                           (plan.is_unusual ? kIsUnusual : 0);
    send_header(team, bit_cast<Unit>(Header{own.dest, facts & 0xff, own.source, gridDim.x & 0xff}));

    Findings findings;
    FARSHMEM_NO_UNROLL
    for (int rank = int(Warp::rank()); rank < team.size; rank += 32) {
        Packet header;
        if (!await_header(team, rank, header)) findings.facts |= kIsUnusual;
        findings.add(header, plan);
    }
    const Agreement all = findings.agree(team.size);
    if (has_pool && all.method != Agreement::kPooled && Warp::rank() == 0)
        unlock(pool_buffer(team.record));
    return all;
}

// What a block's first warp tells the others.
struct Opening {
    Agreement all;
    uint32_t exchanges;
};

FARSHMEM_INLINE Opening open_usual_call(const char *call, unsigned kind,
                                        const farshmem_plan &plan) {
    const uint32_t exchanges = begin_planned_call(call, plan, [&] {
        if (Warp::rank() == 0) Crew::join(call, plan.record, plan.mark);
        return uint32_t(Warp::broadcast(Grid::rank() == 0 ? claim_team(plan) : 0));
    });
    publish_signature<Grid>(plan.record, plan.signature, kind == FARSHMEM_ALLTOALL_STRIDED);
    if (!plan.has_headers) return {{Agreement::kUnusual, 0}, exchanges};
    const Team team = planned_team(call, plan, exchanges);
    return {Crew::leads() ? lead(team, plan) : follow(team, plan), exchanges};
}

FARSHMEM_INLINE void end_usual_call(const Team &team, const Agreement &all) {
    if (all.method == Agreement::kDirect)
        await_jobs(team);
    else if (Block::rank() == 0)
        unlock(pool_buffer(team.record));
    end_planned_call(team);
    Crew::disband();
}

FARSHMEM_NOINLINE bool run_unusual_call(const char *call, const farshmem_collective &c,
                                        const farshmem_rows &rows, const farshmem_plan &plan,
                                        uint32_t exchanges) {
    const Team team = planned_team(call, plan, exchanges);
    Task task = make_task(team, c.kind, c);
    return run_by_crew(task, rows, [&] {
        Findings findings;
        read_headers(team, plan, findings);
        end_usual_call(team, findings.agree(team.size));
    });
}

FARSHMEM_INLINE bool run_pooled_jobs(const char *call, const farshmem_collective &c,
                                     const farshmem_plan &plan, const uint32_t &jobs) {
    auto work = [&](unsigned job) { PooledJob(call, c, plan).run(job, jobs); };
    return Crew::run_jobs(jobs, true, work, [] {});
}

// True in the block that has ended the call.
FARSHMEM_INLINE bool run_flat_call(const char *call, const farshmem_collective &c,
                                   const farshmem_rows &rows, const farshmem_plan &plan) {
    __shared__ Opening opening;
    check_heap(call, c);
    if (Warp::index() != 0) list_direct_puts(c, plan, int(Block::rank()) - 32);
    wait_for_earlier_kernels();
    if (Warp::index() == 0) {
        const Opening found = open_usual_call(call, c.kind, plan);
        if (Warp::rank() == 0) opening = found;
    }
    sync_or_exit();

    if (FARSHMEM_UNLIKELY(opening.all.method == Agreement::kUnusual))
        return run_unusual_call(call, c, rows, plan, opening.exchanges);
    // Each member's leader can do all its jobs, but only the last block clears old packets.
    if (opening.exchanges + 1 != kLastExchange) let_next_kernel_start();
    const bool is_last = opening.all.method == Agreement::kDirect
                             ? run_direct_jobs(c, plan)
                             : run_pooled_jobs(call, c, plan, opening.all.pooled_jobs);
    if (is_last) end_usual_call(planned_team(call, plan, opening.exchanges), opening.all);
    return is_last;
}

} // namespace farshmem
