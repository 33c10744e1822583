// A middling or long call of a flat team begins with a header: one packet to every member, through
// the team's scratch as a short call would send it. It acknowledges the exchange before, and shows
// that its sender is in this call. It needs no fence, since the kernels before this one have ended.
//
// A member that calls from a kernel of its own sends none, but opens a long call with a sync. Then
// the others do too.
#pragma once

#include "device/coll/packets.cuh"

namespace farshmem {

FARSHMEM_INLINE PacketArea headers_of(const Team &team) {
    return next_area(team, team.scratch, team.packet_bytes);
}

// With acquire_after_polling, it acquires what its sender's earlier kernels did.
FARSHMEM_INLINE Packet read_header(const PacketArea &headers, int rank) {
    const uint4 *from = headers.place(rank, 0);
    return {load_polled(from), load_polled(offset_by(from, headers.row_bytes))};
}

// By a warp.
FARSHMEM_INLINE void send_header(const Team &team, Unit header) {
    const PacketArea headers = headers_of(team);
    FARSHMEM_NO_UNROLL
    for (int rank = int(Warp::rank()); rank < team.size; rank += 32)
        headers.write(at_member(team, headers.place(team.rank, 0), rank), header);
}

// Whether that member's packet has come, of this call or another, or it has come to a sync instead.
FARSHMEM_INLINE bool has_begun(const Team &team, int rank, Packet &header) {
    const PacketArea headers = headers_of(team);
    const uint32_t *arrivals = arrivals_of(team.record);
    const uint32_t step = load_relaxed(arrivals + team.rank),
                   arrival = load_relaxed(arrivals + rank);
    header = read_header(headers, rank);
    if (header.belongs_to(headers.tags)) return true;
    if (int32_t(arrival - step) <= 0) return false;
    load_acquire(arrivals + rank); // pairs with that member's fence, after any header of its
    header = read_header(headers, rank);
    return true;
}

// Waits however long it takes. False if that member has come to a sync instead.
FARSHMEM_INLINE bool await_header(const Team &team, int rank, Packet &header) {
    const PacketArea headers = headers_of(team);
    auto note = [&](uint32_t since) { note_exchange(team.call, team.record, headers, since); };
    if (!spin_until([&] { return has_begun(team, rank, header); }, note))
        fail_exchange(team.call, team.record, headers, rank);
    const uint32_t differences = header.differences(headers.tags);
    if (differences && (differences & kLastExchange) == 0)
        report_mismatch(team.call, team.record, rank);
    return differences == 0;
}

} // namespace farshmem
