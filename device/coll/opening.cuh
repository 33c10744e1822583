// How a long call begins: with a sync in which the members pool what each knows alone, and so all
// choose the same method. A team's own scratch is small, so that there can be many teams; here they
// also borrow a larger buffer, the same one on every member, or none.
#pragma once

#include "sync.cuh"

namespace farshmem {

// What holds for a member; and in a verdict, for at least one.
enum : uint32_t {
    kBuffersDiffer = 1,    // off the heap, or not at the same offsets as another member's
    kNeedsSameBuffers = 2, // a program's kernel or the copy engines, which cannot stage
    kIsDisplaced = 4,      // in place, and its block is not where that member's belongs
    kLacksPool = 8,
    kLacksSpare = 16,
    kHasNotBorrowed = 32
};
constexpr uint32_t kBorrowsNothing = kLacksPool | kLacksSpare | kHasNotBorrowed;

FARSHMEM_INLINE uint32_t displacement(const Task &task, unsigned kind) {
    const bool has_own_block =
        kind == FARSHMEM_COLLECT || kind == FARSHMEM_FCOLLECT || kind == FARSHMEM_REDUCE_SCATTER;
    return has_own_block && task.dest == task.source && task.rank() != 0 ? kIsDisplaced : 0;
}

FARSHMEM_INLINE unsigned slot_of(const farshmem_team *record) {
    return unsigned(record - state.teams->records);
}

FARSHMEM_INLINE unsigned pool_index(const farshmem_team *record) {
    return slot_of(record) % FARSHMEM_POOL_BUFFERS;
}

FARSHMEM_INLINE Scratch pool_buffer(const farshmem_team *record) {
    const unsigned index = pool_index(record);
    return {state.teams->pool[index], FARSHMEM_POOL_BYTES, &state.teams->pool_locks[index]};
}

FARSHMEM_INLINE Scratch spare_buffer(const Task &task) {
    const unsigned index = slot_of(task.record) % FARSHMEM_SPARE_BUFFERS;
    return {state.teams->spares[index], FARSHMEM_SPARE_BYTES, &state.teams->spare_locks[index]};
}

FARSHMEM_INLINE bool try_lock(const Scratch &scratch) {
    return raw::compare_swap(scratch.lock, 0U, 1U) == 0;
}

// Pairs with the fence that the next borrower makes before it writes there or tells others.
FARSHMEM_INLINE void unlock(const Scratch &scratch) { store_release_on_gpu(scratch.lock, 0); }

// For the group's first thread. It never waits, and says what it could not get.
FARSHMEM_INLINE uint32_t try_to_borrow(const Task &task) {
    const bool has_spare = task.record->may_borrow_spare && try_lock(spare_buffer(task));
    return (try_lock(pool_buffer(task.record)) ? 0 : kLacksPool) | (has_spare ? 0 : kLacksSpare);
}

// Replaces the task's scratch by the largest that all members have got.
FARSHMEM_INLINE void take_loan(Task &task, uint32_t verdict) {
    if (!(verdict & kLacksSpare)) task.scratch = spare_buffer(task);
    if (!(verdict & kLacksPool)) task.scratch = pool_buffer(task.record);
}

// For the thread that has borrowed.
FARSHMEM_INLINE void return_unused(const Task &task, uint32_t own_facts, uint32_t verdict) {
    const bool takes_pool = !(verdict & kLacksPool);
    if (!(own_facts & kLacksPool) && !takes_pool) unlock(pool_buffer(task.record));
    if (!(own_facts & kLacksSpare) && (takes_pool || verdict & kLacksSpare))
        unlock(spare_buffer(task));
}

// The offsets of `dest` and `source`, as the running call's signature has them.
struct Offsets {
    uint64_t dest, source;

    __device__ uint32_t compare(Offsets other) const {
        return dest != other.dest || source != other.source ? kBuffersDiffer : 0;
    }
};

FARSHMEM_INLINE Offsets offsets_in(const farshmem_team *record) {
    return bit_cast<Offsets>(
        load_relaxed(reinterpret_cast<const uint4 *>(&record->signature[FARSHMEM_SIGNATURE_DEST])));
}

// A member may read another's verdict while that is growing, which changes no result.
template <class Group> FARSHMEM_INLINE void pool_facts_flat(const Member &me, int attempt) {
    sync_flat<Group>(me);
    FARSHMEM_NO_UNROLL
    for (int rank = Group::rank(); rank < me.size(); rank += Group::size()) {
        const farshmem_team *theirs = at_member(me.record->head, me.record, rank);
        const uint32_t facts = load_relaxed(&theirs->verdicts[attempt]);
        raw::fetch_or(&me.record->verdicts[attempt],
                      facts | offsets_in(theirs).compare(offsets_in(me.record)));
    }
    Group::sync();
}

// By a thread or a warp. A subtree's facts go up in the top byte of an offset.
template <class Part>
FARSHMEM_NOINLINE_64_REGS void pool_facts_tree(const Member &me, int which_attempt) {
    constexpr unsigned shift = 56;
    const Spilled<int> attempt = which_attempt;
    auto verdict = [&]() -> uint32_t & { return me.record->verdicts[attempt]; };
    next_step<Part>(me);
    await_children<Part>(me);
    if (Part::rank() == 0) {
        for_each_child(me, [&](int link) {
            const uint64_t word = words_of(me)->sums[link];
            const Offsets theirs = {word << 8 >> 8, words_of(me)->sources[link]};
            verdict() |= uint32_t(word >> shift) | theirs.compare(offsets_in(me.record));
        });
        if (has_parent(me)) {
            auto back = [&] { return me.record->links[kParent].back; };
            tell_link(me, kParent, &words_of(me)->sums[back()],
                      offsets_in(me.record).dest | uint64_t{verdict()} << shift);
            tell_link(me, kParent, &words_of(me)->sources[back()], offsets_in(me.record).source);
            signal_link(me, kParent);
        }
    }
    if (has_parent(me)) await_link<Part>(me, +kParent);
    if (Part::rank() != 0) return;
    if (has_parent(me)) verdict() = uint32_t(words_of(me)->total);
    for_each_child(me, [&](const Spilled<int> &link) {
        tell_link(me, link, &words_of(me)->total, verdict());
        signal_link(me, link);
    });
}

// The sync, which gives the verdict. `facts` are the first thread's. A call may make two attempts,
// and a late member may still be reading the first one's verdicts during the second.
template <class Group>
FARSHMEM_INLINE uint32_t pool_facts(const Member &me, uint32_t facts, int attempt = 0) {
    if (Group::rank() == 0) store_relaxed(&me.record->verdicts[attempt], facts);
    if (!is_tree(me))
        pool_facts_flat<Group>(me, attempt);
    else
        by_first_warp<Group>(
            [&] { pool_facts_tree<typename Subgroups<Group>::Part>(me, attempt); });
    return load_relaxed(&me.record->verdicts[attempt]);
}

// Every member fails here, so all signatures stay as they are.
template <class Group> [[noreturn]] FARSHMEM_INLINE void fail_for_buffers(const Member &me) {
    FARSHMEM_NO_UNROLL
    for (Spilled<int> rank = 0; Group::rank() == 0 && rank < me.size(); rank = rank + 1)
        report_mismatch(me.call, me.record, rank, false);
    Group::sync();
    fail(me.call, FARSHMEM_FAULT_MISMATCH, int64_t{me.record->head.handle}, state.my_pe,
         FARSHMEM_SIGNATURE_WORDS);
}

} // namespace farshmem
