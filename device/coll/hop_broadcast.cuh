// A broadcast through the inboxes of a small tree. In a short one the root sends all the data to
// each other node. In a longer one, each member of the root's node feeds a slice to its line
// across. In a longer one still it sends each node just a part of that, and those relay it to each
// other.
//
// As in any hop, each member hears from all of its line across, and then from all of its node.
#pragma once

#include "hop.cuh"

namespace farshmem {

FARSHMEM_INLINE bool gets_result(const Task &task) {
    return task.kind != FARSHMEM_BROADCAST || !task.skips_root || task.rank() != task.root;
}

// It holds nothing, so that nothing takes a register during a hop.
struct HopBroadcast {
    const Task &task;

    __device__ int local() const { return int(task.record->node_size); }
    __device__ int nodes() const { return task.size() / local(); }
    __device__ int feeder() const { return task.root / local() * local() + task.rank() % local(); }
    __device__ const char *data() const {
        return task.rank() == task.root ? task.source : hop_slot(task, 0);
    }

    __device__ bool is_sliced() const {
        return local() > 1 && unsigned(task.bytes) * (nodes() - 1) > FARSHMEM_SLICED_BYTES;
    }
    __device__ bool is_relayed() const {
        return int(task.bytes) * (nodes() - 2) > FARSHMEM_RELAYED_BYTES * local();
    }

    __device__ Hop whole(Span span, Hop::Stage stage = Hop::kSend) const {
        return {data(), unsigned(span.bytes), 0, stage, unsigned(span.begin)};
    }
    __device__ Hop in_parts(Span span, int count, Hop::Stage stage = Hop::kSend) const {
        Hop hop = whole(span, stage);
        hop.part_bytes = farshmem_packet_part(hop.bytes, count);
        return hop;
    }

    // What this member's line across carries.
    __device__ Span slice() const {
        if (!is_sliced()) return {0, feeder() == task.root ? task.bytes : 0};
        return in_parts({0, task.bytes}, local()).part(turn_of(feeder(), task.root, local()));
    }

    __device__ Line line_to_feeder() const { return {task.rank(), feeder() - task.rank(), 2, 0}; }

    __device__ Line line_without_feeder() const {
        const int own = turn_of(task.rank() / local(), task.root / local(), nodes());
        return {feeder() + local(), local(), nodes() - 1, own, task.size()};
    }
};

template <class Group> FARSHMEM_INLINE void broadcast_in_hops(const Task &task) {
    const HopBroadcast call = {task};
    auto feeds = [&]() FARSHMEM_DEBUG_INLINE { return task.rank() == call.feeder(); };
    if (call.is_sliced() || call.is_relayed()) announce_call<Group>(task), sync_or_exit(Group{});
    begin_hop<Group>(task);
    if (call.is_sliced() && feeds())
        hop_on<Group>(task, line_in_node(task, call.local()),
                      call.in_parts({0, task.rank() == task.root ? task.bytes : 0}, call.local(),
                                    Hop::kHandOut));

    if (!call.is_relayed() || feeds()) {
        const Span given = feeds() ? call.slice() : Span{};
        hop_on<Group>(task, line_across(task, call.local()),
                      call.is_relayed() ? call.in_parts(given, call.nodes() - 1)
                                        : call.whole(given));
    } else {
        hop_on<Group>(task, call.line_to_feeder(), call.whole({}));
        const Line others = call.line_without_feeder();
        hop_on<Group>(task, others,
                      call.whole(call.in_parts(call.slice(), others.size).part(others.own)));
    }

    if (call.local() > 1)
        hop_on<Group>(task, line_in_node(task, call.local()),
                      call.whole(call.slice(), Hop::kPassOn));
    if (gets_result(task)) copy_here<Group>(task, task.dest, call.data(), task.bytes);
}

} // namespace farshmem
