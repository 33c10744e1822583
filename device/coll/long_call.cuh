// The first and last steps of a long call in which members reach into each other's buffers.
#pragma once

#include "packets.cuh"
#include "push.cuh"

namespace farshmem {

FARSHMEM_INLINE bool is_collect(unsigned kind) {
    return kind == FARSHMEM_COLLECT || kind == FARSHMEM_FCOLLECT;
}

// In place, a collect's source lies where the first member's block belongs, and must make room
// before others write there. Only the sum of its lengths tells how much of `dest` must exist.
template <class Group> FARSHMEM_INLINE void make_room(Task &task, unsigned kind, uint32_t verdict) {
    const Spilled<bool> is_displaced = verdict & kIsDisplaced;
    if (kind == FARSHMEM_COLLECT) {
        prefix_sum<Group>(task, task.bytes);
        check_array(task.call, task.dest, task.record->prefix_sum.total);
    }
    if (!is_collect(kind) || !is_displaced) return;
    if (task.dest == task.source) move_source_to<Group>(task, own_place(task, kind));
    sync_members<Group>(task);
}

// Whether one group's method for this call goes in chunks that a larger scratch would lengthen.
FARSHMEM_INLINE bool wants_scratch(const Task &task, unsigned kind) {
    const unsigned shape = task.record->head.shape;
    if (!is_tree(task)) return farshmem_reduces_by_pushing(shape, kind);
    const bool swaps = kind == FARSHMEM_ALLTOALL && task.dest == task.source;
    return (kind >= FARSHMEM_REDUCE || swaps) && task.bytes > task.scratch.bytes / FARSHMEM_LINKS;
}

// For a member that cannot stage.
template <class Group> FARSHMEM_INLINE void open_call_here(Task &task, unsigned kind) {
    const bool borrows = Group::rank() == 0 && wants_scratch(task, kind);
    const Spilled<uint32_t> facts = kNeedsSameBuffers | displacement(task, kind) |
                                    (borrows ? try_to_borrow(task) : kBorrowsNothing);
    const uint32_t verdict = pool_facts<Group>(task, facts);
    if (FARSHMEM_UNLIKELY(verdict & kBuffersDiffer)) fail_for_buffers<Group>(task);
    return_unused(task, facts, verdict);
    take_loan(task, verdict);
    make_room<Group>(task, kind, verdict);
}

template <class Group, Kind kind> FARSHMEM_NOINLINE_64_REGS void open_call(Task &task) {
    open_call_here<Group>(task, kind);
}

// Members on a stream may have begun the call as an exchange of packets, before they saw that
// another was not on one. So all skip that exchange's number.
template <class Group> FARSHMEM_INLINE void close_call(const Task &task) {
    Group::sync();
    if (Group::rank() == 0 && task.scratch.lock) unlock(task.scratch);
    if (is_tree(task) || !task.record->head.packet_bytes) return;
    const uint32_t number = (load_relaxed(&task.record->head.exchanges) + 1) & kLastExchange;
    Group::sync(); // all have read the counter
    end_exchange<Group>(task.call, task.record, number);
}

} // namespace farshmem
