// Short calls on a team that is a tree. They pass through its inbox, so no member touches another's
// buffers, and no sync need come first. A few members take a hop or two; more go along the tree.
#pragma once

#include "flat_reduce.cuh"
#include "line.cuh"

namespace farshmem {

// A broadcast has one sender, which may fill all the slots.
FARSHMEM_INLINE char *hop_slot(const Task &task, int sender) {
    const farshmem_team &team = *task.record;
    const int slot = task.kind == FARSHMEM_BROADCAST ? 0 : sender;
    return team.inbox + (team.head.exchanges % 2 * team.head.size + slot) * team.hop_bytes;
}

// Neighbours use their link, as in every other call, and so find out if they disagree.
FARSHMEM_INLINE int link_with(const Member &me, int rank) {
    FARSHMEM_NO_UNROLL
    for (int link = 0; link < me.record->n_links; link++)
        if (me.record->links[link].rank == rank) return link;
    return kFirstHop + rank;
}

FARSHMEM_INLINE Signal hop_signal_for(const Member &me, int rank) {
    const int link = link_with(me, rank);
    if (link >= kFirstHop) return {&words_of(me)->steps[kFirstHop + me.rank()], hop_signal(me)};
    return {&words_of(me)->steps[me.record->links[link].back], me.record->head.steps};
}

// What a member sends in one hop: its array whole to each of the others, or a part to each.
struct Hop {
    const char *array; // null to pass on what has come from the other nodes
    unsigned bytes;
    unsigned part_bytes; // or 0

    __device__ Span span_for(int rank) const {
        const unsigned begin = min_of(rank * part_bytes, bytes);
        return {begin, part_bytes ? min_of(bytes - begin, part_bytes) : bytes};
    }
};

template <class Group>
FARSHMEM_NOINLINE_64_REGS void hop_on(const Task &task, const Line &line, const Hop &hop) {
    auto put_for = [&](int place, int node) FARSHMEM_DEBUG_INLINE {
        const int sender = hop.array ? task.rank() : node * line.size + line.own;
        const bool is_silent = task.kind == FARSHMEM_BROADCAST && sender != task.root;
        const Span span = hop.span_for(line.rank(place));
        char *slot = hop_slot(task, sender);
        return Put{slot, hop.array ? hop.array + span.begin : slot, is_silent ? 0 : span.bytes};
    };
    const Spilled<int> puts = hop.array ? 1 : task.size() / line.size;
    send_to_line<Group>(
        task, line, puts, hop.span_for(0).bytes, put_for,
        [&](int place) FARSHMEM_DEBUG_INLINE { return hop_signal_for(task, line.rank(place)); });
    // This line does not hold the parent, which must still find out if it is in another call.
    if (Group::rank() == 0 && line.stride > 1 && line.first > 0)
        send_signal(task, &words_of(task)->steps[task.record->links[kParent].back],
                    task.record->head.steps - 1, task.record->links[kParent].pe);

    Spilled<int> turn = 0;
    auto link = [&]() FARSHMEM_DEBUG_INLINE {
        return link_with(task, line.rank(line.after_own(turn)));
    };
    if constexpr (kSendsByWarps) {
        auto have_all_come = [&] {
            while (turn < line.size - 1 && has_signal(task, link())) turn = turn + 1;
            return turn == line.size - 1;
        };
        if (hop.array && drain_by_block_until(have_all_come)) return;
    }
    FARSHMEM_NO_UNROLL
    for (turn = 0; Subgroups<Group>::index() == 0 && turn < line.size - 1; turn = turn + 1)
        await_link<Group>(task, Spilled<int>(link()));
    sync_or_exit(Group{});
}

// Afterwards each sender's slot holds what it has sent. A whole array enters a node once, at the
// member that has its sender's place there, which passes on `slot_bytes` of each slot.
template <class Group>
FARSHMEM_INLINE void make_hop(const Task &task, Hop hop, Spilled<unsigned> slot_bytes) {
    by_first_thread<Group>([&] {
        task.record->head.steps++;
        task.record->head.exchanges++;
    });
    const int local = hop.part_bytes ? 1 : int(task.record->node_size);
    Line line = {task.rank() % local, local, task.size() / local, task.rank() / local};
    hop_on<Group>(task, line, hop);
    if (line.stride == 1) return;
    line = {task.rank() - line.first, 1, line.stride, line.first};
    hop = {nullptr, slot_bytes, 0};
    hop_on<Group>(task, line, hop);
}

template <class Group> FARSHMEM_INLINE void send_source(const Task &task) {
    const auto bytes = unsigned(task.bytes);
    const bool has_blocks = task.kind == FARSHMEM_ALLTOALL || task.kind == FARSHMEM_REDUCE_SCATTER;
    make_hop<Group>(task,
                    has_blocks ? Hop{task.source, bytes * task.size(), bytes}
                               : Hop{task.source, bytes, 0},
                    bytes);
}

FARSHMEM_INLINE bool gets_result(const Task &task) {
    return task.kind != FARSHMEM_BROADCAST || !task.skips_root || task.rank() != task.root;
}

template <class Group, Kind> FARSHMEM_INLINE void run_one_hop(const Task &task, NoReducer) {
    send_source<Group>(task);
    if (!gets_result(task)) return;
    if (task.kind == FARSHMEM_BROADCAST)
        return copy_here<Group>(task, task.dest, hop_slot(task, task.root), task.bytes);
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
    auto own = [&]() FARSHMEM_DEBUG_INLINE { return terms.span_for(task.rank()); };
    make_hop<Group>(task, terms, 0);
    fold<Group, FARSHMEM_REDUCE_SCATTER>({hop_slot(task, 0), task.record->hop_bytes,
                                          task.dest + own().begin, 0, own().bytes, task.size()},
                                         reducer);
    make_hop<Group>(task, {task.dest + own().begin, unsigned(own().bytes), 0}, terms.part_bytes);
    for_each_member(task, [&](int rank) {
        const Span part = terms.span_for(rank);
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
