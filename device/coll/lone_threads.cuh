// Packets double what a caller must load and store, and a lone thread has no others to share that
// with. So where every member calls from one, all but the shortest calls take the long method.
// Other callers take no part in this choice: their packets show that they are there.
#pragma once

#include "packets.cuh"

namespace farshmem {

constexpr unsigned kLonePacketBytes = 256;

// For a lone thread whose call fits in packets. All such threads get the same answer.
FARSHMEM_NOINLINE_64_REGS bool all_are_lone_threads(const char *call, farshmem_team *record) {
    const Team team = load_team(call, record);
    const PacketArea area = next_area(team, team.scratch, team.packet_bytes);
    store_relaxed(&record->lone_exchange, area.tags.number());
    FARSHMEM_NO_UNROLL
    for (int rank = 0; rank < team.size; rank++) {
        const uint32_t *theirs = at_member(team, &record->lone_exchange, rank);
        auto is_lone = [&] { return load_relaxed(theirs) == area.tags.number(); };
        auto is_known = [&] {
            return is_lone() || area.read(rank, 0).belongs_to(area.tags) ||
                   is_in_a_sync(record, rank);
        };
        auto note = [&](uint32_t since) { note_awaiting(call, record, since, {rank, 0}); };
        if (!spin_until(is_known, note)) fail_awaiting(call, record, rank, 0);
        if (!is_lone()) return false;
    }
    return true;
}

template <class Group>
FARSHMEM_INLINE bool goes_as_packets(const Team &team, unsigned kind, size_t bytes) {
    if (!farshmem_fits(team.packet_bytes, kind, bytes)) return false;
    return Group::coalescing_width > 1 || FARSHMEM_LIKELY(bytes <= kLonePacketBytes) ||
           !all_are_lone_threads(team.call, team.record);
}

} // namespace farshmem
