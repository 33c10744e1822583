// Fence and quiet. The ring is one queue for the whole GPU, so both also cover what other threads
// issued, if that is ordered before the call.
#pragma once

#include "peers.cuh"
#include "ring.cuh"

namespace farshmem {

// Whether nothing has been posted since the fence or quiet that left this mark.
FARSHMEM_INLINE bool ring_is_at(const uint64_t *mark) {
    return load_relaxed(&state.counters->ring_reserved) == load_acquire(mark);
}

FARSHMEM_OUTLINE void quiet_ring(const char *call) {
    if (ring_is_at(&state.counters->ring_quieted)) return;
    const uint64_t position = reserve_slot(call);
    ask(call, uint32_t(position), slot_code(FARSHMEM_SLOT_QUIET), -1);
    store_release(&state.counters->ring_quieted, position + 1); // pairs with ring_is_at
}

FARSHMEM_OUTLINE void fence_ring(const char *call) {
    if (state.fence_is_quiet) return quiet_ring(call);
    if (ring_is_at(&state.counters->ring_fenced)) return;
    const uint64_t position = reserve_slot(call);
    post(uint32_t(position), slot_code(FARSHMEM_SLOT_FENCE));
    store_relaxed(&state.counters->ring_fenced, position + 1);
}

FARSHMEM_INLINE void fence(const char *call) {
    fence_system(); // pairs with the acquire in the target's wait or test
    if (FARSHMEM_UNLIKELY(state.ring)) fence_ring(call);
}

FARSHMEM_INLINE void quiet(const char *call) {
    fence_sequential(); // as above; and a later get cannot pass an earlier put
    if (FARSHMEM_UNLIKELY(state.ring)) quiet_ring(call);
}

} // namespace farshmem
