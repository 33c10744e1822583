// The GPU's end of the receive queue. The draining kernel applies most entries. But that kernel
// cannot start while the GPU is full or the driver is locked, so threads that wait apply entries
// too.
#pragma once

#include "../p2p/copy.cuh"
#include "../p2p/spilled.cuh"

namespace farshmem {

// counters->receive_queue_lock holds these bits, and in its high half the count of applied entries.
// The draining kernel sets WANTED to get ahead of waiting threads.
enum : uint64_t { kReceiveQueueHeld = 1, kReceiveQueueWanted = 2 };

FARSHMEM_INLINE farshmem_entry *entry_at(uint32_t index) {
    return &receive_queue()->entries[index % FARSHMEM_RECEIVE_QUEUE_ENTRIES];
}

// An entry, fetched across PCIe in one go. `Cell` holds 64 bits, in a register or spilled.
template <class Cell> class Entry {
  public:
    __device__ inline FARSHMEM_DEBUG_INLINE void fetch(uint32_t index) {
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
    __device__ bool lies_below(uint64_t limit) const { return offset < limit; }

    // The ends of a staged entry's copy.
    __device__ uint4 *to() const { return type() == FARSHMEM_ENTRY_WRITE ? in_heap() : staged(); }
    __device__ uint4 *from() const { return type() == FARSHMEM_ENTRY_WRITE ? staged() : in_heap(); }

    // For the other entries.
    template <class Index> __device__ FARSHMEM_DEBUG_INLINE void apply(const Index &index) const {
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
        return reinterpret_cast<uint4 *>(reload(state.heap) + offset);
    }
    __device__ uint4 *staged() const {
        return reinterpret_cast<uint4 *>(receive_queue()->staging + first);
    }

    Cell offset, header, first, second;
};

// For the holder of the lock, which must fence again before it unlocks: the next holder's count may
// not reach the host first. (PCIe has no system-wide atomics that could add it instead.)
FARSHMEM_INLINE void announce_applied(uint32_t count) {
    fence_system(); // releases the entries' effects to the host's load of `applied`
    store_relaxed(&receive_queue()->applied, count);
}

// `depth` vectors cross PCIe at a time.
template <int depth> FARSHMEM_INLINE void copy_alone(uint4 *to, const uint4 *from, unsigned bytes) {
    FARSHMEM_NO_UNROLL
    for (; depth > 1 && bytes >= depth * 16; bytes -= depth * 16, to += depth, from += depth) {
        uint4 held[depth];
        FARSHMEM_UNROLL
        for (int k = 0; k < depth; k++) held[k] = raw::load(from + k);
        FARSHMEM_UNROLL
        for (int k = 0; k < depth; k++) raw::store(to + k, held[k]);
    }
    FARSHMEM_NO_UNROLL
    for (; bytes > 0; bytes -= 16) raw::store(to++, raw::load(from++));
}

// Returns whether it was quick.
template <class Group, int depth>
FARSHMEM_INLINE bool apply_while_waiting(const Spilled<uint32_t> &index) {
    Entry<Spilled<uint64_t>> entry;
    entry.fetch(index);
    if (entry.opens_run())
        Group::sync(), fence_system(); // releases earlier runs to a wait's acquire
    if (!entry.is_staged()) {
        if (Group::rank() == 0) entry.apply(index);
    } else if constexpr (Group::coalescing_width > 1) {
        copy_words<Group, kUncached, uint4, kWordsInFlight>(entry.to(), entry.from(),
                                                            entry.bytes());
    } else {
        copy_alone<depth>(entry.to(), entry.from(), entry.bytes());
        return entry.bytes() < FARSHMEM_ENTRY_BYTES / 8;
    }
    return true;
}

// Takes the lock if it is free and there are entries before the host's count `*end`. Returns the
// first entry in the high half and a number of entries in the low half; or 0, without the lock.
FARSHMEM_INLINE uint64_t claim_entries(const uint32_t *end = &receive_queue()->for_waiters,
                                       int max_entries = 32) {
    const uint64_t lock = load_relaxed(&counters()->receive_queue_lock);
    if (uint32_t(lock) != 0 ||
        raw::compare_swap(&counters()->receive_queue_lock, lock, lock | kReceiveQueueHeld) != lock)
        return 0;
    const auto waiting = int32_t(load_acquire(end) - uint32_t(lock >> 32));
    if (waiting <= 0)
        return raw::fetch_and(&counters()->receive_queue_lock, ~uint64_t{kReceiveQueueHeld}), 0;
    load_acquire(&counters()->receive_queue_lock); // pairs with the last holder's fence
    return lock | min_of(waiting, max_entries);
}

// For one thread, once the entries from `first` to `end` have been applied.
FARSHMEM_INLINE void release_entries(const Spilled<uint32_t> &first, const Spilled<uint32_t> &end) {
    announce_applied(end);
    fence_system(); // releases the entries' effects and the count to the next holder
    raw::fetch_add(&counters()->receive_queue_lock,
                   (uint64_t{end - first} << 32) - kReceiveQueueHeld);
}

// A thread or a warp applies entries for a short while, if it can claim some. Never waits.
template <class Group, int depth> FARSHMEM_INLINE void drain_receive_queue_here() {
    const uint64_t claim = Group::broadcast(Group::rank() == 0 ? claim_entries() : 0);
    if (claim == 0) return;
    const Spilled<uint32_t> first = uint32_t(claim >> 32), end = first + uint32_t(claim);
    Spilled<uint32_t> next = uint32_t(claim >> 32);
    Group::sync(); // hands on the first thread's acquires
    FARSHMEM_NO_UNROLL
    for (bool was_quick = true; was_quick && next != end; next = next + 1)
        was_quick = apply_while_waiting<Group, depth>(next);
    Group::sync();
    if (Group::rank() == 0) release_entries(first, next);
}

FARSHMEM_NOINLINE_32_REGS void drain_receive_queue() { drain_receive_queue_here<Thread, 2>(); }

// Not a generic lambda, which NVRTC takes for a host function.
template <class Type> FARSHMEM_INLINE Type from_lane(Type value, int lane) {
    return Type(__shfl_sync(Warp::lanes(), uint64_t(value), lane));
}

// drain_receive_queue_here for a warp that has nothing else to do. Its lanes fetch an entry each,
// in one trip across PCIe. The library's own kernels have the registers to copy an entry in one
// more.
FARSHMEM_INLINE void drain_receive_queue_by_warp() {
#ifdef FARSHMEM_OWN_KERNELS
    constexpr int depth = kVectorsInFlight;
#else
    constexpr int depth = 3; // with more, a barrier would not fit a block of 1024 threads
#endif
    const uint64_t claim = Warp::broadcast(Warp::rank() == 0 ? claim_entries() : 0);
    if (claim == 0) return;
    const Spilled<uint32_t> first = uint32_t(claim >> 32);
    const Spilled<uint32_t> end = first + min_of(uint32_t(claim), Warp::size());
    Warp::sync(); // hands on the first thread's acquires
    Entry<Spilled<uint64_t>> entry;
    entry.fetch(first + min_of(Warp::rank(), end - first - 1));
    FARSHMEM_NO_UNROLL
    for (Spilled<int> lane = 0; first + lane != end; lane = lane + 1) {
        if (from_lane(entry.opens_run(), lane))
            Warp::sync(), fence_system(); // as in apply_while_waiting
        if (from_lane(entry.is_staged(), lane))
            copy_words<Warp, kUncached, uint4, depth>(from_lane(entry.to(), lane),
                                                      from_lane(entry.from(), lane),
                                                      from_lane(entry.bytes(), lane));
        else if (int(Warp::rank()) == lane)
            entry.apply(first + lane);
    }
    Warp::sync();
    if (Warp::rank() == 0) release_entries(first, end);
}

// For calls that a program may repeat in a loop of its own until another PE acts.
FARSHMEM_INLINE void poll() {
    if (FARSHMEM_UNLIKELY(state.receive_queue)) drain_receive_queue();
    yield_thread();
}

} // namespace farshmem
