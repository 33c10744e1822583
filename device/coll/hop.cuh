// How the members of a small tree put data into each other's inboxes, whose halves they use in
// turn.
#pragma once

#include "line.cuh"

namespace farshmem {

FARSHMEM_INLINE char *hop_slot(const Task &task, int sender) {
    const farshmem_team &team = *task.record;
    return team.inbox + (team.head.exchanges % 2 * team.head.size + sender) * team.hop_bytes;
}

// What a member sends to a line: its array whole to each of the others, or a part to each.
struct Hop {
    const char *array;
    unsigned bytes;
    unsigned part_bytes;    // or 0
    bool passes_on = false; // within a node, what has come from the others
    unsigned begin = 0;     // a broadcast's data has the same place in every inbox as in its array

    __device__ Span part(int index) const {
        const unsigned before = min_of(index * part_bytes, bytes);
        return {begin + before, part_bytes ? min_of(bytes - before, part_bytes) : bytes};
    }
};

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

// The k-th put to that place. A broadcast uses all slots as one; its part 0 is for the next place.
FARSHMEM_INLINE Put hop_put(const Task &task, const Line &line, const Hop &hop, int place, int k) {
    if (task.kind == FARSHMEM_BROADCAST) {
        const Span span = hop.part(turn_of(place, line.own, line.size));
        const bool has_it = place == line.own || line.rank(place) == task.root;
        return {hop_slot(task, 0) + span.begin, hop.array + span.begin, has_it ? 0 : span.bytes};
    }
    const Span span = hop.part(place);
    char *slot = hop_slot(task, hop.array ? task.rank() : k * line.size + line.own);
    return {slot, hop.array ? hop.array + span.begin : slot, span.bytes};
}

// With no array, it passes on the slots of the senders that have this member's place in a node.
template <class Group>
FARSHMEM_NOINLINE_64_REGS void hop_on(const Task &task, const Line &line, const Hop &hop) {
    const Spilled<int> puts = hop.array ? 1 : task.size() / line.size;
    send_to_line<Group>(
        task, line, puts, hop.part(0).bytes,
        [&](int place, int k) FARSHMEM_DEBUG_INLINE { return hop_put(task, line, hop, place, k); },
        [&](int place) FARSHMEM_DEBUG_INLINE { return hop_signal_for(task, line.rank(place)); });
    // This line does not hold the parent, which must still find out if it is in another call.
    if (Group::rank() == 0 && line.stride != 1 && task.rank() % task.record->node_size)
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
        if (!hop.passes_on && drain_by_block_until(have_all_come)) return;
    }
    FARSHMEM_NO_UNROLL
    for (turn = 0; Subgroups<Group>::index() == 0 && turn < line.size - 1; turn = turn + 1)
        await_link<Group>(task, Spilled<int>(link()));
    sync_or_exit(Group{});
}

template <class Group> FARSHMEM_INLINE void begin_hop(const Task &task) {
    by_first_thread<Group>([&] {
        task.record->head.steps++;
        task.record->head.exchanges++;
    });
}

// Afterwards each sender's slot holds what it has sent. A whole array enters a node once, at the
// member that has its sender's place there, which passes on `slot_bytes` of each slot.
template <class Group>
FARSHMEM_INLINE void make_hop(const Task &task, Hop hop, Spilled<unsigned> slot_bytes) {
    begin_hop<Group>(task);
    Line line = line_across(task, hop.part_bytes ? 1 : int(task.record->node_size));
    hop_on<Group>(task, line, hop);
    if (line.stride == 1) return;
    line = line_in_node(task, line.stride);
    hop = {nullptr, slot_bytes, 0, true};
    hop_on<Group>(task, line, hop);
}

} // namespace farshmem
