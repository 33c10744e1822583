// The GPU's end of the inbox. The draining kernel applies most entries. But that kernel cannot
// start while the GPU is full or the driver is locked, so threads that wait apply entries too.
#pragma once

#include "parked.cuh"

namespace farshmem {

// The bits of counters->inbox_lock. The draining kernel sets WANTED to get ahead of waiting
// threads.
enum : uint32_t { INBOX_HELD = 1, INBOX_WANTED = 2 };

FARSHMEM_INLINE farshmem_entry *entry_at(uint32_t index) {
    return &inbox()->entries[index % FARSHMEM_INBOX_ENTRIES];
}

// An entry, fetched across PCIe in one go. `Cell` holds 64 bits, in a register or parked.
template <class Cell> class Entry {
  public:
    __device__ void fetch(uint32_t index) {
        const auto *halves = reinterpret_cast<const uint4 *>(entry_at(index));
        const uint4 low = raw::load(halves), high = raw::load(halves + 1);
        offset = joined(low.x, low.y), header = joined(low.z, low.w);
        first = joined(high.x, high.y), second = joined(high.z, high.w);
    }

    __device__ uint32_t run() const { return uint32_t(header); }
    __device__ unsigned bytes() const { return uint16_t(header >> 32); }
    __device__ unsigned type() const { return uint8_t(header >> 48) & ~FARSHMEM_ENTRY_OPENS_RUN; }
    __device__ bool opens_run() const { return header >> 48 & FARSHMEM_ENTRY_OPENS_RUN; }
    __device__ bool is_staged() const { return type() >= FARSHMEM_ENTRY_WRITE; }

    // The ends of a staged entry's copy.
    __device__ uint4 *to() const { return type() == FARSHMEM_ENTRY_WRITE ? in_heap() : staged(); }
    __device__ uint4 *from() const { return type() == FARSHMEM_ENTRY_WRITE ? staged() : in_heap(); }

    // For the other entries.
    template <class Index> __device__ void apply(const Index &index) const {
        if (type() != FARSHMEM_ENTRY_STORE) {
            const uint64_t old = update_word(header >> 56, bytes(), in_heap(), first, second);
            if (type() == FARSHMEM_ENTRY_FETCH) store_relaxed(&entry_at(index)->data[0], old);
        } else if (bytes() == 16) {
            const uint64_t both[2] = {first, second};
            raw::store(in_heap(), bit_cast<uint4>(both));
        } else {
            store_word(in_heap(), bytes(), first);
        }
    }

  private:
    static __device__ uint64_t joined(uint32_t low, uint32_t high) {
        return uint64_t{high} << 32 | low;
    }
    __device__ uint4 *in_heap() const {
        return reinterpret_cast<uint4 *>(afresh(state.heap) + offset);
    }
    __device__ uint4 *staged() const { return reinterpret_cast<uint4 *>(inbox()->staging + first); }

    Cell offset, header, first, second;
};

// For the holder of the lock.
FARSHMEM_INLINE void announce_applied(uint32_t count) {
    fence_system(); // releases the entries' effects to the host's load of `applied`
    store_relaxed(&counters()->inbox_applied, count);
    store_relaxed(&inbox()->applied, count);
}

FARSHMEM_INLINE void apply_alone(const Parked<uint32_t> &index) {
    Entry<Parked<uint64_t>> entry;
    entry.fetch(index);
    if (entry.opens_run()) fence_system(); // releases earlier runs to the acquire in a wait
    if (!entry.is_staged()) return entry.apply(index);
    uint4 *to = entry.to();
    const uint4 *from = entry.from();
    FARSHMEM_NO_UNROLL
    for (unsigned left = entry.bytes(); left > 0; left -= 16) raw::store(to++, raw::load(from++));
}

// Applies a few entries, if the host has invited that and nobody else is at it. Never waits.
FARSHMEM_INLINE void serve_inbox_here() {
    constexpr int most = 32;
    uint32_t *lock = &counters()->inbox_lock;
    if (load_relaxed(lock) != 0 || raw::compare_swap(lock, 0U, uint32_t{INBOX_HELD}) != 0) return;
    load_acquire(lock); // pairs with the last holder's fence before it unlocked

    const uint32_t first = load_relaxed(&counters()->inbox_applied);
    const auto waiting = int32_t(load_acquire(&inbox()->invited) - first);
    if (waiting > 0) {
        const Parked<uint32_t> end = first + lesser(waiting, most);
        FARSHMEM_NO_UNROLL
        for (Parked<uint32_t> next = first; next != end; next = next + 1) apply_alone(next);
        announce_applied(end);
        fence_system(); // releases both counts to the next holder
    }
    raw::fetch_and(&counters()->inbox_lock, ~INBOX_HELD);
}

FARSHMEM_OUTLINE void serve_inbox() { serve_inbox_here(); }

// For calls that a program may repeat in a loop of its own until another PE acts.
FARSHMEM_INLINE void poll() {
    if (FARSHMEM_UNLIKELY(state.inbox)) serve_inbox();
    let_others_run();
}

} // namespace farshmem
