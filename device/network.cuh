// Puts and gets for a PE whose heap is not mapped. With GPUDirect RDMA a slot names the local heap
// and the NIC moves the bytes. Otherwise the callers copy them through the ring's staging space.
#pragma once

#include "peers.cuh"
#include "ring.cuh"

namespace farshmem {

// The longest transfer that a slot's code can describe.
constexpr unsigned RDMA_PIECE_BYTES = 1U << (31 - FARSHMEM_CODE_BYTES_SHIFT);

// Below this, a copy into the ring is quicker than waiting for the NIC to read the source.
constexpr size_t RDMA_LEAST_BYTES = 256;

struct Transfer {
    const char *call;
    uint64_t offset; // in the heap of `pe`
    char *local;
    size_t bytes;
    int pe;
    uint32_t flags; // FARSHMEM_CODE_MORE before a signal; FARSHMEM_CODE_ANSWERED if it blocks
};

FARSHMEM_INLINE bool suits_rdma(const Transfer &t) {
    return route_to(t.call, t.pe) & FARSHMEM_ROUTE_RDMA && t.bytes >= RDMA_LEAST_BYTES &&
           is_symmetric(t.local);
}

FARSHMEM_INLINE void post_rdma(const Transfer &t, farshmem_slot_type type) {
    fence_system(); // the NIC must come after the group's own accesses to the local buffer
    for (size_t done = 0; done < t.bytes; done += RDMA_PIECE_BYTES) {
        const uint32_t code = slot_code(type, lesser(t.bytes - done, RDMA_PIECE_BYTES));
        const uint64_t local = heap_offset(t.local + done);
        const auto ticket = uint32_t(reserve_slot(t.call));
        // Slots are answered in order, so the last answer stands for all.
        if (t.flags & FARSHMEM_CODE_ANSWERED && t.bytes - done <= RDMA_PIECE_BYTES)
            ask(t.call, ticket, code, t.pe, t.offset + done, local);
        else
            post(ticket, code, t.pe, t.offset + done, local);
    }
}

FARSHMEM_INLINE void post_value(const Transfer &t) {
    uint64_t value = 0;
    FARSHMEM_NO_UNROLL
    for (unsigned i = 0; i < t.bytes; i++) value |= uint64_t{uint8_t(t.local[i])} << 8 * i;
    const uint32_t code = slot_code(FARSHMEM_SLOT_VALUE, t.bytes) | (t.flags & FARSHMEM_CODE_MORE);
    post(uint32_t(reserve_slot(t.call)), code, t.pe, t.offset, value);
}

// Deals the transfer out in pieces, one for each part of the group in turn, and gives each its
// slot.
template <class G, class Move> FARSHMEM_INLINE void for_each_piece(const Transfer &t, Move move) {
    using Part = typename Parts<G>::Part;
    for (size_t done = size_t{Parts<G>::index()} * FARSHMEM_PIECE_BYTES; done < t.bytes;
         done += size_t{Parts<G>::count()} * FARSHMEM_PIECE_BYTES) {
        const auto bytes = unsigned(lesser(t.bytes - done, FARSHMEM_PIECE_BYTES));
        const uint64_t position = Part::rank() == 0 ? reserve_piece(t.call, bytes) : 0;
        Part::sync(); // hands on the first thread's acquire
        move(Part::from_first(position), done, bytes);
    }
}

// PCIe and the network set the pace here, so this is a copy that needs few registers.
template <class G, Source source>
FARSHMEM_OUTLINE void copy_staged(void *to, const void *from, unsigned bytes) {
    const unsigned body = misalignment(to, from, 0) == 0 ? bytes & ~15U : 0;
    copy_words<G, source, uint4, WORDS_IN_FLIGHT>(to, from, body);
    copy_narrow<G, source>(static_cast<char *>(to) + body, static_cast<const char *>(from) + body,
                           bytes - body);
}

template <class G> FARSHMEM_OUTLINE void put_network(Transfer t) {
    using Part = typename Parts<G>::Part;
    const bool by_rdma = suits_rdma(t);
    if (by_rdma || t.bytes <= sizeof(uint64_t)) {
        if (G::rank() != 0 || t.bytes == 0) return;
        return by_rdma ? post_rdma(t, FARSHMEM_SLOT_RDMA_PUT) : post_value(t);
    }
    for_each_piece<G>(t, [&](uint64_t position, size_t done, unsigned bytes) {
        copy_staged<Part, OWN>(staging_at(position), t.local + done, bytes);
        Part::sync();
        if (Part::rank() != 0) return;
        fence_system(); // releases the staged bytes to the host's load of the slot's tags
        post(uint32_t(position),
             slot_code(FARSHMEM_SLOT_PUT, bytes) | (t.flags & FARSHMEM_CODE_MORE), t.pe,
             t.offset + done);
    });
}

// A staged get always blocks, since only the callers can copy the bytes out.
template <class G> FARSHMEM_OUTLINE void get_network(Transfer t) {
    using Part = typename Parts<G>::Part;
    if (suits_rdma(t)) {
        if (G::rank() == 0) post_rdma(t, FARSHMEM_SLOT_RDMA_GET);
        return;
    }
    for_each_piece<G>(t, [&](uint64_t position, size_t done, unsigned bytes) {
        const auto ticket = uint32_t(position);
        if (Part::rank() == 0) {
            post(ticket, slot_code(FARSHMEM_SLOT_GET, bytes) | FARSHMEM_CODE_ANSWERED, t.pe,
                 t.offset + done);
            await_answer(t.call, ticket, t.pe);
        }
        Part::sync();
        copy_staged<Part, FOREIGN>(t.local + done, staging_at(position), bytes);
        Part::sync();
        if (Part::rank() != 0) return;
        fence_system(); // the loads are over before the host sees the slot retired
        retire(ticket);
    });
}

} // namespace farshmem
