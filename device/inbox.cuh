// The GPU's end of the inbox. The draining kernel applies most entries. But that kernel cannot
// start while the GPU is full or the driver is locked, so threads that wait apply entries too.
#pragma once

#include "copy.cuh"
#include "state.cuh"

namespace farshmem {

// The bits of counters->inbox_lock. The draining kernel sets WANTED to get ahead of waiting
// threads.
enum : uint32_t { INBOX_HELD = 1, INBOX_WANTED = 2 };

FARSHMEM_INLINE farshmem_entry *entry_at(uint64_t index) {
    return &state.inbox->entries[index % FARSHMEM_INBOX_ENTRIES];
}

FARSHMEM_INLINE farshmem_entry read_entry(uint64_t index) {
    const auto *halves = reinterpret_cast<const uint4 *>(entry_at(index));
    return bit_cast<farshmem_entry>(VectorPair{raw::load(halves), raw::load(halves + 1)});
}

FARSHMEM_INLINE bool is_staged(unsigned type) { return type >= FARSHMEM_ENTRY_WRITE; }

template <class G, int depth>
FARSHMEM_INLINE void apply_staged(unsigned type, uint64_t offset, uint64_t place, unsigned bytes) {
    void *heap = state.heap + offset, *staging = state.inbox->staging + place;
    const bool inward = type == FARSHMEM_ENTRY_WRITE;
    copy_words<G, FOREIGN, uint4, depth>(inward ? heap : staging, inward ? staging : heap, bytes);
}

FARSHMEM_INLINE void apply_inline(const farshmem_entry &entry, uint64_t index) {
    char *at = state.heap + entry.offset;
    if (entry.type != FARSHMEM_ENTRY_STORE) {
        uint64_t old = update_word(entry.op, entry.bytes, at, entry.data[0], entry.data[1]);
        if (entry.type == FARSHMEM_ENTRY_FETCH) store_relaxed(&entry_at(index)->data[0], old);
    } else if (entry.bytes == 16) {
        store_relaxed(reinterpret_cast<uint4 *>(at), bit_cast<uint4>(entry.data));
    } else {
        store_word(at, entry.bytes, entry.data[0]);
    }
}

// For the holder of the lock.
FARSHMEM_INLINE void announce_applied(uint64_t count) {
    fence_system(); // releases the entries' effects to the host's load of `applied`
    store_relaxed(&state.counters->inbox_applied, count);
    store_relaxed(&state.inbox->applied, count);
}

// Applies a few entries, if the host has invited that and nobody else is at it. Never waits.
FARSHMEM_OUTLINE void serve_inbox() {
    constexpr unsigned most = 32;
    uint32_t *lock = &state.counters->inbox_lock;
    if (load_relaxed(lock) != 0 || raw::compare_swap(lock, 0U, uint32_t{INBOX_HELD}) != 0) return;
    load_acquire(lock); // pairs with the last holder's fence before it unlocked

    uint64_t next = load_relaxed(&state.counters->inbox_applied);
    const auto waiting = int64_t(load_acquire(&state.inbox->invited) - next);
    if (waiting > 0) {
        uint32_t run = 0;
        const auto count = unsigned(lesser(waiting, most));
        FARSHMEM_NO_UNROLL
        for (unsigned i = 0; i < count; i++, next++) {
            const farshmem_entry entry = read_entry(next);
            if (i > 0 && entry.run != run) fence_system(); // pairs with the acquire in a wait
            run = entry.run;
            if (is_staged(entry.type))
                apply_staged<Thread, 2>(entry.type, entry.offset, entry.data[0], entry.bytes);
            else
                apply_inline(entry, next);
        }
        announce_applied(next);
        fence_system(); // releases both counts to the next holder
    }
    raw::fetch_and(lock, ~INBOX_HELD);
}

// For calls that a program may repeat in a loop of its own until another PE acts.
FARSHMEM_INLINE void poll() {
    if (FARSHMEM_UNLIKELY(state.inbox)) serve_inbox();
    let_others_run();
}

} // namespace farshmem
