// A broadcast through the inboxes of a small tree. The root sends the data to one member of each
// other node, which passes it on there. If that is much, it sends each just a part, and they relay
// those to each other.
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
    __device__ bool is_root() const { return task.rank() == task.root; }
    __device__ const char *data() const { return is_root() ? task.source : hop_slot(task, 0); }

    // What this member's line across carries.
    __device__ Span all() const {
        return {0, (task.rank() - task.root) % local() ? 0 : task.bytes};
    }

    __device__ bool is_relayed() const {
        return int(all().bytes) * (nodes() - 2) > FARSHMEM_RELAYED_BYTES;
    }

    __device__ Hop whole(Span span, bool passes_on = false) const {
        return {data(), unsigned(span.bytes), 0, passes_on, unsigned(span.begin)};
    }
    __device__ Hop in_parts() const {
        return {data(), unsigned(task.bytes),
                farshmem_packet_part(uint32_t(task.bytes), nodes() - 1)};
    }

    __device__ Line line_to_root() const { return {task.rank(), task.root - task.rank(), 2, 0}; }

    __device__ Line line_without_root() const {
        const int own = turn_of(task.rank() / local(), task.root / local(), nodes());
        return {task.root + local(), local(), nodes() - 1, own, task.size()};
    }
};

template <class Group> FARSHMEM_INLINE void broadcast_in_hops(const Task &task) {
    const HopBroadcast call = {task};
    if (call.is_relayed() && !call.is_root()) {
        announce_call<Group>(task);
        sync_or_exit(Group{});
        begin_hop<Group>(task);
        hop_on<Group>(task, call.line_to_root(), call.whole({}));
        const Line others = call.line_without_root();
        hop_on<Group>(task, others, call.whole(call.in_parts().part(others.own)));
    } else {
        begin_hop<Group>(task);
        hop_on<Group>(task, line_across(task, call.local()),
                      call.is_relayed() ? call.in_parts()
                                        : call.whole(call.is_root() ? call.all() : Span{}));
    }
    if (call.local() > 1)
        hop_on<Group>(task, line_in_node(task, call.local()), call.whole(call.all(), true));
    if (gets_result(task)) copy_here<Group>(task, task.dest, call.data(), task.bytes);
}

} // namespace farshmem
