// Small collectives of a flat team, in one hop and with no fence. Every member writes packets into
// every member's scratch, its own too. Each 8-byte word of a packet holds 4 bytes of data and a
// tag: the exchange's number, and half of the call's hash. A word that shows its tag has arrived.
//
// Exchanges use the two halves of the scratch in turn. Each member sends something to all in every
// exchange, and that acknowledges the one before: whoever has finished exchange n knows that all
// have left n - 1, whose half n + 1 overwrites.
#pragma once

#include "arithmetic.cuh"
#include "flat_sync.cuh"

namespace farshmem {

constexpr uint32_t kLastExchange = 0xffff; // the number has the low half of a tag

struct Tags {
    uint32_t even, odd; // for a packet's words, in turn

    __device__ Tags(uint32_t number, uint32_t hash)
        : even(number | hash << 16), odd(number | (hash & ~kLastExchange)) {}
    __device__ uint32_t number() const { return even & kLastExchange; }
};

struct Packet {
    uint4 first, second;

    // The bits in which any of its tags differs.
    __device__ uint32_t differences(Tags tags) const {
        return (first.y ^ tags.even) | (first.w ^ tags.odd) | (second.y ^ tags.even) |
               (second.w ^ tags.odd);
    }
    __device__ bool carries(Tags tags) const { return differences(tags) == 0; }
    // Whether it is of that exchange, even if of another call.
    __device__ bool belongs_to(Tags tags) const { return (differences(tags) & kLastExchange) == 0; }
    __device__ Unit unit() const { return {first.x, first.z, second.x, second.z}; }
};

// Where the packets of one exchange lie. A sender's first vectors are together, and then its
// second ones, so that a warp's stores are contiguous.
struct PacketArea {
    char *base;
    uint32_t row_bytes;
    Tags tags;

