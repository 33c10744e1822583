// The kernel that drains the receive queue: one block of whole warps, which takes one entry a
// thread.
#define FARSHMEM_DRIVER_MODULE
#include "device/proxy/block_drain.cuh"

using namespace farshmem;

namespace {

// It stays a little after the last entry, since more tend to follow. But it never stays long, since
// a device synchronize waits for it.
constexpr uint64_t LINGER_NS = 60'000;
constexpr uint64_t MAX_RUN_NS = 1'000'000;

// Returns the count of applied entries. A holder never blocks, so the wait for the lock is short.
__device__ uint32_t take_lock() {
    raw::fetch_or(&counters()->receive_queue_lock, uint64_t{kReceiveQueueWanted});
    for (;; yield_thread()) {
        // Pairs with the last holder's fence.
        const uint64_t lock = load_acquire(&counters()->receive_queue_lock);
        if (!(lock & kReceiveQueueHeld)) return uint32_t(lock >> 32);
    }
}

__device__ void leave(uint32_t applied) {
    store_release(&counters()->receive_queue_lock, uint64_t{applied} << 32); // to the next holder
    store_relaxed(&receive_queue()->drains, load_relaxed(&receive_queue()->drains) + 1);
}

// How many entries to apply next; none when it is time to leave.
__device__ unsigned await_entries(uint32_t next, uint64_t start_ns) {
    const uint64_t idle_since = clock_ns();
    if (idle_since - start_ns > MAX_RUN_NS) return 0;
    for (;; yield_thread()) {
        const uint32_t waiting = load_acquire(&receive_queue()->published) - next;
        if (waiting || clock_ns() - idle_since > LINGER_NS) return min_of(waiting, Block::size());
    }
}

} // namespace

extern "C" __global__ void __launch_bounds__(512, 2) farshmem_drain_receive_queue() {
    __shared__ uint32_t first;
    __shared__ unsigned count;
    const bool leads = Block::rank() == 0;
    const uint64_t start_ns = clock_ns();
    uint32_t next = leads ? take_lock() : 0;
    for (;;) {
        if (leads) first = next, count = await_entries(next, start_ns);
        Block::sync();
        if (count == 0) break;
        next = first + count;
        apply_entries(first, count);
        if (Block::rank() == Block::size() - 1) announce_applied(next); // while the first polls
    }
    if (leads) leave(next);
}
