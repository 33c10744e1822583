// Short calls on a team that is a tree. They pass through its inbox, so no member touches another's
// buffers, and no sync need come first. A few members take a hop or two; more go along the tree.
#pragma once

#include "flat_reduce.cuh"
#include "hop_broadcast.cuh"

namespace farshmem {

template <class Group> FARSHMEM_INLINE void send_source(const Task &task) {
    const auto bytes = unsigned(task.bytes);
    const bool has_blocks = task.kind == FARSHMEM_ALLTOALL || task.kind == FARSHMEM_REDUCE_SCATTER;
    make_hop<Group>(task,
                    has_blocks ? Hop{task.source, bytes * task.size(), bytes}
                               : Hop{task.source, bytes, 0},
                    bytes);
}

template <class Group, Kind kind> FARSHMEM_INLINE void run_one_hop(const Task &task, NoReducer) {
    if constexpr (kind == FARSHMEM_BROADCAST) return broadcast_in_hops<Group>(task);
    send_source<Group>(task);
    for_each_member(task, [&](int rank) {
        copy_here<Group>(task, task.dest + rank * task.bytes, hop_slot(task, rank), task.bytes);
    });
}

// Every member combines the same values in the same order, and so gets the same bits. A fold of
// this kind writes a result for each rank; here all go to `dest`, and this member's is the last.
template <class Group, Kind kind, class Combiner>
FARSHMEM_INLINE void run_one_hop(const Task &task, Combiner reducer) {
    send_source<Group>(task);
    const int ranks = kind >= FARSHMEM_INCLUSIVE_SCAN ? task.rank() + 1 : task.size();
    fold<Group, kind>({hop_slot(task, 0), task.record->hop_bytes, task.dest, 0, task.bytes, ranks},
                      reducer);
}

// A reduce-scatter into each member's own part of `dest`, and an all-gather of those.
template <class Group, class Combiner>
FARSHMEM_INLINE void reduce_in_two_hops(const Task &task, Combiner reducer) {
    const Hop terms = {task.source, unsigned(task.bytes),
                       farshmem_packet_part(uint32_t(task.bytes), task.size())};
    auto own = [&]() FARSHMEM_DEBUG_INLINE { return terms.part(task.rank()); };
    make_hop<Group>(task, terms, 0);
    fold<Group, FARSHMEM_REDUCE_SCATTER>({hop_slot(task, 0), task.record->hop_bytes,
                                          task.dest + own().begin, 0, own().bytes, task.size()},
                                         reducer);
    make_hop<Group>(task, {task.dest + own().begin, unsigned(own().bytes), 0}, terms.part_bytes);
    for_each_member(task, [&](int rank) {
        const Span part = terms.part(rank);
        if (rank != task.rank())
            copy_here<Group>(task, task.dest + part.begin, hop_slot(task, rank), part.bytes);
    });
}

// Calls run(), for which the task's buffers are the two halves of the inbox.
template <class Group, class Run> FARSHMEM_INLINE void run_on_copies(Task &task, Run run) {
    const farshmem_extents extents = farshmem_extents_of(task.kind, &task, task.size());
    const Spilled<char *> dest = task.dest;
    const Spilled<size_t> dest_bytes = gets_result(task) ? extents.dest : 0;
    const char *source = task.source;
    task.dest = task.record->inbox;
    task.source = task.dest + task.record->inbox_bytes / 2;
    copy_here<Group>(task, const_cast<char *>(task.source), source, extents.source);
    // Only an all-to-all writes to a member without first hearing that it is ready.
    task.kind == FARSHMEM_ALLTOALL ? sync_members<Group>(task) : Group::sync();
    run();
    Group::sync();
    copy_here<Group>(task, dest, task.record->inbox, dest_bytes);
}

} // namespace farshmem