    __device__ uint4 *place(int sender, unsigned at) const {
        return reinterpret_cast<uint4 *>(base + (2 * sender * row_bytes + at));
    }
    __device__ FARSHMEM_DEBUG_INLINE void write(uint4 *to, Unit unit) const {
        store_relaxed(to, uint4{unit.x, tags.even, unit.y, tags.odd});
        store_relaxed(offset_by(to, row_bytes), uint4{unit.z, tags.even, unit.w, tags.odd});
    }
    __device__ Packet read(int sender, unsigned at) const {
        const uint4 *from = place(sender, at);
        return {load_relaxed(from), load_relaxed(offset_by(from, row_bytes))};
    }
};

// The half of `space` that the team's next exchange uses.
FARSHMEM_INLINE PacketArea next_area(const Team &team, char *space, uint32_t row_bytes) {
    const uint32_t number = (team.exchanges + 1) & kLastExchange;
    const uint32_t half_bytes = 2 * team.size * row_bytes;
    return {space + number % 2 * half_bytes, row_bytes, {number, team.hash}};
}

template <class Group> FARSHMEM_INLINE void clear_units(char *space, unsigned bytes) {
    FARSHMEM_NO_UNROLL
    for (unsigned i = Group::rank(); i < bytes / kUnitBytes; i += Group::size())
        reinterpret_cast<Unit *>(space)[i] = {};
}

// When the exchanges' numbers wrap, old packets are cleared, so that none looks like a new one.
template <class Group>
FARSHMEM_NOINLINE_64_REGS void clear_packets(const char *call, farshmem_team *record) {
    const Member me = {call, record, 0};
    sync_flat<Group>(me);
    clear_units<Group>(me.record->head.scratch, me.record->scratch_bytes);
    clear_units<Group>(me.record->inbox, me.record->inbox_bytes);
    if (Group::rank() == 0) store_relaxed(&me.record->lone_exchange, 0);
    sync_flat<Group>(me);
}

// Once all of the group have read the counter and their packets.
template <class Group>
FARSHMEM_INLINE void end_exchange(const char *call, farshmem_team *record, uint32_t number) {
    if (Group::rank() == 0) record->head.exchanges = number == kLastExchange ? 0 : number;
    if (FARSHMEM_UNLIKELY(number == kLastExchange)) clear_packets<Group>(call, record);
}

FARSHMEM_INLINE Missing missing_from_exchange(const farshmem_team *record, PacketArea area,
                                              int awaited) {
    return find_missing(record, awaited,
                        [&](int rank) { return area.read(rank, 0).carries(area.tags); });
}

FARSHMEM_NOINLINE_32_REGS void note_exchange(const char *call, const farshmem_team *record,
                                             PacketArea area, uint32_t since) {
    note_missing(call, record, since, missing_from_exchange(record, area, 0));
}

[[noreturn]] FARSHMEM_NOINLINE void fail_exchange(const char *call, const farshmem_team *record,
                                                  PacketArea area, int awaited) {
    const Missing missing = missing_from_exchange(record, area, awaited);
    fail_awaiting(call, record, missing.first, missing.ranks);
}

// Whether that member is a sync ahead of this one. The acquire pairs with its fence before that.
FARSHMEM_INLINE bool is_in_a_sync(const farshmem_team *record, int rank) {
    const uint32_t step = load_relaxed(arrivals_of(record) + record->head.rank);
    return int32_t(load_acquire(arrivals_of(record) + rank) - step) > 0;
}

// A member is in another call if its packet has another hash, or if it has come to a sync without
// sending one.
FARSHMEM_NOINLINE_32_REGS int find_mismatch_in_exchange(const farshmem_team *record,
                                                        PacketArea area) {
    FARSHMEM_NO_UNROLL
    for (int rank = 0; rank < record->head.size; rank++) {
        const bool is_ahead = is_in_a_sync(record, rank);
        const Packet packet = area.read(rank, 0);
        if (packet.belongs_to(area.tags) ? !packet.carries(area.tags) : is_ahead) return rank;
    }
    return kAllAgree;
}

// In a broadcast, all but the root send just the one packet that acknowledges.
template <Kind kind>
FARSHMEM_INLINE bool sends(const farshmem_collective &c, int sender, unsigned at) {
    return kind != FARSHMEM_BROADCAST || sender == c.root || at == 0;
}

template <Kind kind>
FARSHMEM_INLINE void send_packets(const Team &team, const farshmem_collective &c,
                                  const PacketArea &area, unsigned at) {
    const auto bytes = unsigned(c.bytes);
    uint4 *place = area.place(team.rank, at);
    if (kind != FARSHMEM_ALLTOALL && kind != FARSHMEM_REDUCE_SCATTER) {
        if (!sends<kind>(c, team.rank, at)) return;
        const bool has_data = kind != FARSHMEM_BROADCAST || team.rank == c.root;
        const Unit unit = has_data ? load_unit(c.source + at, bytes - at) : Unit{};
        FARSHMEM_NO_UNROLL
        for (int rank = 0; rank < team.size; rank++) area.write(at_member(team, place, rank), unit);
        return;
    }
    copy_in_batches<Thread, kMembersAtOnce>(
        team.size,
        [&](unsigned rank) { return load_unit(c.source + (rank * bytes + at), bytes - at); },
        [&](int rank, Unit unit) { area.write(at_member(team, place, rank), unit); });
}

// A wait that lasts until the packets have come, or the job ends.
struct FullWait {};

template <class Condition>
FARSHMEM_INLINE bool await_packets(FullWait, const Team &team, const PacketArea &area, int awaited,
                                   Condition have_come) {
    auto find_mismatch = [&] { return find_mismatch_in_exchange(team.record, area); };
    auto note = [&](uint32_t since) { note_exchange(team.call, team.record, area, since); };
    if (spin_until(have_come, note, [&] { return find_mismatch() != kAllAgree; })) return true;
    report_mismatch(team.call, team.record, find_mismatch());
    fail_exchange(team.call, team.record, area, awaited);
}

// Calls take(sender, unit) for each sender, in the order of ranks. Like those that follow, it is
// false if the wait has given up.
template <Kind kind, class Wait, class Take>
FARSHMEM_INLINE bool receive_packets(const Team &team, const farshmem_collective &c,
                                     const PacketArea &area, unsigned at, Wait wait, Take take) {
    FARSHMEM_NO_UNROLL
    for (int first = 0; first < team.size; first += kPacketsAtOnce) {
        Packet packets[kPacketsAtOnce];
        auto is_due = [&](int k) { return first + k < team.size && sends<kind>(c, first + k, at); };
        auto have_come = [&] {
            // Packets that are not expected are loaded too, from a valid address, so that all loads
            // are issued together.
            FARSHMEM_UNROLL
            for (int k = 0; k < kPacketsAtOnce; k++)
                packets[k] = area.read(min_of(first + k, team.size - 1), at);
            bool all = true;
            FARSHMEM_UNROLL
            for (int k = 0; k < kPacketsAtOnce; k++)
                all &= packets[k].carries(area.tags) || !is_due(k);
            return all;
        };
        if (!await_packets(wait, team, area, first, have_come)) return false;
        FARSHMEM_UNROLL
        for (int k = 0; k < kPacketsAtOnce; k++)
            if (first + k < team.size) take(first + k, packets[k].unit());
    }
    return true;
}

// A broadcast's result is the root's unit.
template <Kind kind, class Wait>
FARSHMEM_INLINE bool combine_packets(const Team &team, const farshmem_collective &c,
                                     const PacketArea &area, unsigned at, Wait wait, NoReducer,
                                     Unit &result) {
    return receive_packets<kind>(team, c, area, at, wait, [&](int sender, Unit unit) {
        if (sender == c.root) result = unit;
    });
}

// Every member combines the same values in the same order, and so gets the same bits.
template <Kind kind, class Wait, class Combiner>
FARSHMEM_INLINE bool combine_packets(const Team &team, const farshmem_collective &c,
                                     const PacketArea &area, unsigned at, Wait wait,
                                     Combiner reducer, Unit &result) {
    const int counted = kind == FARSHMEM_INCLUSIVE_SCAN ? team.rank + 1 : team.rank;
    Partial all = {};
    const bool have_come =
        receive_packets<kind>(team, c, area, at, wait, [&](int sender, Unit unit) {
            if (kind >= FARSHMEM_INCLUSIVE_SCAN && sender >= counted) return;
            const Partial term = widen(reducer.type(), unit);
            all = sender == 0 ? term : reducer(all, term);
        });
    result = reducer.finish(all, team.size);
    return have_come;
}

template <Kind kind, bool is_whole, class Wait, class Combiner>
FARSHMEM_INLINE bool deliver_packets(const Team &team, const farshmem_collective &c,
                                     const PacketArea &area, unsigned at, Wait wait,
                                     Combiner reducer) {
    const auto bytes = unsigned(c.bytes);
    if constexpr (kind == FARSHMEM_FCOLLECT || kind == FARSHMEM_ALLTOALL) {
        return receive_packets<kind>(team, c, area, at, wait, [&](int sender, Unit unit) {
            store_unit<is_whole>(c.dest + (sender * bytes + at), unit, bytes - at);
        });
    } else {
        Unit result = {};
        if (!combine_packets<kind>(team, c, area, at, wait, reducer, result)) return false;
        if (kind != FARSHMEM_BROADCAST || !c.skips_root || team.rank != c.root)
            store_unit<is_whole>(c.dest + at, result, bytes - at);
        return true;
    }
}

template <class Group, Kind kind, class Combiner>
FARSHMEM_INLINE void exchange_packets(const Team &team, const farshmem_collective &c,
                                      Combiner reducer) {
    const PacketArea area = next_area(team, team.scratch, team.packet_bytes);
    const unsigned first = Group::rank() * kUnitBytes, stride = Group::size() * kUnitBytes;

    FARSHMEM_NO_UNROLL
    for (unsigned at = first; at < unsigned(c.bytes); at += stride)
        send_packets<kind>(team, c, area, at);
    Group::sync(); // all have read the source, which `dest` may overlap
    FARSHMEM_NO_UNROLL
    for (unsigned at = first; at < unsigned(c.bytes); at += stride)
        deliver_packets<kind, false>(team, c, area, at, FullWait{}, reducer);
    Group::sync();
    end_exchange<Group>(team.call, team.record, area.tags.number());
}

} // namespace farshmem
