// Packets double what a caller must load and store, and a lone thread has no others to share that
// with. So where every member calls from one, all but the shortest calls take the long method.
// Other callers take no part in this choice: their packets show that they are there.
#pragma once

#include "packets.cuh"

namespace farshmem {

constexpr unsigned kLonePacketBytes = 256;

// For a lone thread whose call fits in packets. All such threads get the same answer.
FARSHMEM_NOINLINE_64_REGS bool all_are_lone_threads(const char *name, farshmem_team *given,
                                                    uint32_t exchanges_so_far) {
    const Spilled<const char *> call = name;
    const Spilled<farshmem_team *> spilled = given;
    const Spilled<uint32_t> exchanges = exchanges_so_far;
    auto team = [&]() FARSHMEM_DEBUG_INLINE {
        farshmem_team *record = spilled;
        Team now = {record->head, call, record, 0};
        now.exchanges = exchanges;
        return now;
    };
    store_relaxed(&given->lone_exchange, exchanges + 1);
    FARSHMEM_NO_UNROLL
    for (Spilled<int> rank = 0; rank < team().size; rank = rank + 1) {
        auto is_lone = [&]() FARSHMEM_DEBUG_INLINE {
            const Team now = team();
            return load_relaxed(at_member(now, &now.record->lone_exchange, rank)) == exchanges + 1;
        };
        if (is_lone()) continue;
        auto is_known = [&] {
            const Team now = team();
            const PacketArea area = next_area(now, now.scratch, now.packet_bytes);
            return is_lone() || area.read(rank, 0).belongs_to(area.tags) ||
                   is_in_a_sync(now.record, rank);
        };
        auto note = [&](uint32_t since) { note_awaiting(call, spilled, since, {rank, 0}); };
        if (!spin_until(is_known, note)) fail_awaiting(call, spilled, rank, 0);
        if (!is_lone()) return false;
    }
    return true;
}

template <class Group>
FARSHMEM_INLINE bool goes_as_packets(const Team &team, unsigned kind, size_t bytes) {
    if (!farshmem_fits(team.packet_bytes, kind, bytes)) return false;
    return Group::coalescing_width > 1 || FARSHMEM_LIKELY(bytes <= kLonePacketBytes) ||
           !all_are_lone_threads(team.call, team.record, team.exchanges);
}

} // namespace farshmem
