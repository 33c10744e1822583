// The GPU's end of the ring: reserving slots, posting them, and waiting for answers.
// queues.h has the layout, and src/transport/ring.c the other end.
#pragma once

#include "spinner.cuh"

namespace farshmem {

FARSHMEM_INLINE uint32_t slot_code(farshmem_slot_type type, unsigned bytes = 0, unsigned op = 0) {
    return type | op << FARSHMEM_CODE_OP_SHIFT | bytes << FARSHMEM_CODE_BYTES_SHIFT;
}

FARSHMEM_INLINE farshmem_slot *slot_at(uint32_t ticket) {
    return &state.ring->slots[ticket % FARSHMEM_RING_SLOTS];
}

FARSHMEM_INLINE unsigned char *staging_at(uint64_t position) {
    return state.ring->staging + (position >> 32) % FARSHMEM_STAGING_UNITS * FARSHMEM_UNIT_BYTES;
}

// Whether everything before `position` may be written, given what the host has freed.
FARSHMEM_INLINE bool has_room(uint64_t position, uint64_t freed) {
    return int32_t(uint32_t(position) - uint32_t(freed)) <= FARSHMEM_RING_SLOTS &&
           int32_t(uint32_t(position >> 32) - uint32_t(freed >> 32)) <= FARSHMEM_STAGING_UNITS;
}

// Takes `slots` slots and `bytes` of staging space, waits until they are free, and returns where
// they start.
FARSHMEM_INLINE uint64_t reserve(const char *call, unsigned slots, unsigned bytes) {
    const uint64_t units = (bytes + FARSHMEM_UNIT_BYTES - 1) / FARSHMEM_UNIT_BYTES;
    const uint64_t amount = units << 32 | slots;
    const uint64_t start = raw::fetch_add(&state.counters->ring_reserved, amount);
    for (Spinner spinner;;) {
        const uint64_t freed = load_acquire(&state.counters->ring_freed);
        if (has_room(start + amount, freed)) return start;
        // Only the first in line asks the host, so the copy has one writer and PCIe stays clear.
        // The release hands on the host's own release of `freed`.
        if (has_room(start, freed))
            store_release(&state.counters->ring_freed, load_acquire(&state.ring->freed));
        else
            __nanosleep(500);
        if (spinner.pause()) fail(call, FARSHMEM_FAULT_NETWORK, uint64_t(-1));
    }
}

// One slot for each thread that is here together, with one atomic for them all.
FARSHMEM_OUTLINE uint64_t reserve_slot(const char *call) {
    const unsigned lanes = __activemask();
    const unsigned before = __popc(lanes & ((1U << Warp::rank()) - 1));
    const uint64_t start = before == 0 ? reserve(call, __popc(lanes), 0) : 0;
    __syncwarp(lanes); // hands on the first lane's acquire
    return __shfl_sync(lanes, start, __ffs(int(lanes)) - 1) + before;
}

FARSHMEM_OUTLINE uint64_t reserve_piece(const char *call, unsigned bytes) {
    return reserve(call, 1, bytes);
}

FARSHMEM_INLINE void post(uint32_t ticket, uint32_t code, int pe = 0, uint64_t offset = 0,
                          uint64_t operand = 0) {
    constexpr unsigned groups = FARSHMEM_RING_SLOTS / FARSHMEM_SLOTS_PER_GROUP;
    const uint32_t group = ticket / FARSHMEM_SLOTS_PER_GROUP;
    store_relaxed(&slot_at(ticket)->where, {ticket + 1, uint32_t(pe), offset});
    store_relaxed(&slot_at(ticket)->what, {ticket + 1, code, operand});
    store_relaxed(&state.ring->touched[group % groups], group);
}

// The acquire pairs with the host's release of the answer, and covers any data that came with it.
FARSHMEM_OUTLINE uint64_t await_answer(const char *call, uint32_t ticket, int pe) {
    for (Spinner spinner;;) {
        const farshmem_cell answer = load_acquire(&slot_at(ticket)->answer);
        if (answer.tag == FARSHMEM_TAG_ANSWER) return answer.large;
        if (spinner.pause()) fail(call, FARSHMEM_FAULT_NETWORK, int64_t{pe});
    }
}

// Lets the host reuse an answered slot and its staging space.
FARSHMEM_INLINE void retire(uint32_t ticket) {
    store_relaxed(&slot_at(ticket)->extra, {FARSHMEM_TAG_RETIRED, 0, 0});
}

// Posts a slot, and returns the host's answer to it.
FARSHMEM_INLINE uint64_t ask(const char *call, uint32_t ticket, uint32_t code, int pe,
                             uint64_t offset = 0, uint64_t operand = 0) {
    post(ticket, code | FARSHMEM_CODE_ANSWERED, pe, offset, operand);
    const uint64_t answer = await_answer(call, ticket, pe);
    retire(ticket);
    return answer;
}

} // namespace farshmem
