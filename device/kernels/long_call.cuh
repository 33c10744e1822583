// A long call by the blocks of one kernel. The leader opens it, all share the work, and the last to
// finish closes it.
#pragma once

#include "any_collective.cuh"
#include "collective_kernel.cuh"
#include "device/coll/collectives.cuh"
#include "staged.cuh"

namespace farshmem {

enum class Method {
    kDirect,   // loads and stores, or puts, straight between the users' buffers; then a sync
    kStaged,   // see staged.cuh
    kOneBlock, // as in a program's kernel, where the members' steps leave no work to share
};

// The same on all members, given the verdict.
FARSHMEM_NOINLINE Method choose_method(const Task &task, uint32_t verdict) {
    const unsigned shape = task.record->head.shape;
    const bool is_in_place = task.dest == task.source;
    const bool only_puts =
        task.kind == FARSHMEM_ALLTOALLV || (task.kind == FARSHMEM_ALLTOALL && !is_in_place);
    const bool has_steps =
        is_tree(task) ? !only_puts : farshmem_reduces_by_pushing(shape, task.kind);
    const bool would_move = verdict & kIsDisplaced && task.kind != FARSHMEM_COLLECT;
    if ((verdict & kBuffersDiffer || has_steps || would_move) && !(verdict & kNeedsSameBuffers) &&
        farshmem_can_stage(task.record, &task))
        return Method::kStaged;
    const bool moves_result = task.kind == FARSHMEM_REDUCE_SCATTER && is_in_place;
    return has_steps || moves_result ? Method::kOneBlock : Method::kDirect;
}

FARSHMEM_INLINE Scratch own_staging(const Task &task) {
    const farshmem_team &team = *task.record;
    const unsigned bytes = farshmem_own_staging_bytes(&team);
    return {bytes == team.inbox_bytes ? team.inbox : team.head.scratch, bytes, nullptr};
}

// For one thread, before the members meet: the channels' signals must start from zero.
FARSHMEM_NOINLINE void clear_signals(const Task &task, const Scratch &scratch) {
    const farshmem_staging staging = farshmem_staging_of(task.record, &task, scratch.bytes);
    if (scratch.lock) load_acquire(scratch.lock); // pairs with the last borrower's unlock
    if (staging.piece_bytes) clear_units<Thread>(scratch.data, staging.header_bytes);
}

FARSHMEM_INLINE uint32_t borrow_for_staging(const Task &task) {
    const uint32_t lacks = try_to_borrow(task);
    if (!(lacks & kLacksPool)) clear_signals(task, pool_buffer(task.record));
    if (!(lacks & kLacksSpare)) clear_signals(task, spare_buffer(task));
    clear_signals(task, own_staging(task));
    return lacks;
}

// A member that expects to go direct saves the time of borrowing. If it was wrong, all start again.
FARSHMEM_NOINLINE uint32_t open_on_stream(Task &task, const farshmem_rows &rows) {
    if (task.kind == FARSHMEM_ALLTOALLV) publish_counts(task, rows);
    const Offsets offsets = offsets_in(task.record);
    const bool is_off_the_heap =
        offsets.dest == FARSHMEM_OFF_THE_HEAP || offsets.source == FARSHMEM_OFF_THE_HEAP;
    uint32_t verdict = displacement(task, task.kind) | (is_off_the_heap ? kBuffersDiffer : 0);
    FARSHMEM_NO_UNROLL
    for (int attempt = 0;; attempt++) {
        const bool borrows = Block::rank() == 0 && choose_method(task, verdict) != Method::kDirect;
        const uint32_t facts =
            (verdict & ~kBorrowsNothing) | (borrows ? borrow_for_staging(task) : kBorrowsNothing);
        verdict = pool_facts<Block>(task, facts, attempt);
        sync_or_exit();
        const bool is_staged = choose_method(task, verdict) == Method::kStaged;
        if (verdict & kBuffersDiffer && !is_staged) fail_for_buffers<Block>(task);
        return_unused(task, facts, verdict);
        if (is_staged && verdict & kHasNotBorrowed) continue;
        if (!is_staged || task.kind == FARSHMEM_COLLECT) make_room<Block>(task, task.kind, verdict);
        if (!is_staged && task.kind == FARSHMEM_ALLTOALLV) find_places(task, rows);
        sync_or_exit();
        return verdict;
    }
}

// Brings any block's task to where the opening has left the call, if it is not there yet.
FARSHMEM_INLINE Method follow_opening(Task &task, uint32_t verdict) {
    const Method method = choose_method(task, verdict);
    if (method == Method::kStaged) task.scratch = own_staging(task);
    take_loan(task, verdict);
    const bool has_made_room = method != Method::kStaged || task.kind == FARSHMEM_COLLECT;
    if (has_made_room && is_collect(task.kind) && task.dest == task.source)
        task.source = task.dest + own_place(task, task.kind);
    return method;
}

FARSHMEM_NOINLINE void work_directly(Task task, Share share) {
    auto work = [&](auto kind, auto reducer) {
        work_flat<Block, kind.value>(task, share, reducer);
    };
    if constexpr (kMayBeFlat)
        with_any_kind(task, work);
    else
        with_kind_among<FARSHMEM_ALLTOALL>(task, work);
}

FARSHMEM_NOINLINE void run_in_one_block(Task &task) {
    with_any_kind(task, [&](auto kind, auto reducer) {
        if constexpr (kMayBeTree || kind.value >= FARSHMEM_REDUCE)
            run_on_buffers<Block, kind.value>(task, reducer);
    });
}

// True in the last block to leave.
FARSHMEM_INLINE bool share_work(Task &task, const farshmem_rows &rows) {
    const Method method =
        Crew::has_given_up() ? Method::kOneBlock : follow_opening(task, Crew::verdict());
    farshmem_staging staging = {};
    if (method == Method::kStaged)
        staging = farshmem_staging_of(task.record, &task, task.scratch.bytes);
    auto work = [&](unsigned job) {
        if (method == Method::kStaged)
            run_channel(task, rows, staging, job, AnyReducer{task.type, task.op});
        else if (task.kind == FARSHMEM_ALLTOALLV)
            send_rows(task, rows, {job, gridDim.x});
        else
            work_directly(task, {job, gridDim.x});
    };
    return Crew::run_jobs(method == Method::kDirect ? gridDim.x : staging.channels, true, work,
                          [] {});
}

// A staged call has received all that was sent, so a borrowed buffer can go back at once. But
// others may write to the team's own scratch as soon as they are in their next call.
FARSHMEM_INLINE void close_on_stream(Task &task, uint32_t verdict) {
    const Method method = follow_opening(task, verdict);
    if (method == Method::kOneBlock) {
        run_in_one_block(task);
    } else if (method == Method::kDirect) {
        is_tree(task) ? barrier_tree<Block>(task) : sync_flat<Block>(task);
    } else if (!task.scratch.lock) {
        if (!is_tree(task))
            clear_units<Block>(task.scratch.data, task.scratch.bytes); // of false tags
        sync_members<Block>(task);
    }
    close_call<Block>(task);
}

// Runs a call that needs no opening, and says whether it was one.
FARSHMEM_INLINE bool run_if_short(Task &task) {
    if (is_only_a_sync(task.kind, task)) {
        sync_members<Block>(task);
    } else if (is_tree(task) && farshmem_goes_in_one_hop(task.record, task.kind, task.bytes)) {
        with_kind<FARSHMEM_INCLUSIVE_SCAN, FARSHMEM_EXCLUSIVE_SCAN>(
            task, [&](auto kind, auto reducer) {
                // A reduction has one result here, as a reduce-scatter does.
                constexpr Kind same =
                    kind.value == FARSHMEM_REDUCE ? FARSHMEM_REDUCE_SCATTER : kind.value;
                run_one_hop<Block, same>(task, reducer);
            });
    } else if (is_tree(task) && farshmem_goes_in_two_hops(task.record, task.kind, task.bytes)) {
        reduce_in_two_hops<Block>(task, AnyReducer{task.type, task.op});
    } else if (is_tree(task) && farshmem_goes_on_copies(task.record, task.kind, task.bytes)) {
        run_on_copies<Block>(task, [&] { run_in_one_block(task); });
    } else {
        return false;
    }
    return true;
}

// True in the block that ends the call. A block that has given up may find, as the last to leave,
// that the gate was never opened; then the others have used a method that end_otherwise() ends.
template <class End>
FARSHMEM_INLINE bool run_by_crew(Task &task, const farshmem_rows &rows, End end_otherwise) {
    if (Crew::leads()) {
        if (is_tree(task)) by_first_thread<Block>([&] { begin_tree_call<Block>(task); });
        if (gridDim.x == 1 && run_if_short(task)) return true;
        Crew::open_gate(open_on_stream(task, rows));
    }
    Crew::await_gate();
    if (!share_work(task, rows)) return false;
    const uint32_t verdict = Crew::verdict();
    if (!verdict) return end_otherwise(), true;
    close_on_stream(task, verdict);
    Crew::disband();
    return true;
}

// A tree's whole kernel. A short call, and any call with no data, must have one block.
FARSHMEM_INLINE void run_on_stream(const farshmem_collective &c, const farshmem_call_name &name,
                                   const farshmem_rows &rows) {
    wait_for_earlier_kernels();
    Task task = make_task(begin_call<Grid>(name.text, c.kind, c), c.kind, c);
    if (Block::rank() == 0) Crew::join(name.text, task.record, farshmem_mark_of(&c));
    sync_or_exit(); // which also shows the signature to all of the leader's threads
    if (!run_by_crew(task, rows, [] {})) return;
    Block::sync();
    release_team<Block>(task.record);
    mark_finished(c, name);
}

} // namespace farshmem
