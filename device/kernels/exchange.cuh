// Short and middling calls of a flat team, as packets. Each block has a stretch of every member's
// part, and a thread handles a unit of it from start to end, so calls may be in place.
//
// The GPU may have room for only some blocks, and they may be keeping out the kernel that they wait
// for. So a block sends all it has, but then waits only for a while. If any has left early, the
// last one waits however long it takes, and receives for all.
//
// A block's first warp moves no data. In the last block to start, it sends the header and awaits
// the others'. So an exchange's header shows that all of its sender's blocks have found room.
#pragma once

#include "any_collective.cuh"
#include "collective_kernel.cuh"
#include "crew.cuh"
#include "headers.cuh"
#include "planned_call.cuh"

namespace farshmem {

template <class Condition> FARSHMEM_INLINE bool spin_for_a_while(Condition is_done) {
    uint64_t start = 0;
    auto has_run_out = [&] {
        if (!start) start = clock_ns();
        return clock_ns() - start > kPatienceNs;
    };
    return spin_until(
        is_done, [](uint32_t) {}, has_run_out);
}

// A wait that ends when patience does, or when the crew's gate opens.
struct ShortWait {};

template <class Condition>
FARSHMEM_INLINE bool await_packets(ShortWait, const Team &team, const PacketArea &, int,
                                   Condition have_come) {
    constexpr unsigned spins_per_look = 64;
    unsigned spins = 0;
    bool is_met;
    spin_for_a_while([&] {
        return (is_met = have_come()) ||
               (++spins % spins_per_look == 0 && load_relaxed(&team.record->crew.gate));
    });
    return is_met;
}

// In two hops, a reduction or broadcast gives each member a part, and that hands the result to all.
// With `is_whole`, all units are aligned and of full length.
template <Kind kind, int hops, bool is_whole, class Combiner> struct Exchange {
    static constexpr bool kIsScattered =
        hops == 2 || kind == FARSHMEM_ALLTOALL || kind == FARSHMEM_REDUCE_SCATTER;

    // What goes to some consecutive members.
    struct Batch {
        Unit units[kIsScattered ? kMembersAtOnce : 1];
    };

    const farshmem_collective &c;
    const farshmem_plan &plan;
    Combiner reducer;

    __device__ unsigned part() const { return unsigned(plan.part_bytes); }

    __device__ PacketArea area(const Team &team, int hop) const {
        const PacketArea both = next_area(team, plan.space, plan.row_bytes * hops);
        return {both.base + hop * 2 * team.size * plan.row_bytes, plan.row_bytes, both.tags};
    }

    __device__ Batch load(int first, unsigned at) const {
        Batch batch = {};
        if (kind == FARSHMEM_BROADCAST && plan.team.rank != c.root) return batch;
        FARSHMEM_UNROLL
        for (int k = 0; k < (kIsScattered ? kMembersAtOnce : 1); k++)
            if (const unsigned from = kIsScattered ? (first + k) * part() + at : at;
                from < plan.source_bytes)
                batch.units[k] = load_unit<is_whole>(c.source + from,
                                                     min_of(plan.source_bytes - from, part() - at));
        return batch;
    }

    // `batch` is the first, which has been on its way since the kernel began.
    __device__ void send(const Team &team, Batch batch, unsigned at) const {
        if (!sends<kind>(c, team.rank, at)) return;
        const PacketArea to = area(team, 0);
        uint4 *place = at_member(team, to.place(team.rank, at), 0);
        FARSHMEM_NO_UNROLL
        for (int first = 0;;) {
            FARSHMEM_UNROLL
            for (int k = 0; k < kMembersAtOnce; k++, place = offset_by(place, team.pitch))
                if (first + k < team.size) to.write(place, batch.units[kIsScattered ? k : 0]);
            if ((first += kMembersAtOnce) >= team.size) return;
            if (kIsScattered) batch = load(first, at);
        }
    }

    template <class Wait> __device__ bool hand_on(const Team &team, unsigned at, Wait wait) const {
        Unit own = {};
        if (!combine_packets<kind>(team, c, area(team, 0), at, wait, reducer, own)) return false;
        const PacketArea to = area(team, 1);
        uint4 *place = at_member(team, to.place(team.rank, at), 0);
        FARSHMEM_NO_UNROLL
        for (int rank = 0; rank < team.size; rank++, place = offset_by(place, team.pitch))
            to.write(place, own);
        return true;
    }

    template <class Wait> __device__ bool deliver(const Team &team, unsigned at, Wait wait) const {
        if constexpr (hops == 1) {
            // The source must stay whole if a member turns out to be in a long call. These kinds
            // store a batch of packets before they await the next.
            if ((kind == FARSHMEM_FCOLLECT || kind == FARSHMEM_ALLTOALL) &&
                team.size > kPacketsAtOnce && c.dest == c.source &&
                !receive_packets<kind>(team, c, area(team, 0), at, wait, [](int, Unit) {}))
                return false;
            return deliver_packets<kind, is_whole>(team, c, area(team, 0), at, wait, reducer);
        } else {
            const bool skips = kind == FARSHMEM_BROADCAST && c.skips_root && team.rank == c.root;
            return receive_packets<FARSHMEM_FCOLLECT>(
                team, c, area(team, 1), at, wait, [&](int sender, Unit unit) {
                    const unsigned to = sender * part() + at, bytes = unsigned(c.bytes);
                    if (to < bytes && !skips) store_unit<is_whole>(c.dest + to, unit, bytes - to);
                });
        }
    }

    // For the last block. Nothing is handed on twice, since it could land after the call.
    __device__ void receive_all(const Team &team) const {
        const unsigned first = Block::rank() * kUnitBytes, stride = Block::size() * kUnitBytes;
        if constexpr (hops == 2) {
            FARSHMEM_NO_UNROLL
            for (unsigned at = first; at < part(); at += stride)
                if (const PacketArea sent = area(team, 1);
                    !sent.read(team.rank, at).carries(sent.tags))
                    hand_on(team, at, FullWait{});
        }
        FARSHMEM_NO_UNROLL
        for (unsigned at = first; at < part(); at += stride) deliver(team, at, FullWait{});
    }
};

// For the first warp of the last block to start. False if the blocks are to leave early.
FARSHMEM_INLINE bool watch_members(const Team &team) {
    send_header(team, {});
    bool have_begun = true;
    FARSHMEM_NO_UNROLL
    for (int rank = int(Warp::rank()); have_begun && rank < team.size; rank += 32) {
        Packet header;
        have_begun = spin_for_a_while([&] { return has_begun(team, rank, header); }) &&
                     header.carries(headers_of(team).tags);
    }
    if (!have_begun) store_relaxed(&team.record->crew.gate, 1);
    return __all_sync(Warp::lanes(), have_begun);
}

// For the first warps of the others, which must not wait for a block that they are keeping out.
FARSHMEM_INLINE bool glance_at_members(const Team &team) {
    constexpr unsigned max_spins = 64;
    const PacketArea headers = headers_of(team);
    int rank = int(Warp::rank());
    FARSHMEM_NO_UNROLL
    for (unsigned spins = 0; rank < team.size && spins < max_spins; spins++)
        if (headers.read(rank, 0).carries(headers.tags)) rank += 32;
    return __all_sync(Warp::lanes(), rank >= team.size);
}

// A block's work. False in a thread that has given up.
template <Kind kind, int hops, bool is_whole, class Combiner>
FARSHMEM_INLINE bool exchange_stretch(const Exchange<kind, hops, is_whole, Combiner> &exchange,
                                      const char *call, uint32_t &exchanges) {
    const farshmem_plan &plan = exchange.plan;
    const bool watches = Warp::index() == 0;
    const unsigned begin = blockIdx.x * unsigned(plan.job_bytes);
    const unsigned end = watches ? 0 : min_of(begin + unsigned(plan.job_bytes), exchange.part());
    const unsigned first = begin + (Block::rank() - 32) * kUnitBytes;
    const unsigned stride = (Block::size() - 32) * kUnitBytes;

    wait_for_earlier_kernels();
    decltype(exchange.load(0, 0)) batch = {};
    if (first < end) batch = exchange.load(0, first);
    unsigned started = 1;
    exchanges = begin_planned_call(call, plan, [&] {
        if (gridDim.x > 1 && Block::rank() == 0)
            started =
                count_ticket(call, plan.record, plan.mark, take_ticket(plan.record, plan.mark));
        return Grid::rank() == 32 ? claim_team(plan) : 0; // neither waits for the other
    });
    sync_or_exit();

    const Team team = planned_team(call, plan, exchanges);
    if (watches) {
        publish_signature<Grid>(plan.record, plan.signature, false);
        if (!plan.has_headers) return true;
        const bool is_last = Warp::broadcast(started) == gridDim.x;
        if (!(is_last ? watch_members(team) : glance_at_members(team))) return !is_last;
        // Beside a single block, the next kernel's launch would cost more than it saves.
        if (gridDim.x > 1) let_next_kernel_start();
        return true;
    }
    FARSHMEM_NO_UNROLL
    for (unsigned at = first; at < end;) {
        exchange.send(team, batch, at);
        if (FARSHMEM_UNLIKELY((at += stride) < end)) batch = exchange.load(0, at);
    }
    if constexpr (hops == 2) {
        FARSHMEM_NO_UNROLL
        for (unsigned at = first; at < end; at += stride)
            if (!exchange.hand_on(team, at, ShortWait{})) return false;
    }
    FARSHMEM_NO_UNROLL
    for (unsigned at = first; at < end; at += stride)
        if (!exchange.deliver(team, at, ShortWait{})) return false;
    return true;
}

// Calls run(exchange).
template <bool is_whole, Kind kind, class Combiner, class Run>
FARSHMEM_INLINE void with_hops(const farshmem_collective &c, const farshmem_plan &plan,
                               Combiner reducer, Run run) {
    if constexpr (kind == FARSHMEM_REDUCE || kind == FARSHMEM_BROADCAST)
        if (plan.hops == 2) return run(Exchange<kind, 2, is_whole, Combiner>{c, plan, reducer});
    run(Exchange<kind, 1, is_whole, Combiner>{c, plan, reducer});
}

// For the last block, if any has left early.
template <Kind kind, bool is_whole, class Combiner>
FARSHMEM_NOINLINE void finish_for_all(const farshmem_collective &c, const char *call,
                                      const farshmem_plan &plan, uint32_t exchanges,
                                      Combiner reducer) {
    const Team team = planned_team(call, plan, exchanges);
    Packet header;
    const bool has_come =
        int(Block::rank()) >= team.size || await_header(team, int(Block::rank()), header);
    sync_or_exit();
    if (__syncthreads_and(has_come)) {
        with_hops<is_whole, kind>(c, plan, reducer,
                                  [&](const auto &exchange) { exchange.receive_all(team); });
        sync_or_exit();
        return end_planned_call(team);
    }
    // A member on a stream that has met one in a kernel must do as that one does.
    Task task = make_task(team, kind, c);
    open_call<Block, kind>(task);
    if constexpr (kind < FARSHMEM_INCLUSIVE_SCAN) run_flat<Block, kind>(task, reducer);
    close_call<Block>(task);
    sync_or_exit();
}

// A whole kernel.
template <Kind kind, bool is_whole, class Combiner>
FARSHMEM_INLINE void run_exchange(const farshmem_collective &c, const farshmem_call_name &name,
                                  const farshmem_plan &plan, Combiner reducer) {
    assume_one_dimension();
    check_heap(name.text, c);
    uint32_t exchanges = 0;
    bool has_finished = false;
    with_hops<is_whole, kind>(c, plan, reducer, [&](const auto &exchange) {
        has_finished = exchange_stretch(exchange, name.text, exchanges);
    });
    has_finished = __syncthreads_count(has_finished) == int(Block::size());
    if (FARSHMEM_UNLIKELY(!has_finished)) sync_or_exit();

    farshmem_crew *crew = &plan.record->crew;
    if (gridDim.x > 1) {
        __shared__ Departure departure;
        if (Block::rank() == 0)
            departure = depart(crew, c.sequence || !has_finished, !has_finished);
        Block::sync();
        if (departure == kNotLast) return;
        has_finished = departure == kLast;
    }
    if (Block::rank() == 0) *crew = {};
    if (FARSHMEM_LIKELY(has_finished))
        end_planned_call(planned_team(name.text, plan, exchanges));
    else
        finish_for_all<kind, is_whole>(c, name.text, plan, exchanges, reducer);
    release_team<Block>(plan.record);
    mark_finished(c, name);
}

} // namespace farshmem
