// One block's share of a staged collective, and the steps that it takes. Each member owns a part of
// the data. A channel has the same stretch of every part, and moves a piece of that in each round.
//
// Where ranks come in equal runs that map each other's heaps (nodes, for short), a member is on two
// lines: its node, and across the nodes those of its own place in theirs. Within a node it stands
// for all of those. Otherwise the line across is the whole team.
#pragma once

#include "crew.cuh"
#include "device/coll/line.cuh"
#include "staging.h"

namespace farshmem {

// The block's threads share the ranks out, and then sync.
template <class Visit> FARSHMEM_INLINE void for_each_rank(const Member &me, Visit visit) {
    FARSHMEM_NO_UNROLL
    for (int rank = int(Block::rank()); rank < me.size(); rank += int(Block::size())) visit(rank);
    sync_or_exit();
}

FARSHMEM_NOINLINE uint64_t fetch_from_member(const Member &me, const uint64_t *word, int rank) {
    return fetch_library_word(me.call, word, member_pe(me.record, rank));
}

// A line, with two inboxes that have a slot for each of its members.
struct Route : Line {
    char *inboxes;
    unsigned slot_bytes;
    int pieces; // in a slot
    uint64_t steps;

    __device__ char *slot(int sender) const {
        return inboxes + (steps % 2 * size + sender) * slot_bytes;
    }
    __device__ char *end() const { return inboxes + 2 * size * slot_bytes; }
};

constexpr int kNobody = -1;

// What this member sends in one step.
struct Message {
    enum Pieces { kTheirs, kOwn };

    const char *array; // that the pieces are taken from; null for nothing but the signals
    Pieces pieces;
    int skipped = kNobody;     // a rank that needs nothing
    bool is_in_outbox = false; // there is one for each place there, rather than in `array`
    bool is_partial = false;   // and it holds partial results

    __device__ bool reaches(int rank, int own_rank) const {
        return array && rank != skipped && (rank != own_rank || pieces == kTheirs || is_in_outbox);
    }
};

struct Channel {
    const Task &task;
    farshmem_staging staging;
    uint64_t *signals; // from each rank: the number of its last step on the line with this one
    uint64_t *tables;  // room for offsets
    const uint64_t *offsets; // where parts of unequal length begin, and then the end; or null
    size_t part_bytes, total_bytes;
    Route local, across;
    char *outbox;
    Span round;    // of every part
    int idle_node; // whose members have no parts, or kNobody

    __device__ bool has_nodes() const { return local.size > 1; }

    // Where this round's piece of that member's part lies in the array that holds all parts.
    __device__ Span piece_of(int rank) const {
        if (idle_node != kNobody && rank >= idle_node * local.size) {
            rank -= local.size;
            if (rank < idle_node * local.size) return {0, 0};
        }
        const size_t begin = offsets ? offsets[rank] : rank * part_bytes;
        const size_t end = offsets ? offsets[rank + 1] : min_of(begin + part_bytes, total_bytes);
        const size_t at = begin + round.begin;
        return {at, at < end ? min_of(end - at, round.bytes) : 0};
    }

    // The k-th of the pieces that the member at that place stands for.
    __device__ Span piece_at(const Route &route, int place, int k) const {
        return piece_of(&route == &local ? k * local.size + place : route.rank(place));
    }

    __device__ Span piece_for(const Route &route, const Message &message, int place, int k) const {
        return piece_at(route, message.pieces == Message::kTheirs ? place : route.own, k);
    }

    __device__ char *outbox_slot(int place) const { return outbox + place * across.slot_bytes; }
};

FARSHMEM_INLINE Channel make_channel(const Task &task, const farshmem_staging &staging,
                                     unsigned index) {
    const int local_size = int(staging.local_size), nodes = task.size() / local_size;
    char *space = task.scratch.data + staging.header_bytes + index * staging.channel_bytes;
    uint64_t *words = reinterpret_cast<uint64_t *>(task.scratch.data) +
                      index * farshmem_channel_words(task.kind, task.size());
    const Route local = {line_in_node(task, local_size), space,
                         local_size > 1 ? nodes * staging.piece_bytes : 0, nodes, 0};
    const Route across = {line_across(task, local_size), local.end(),
                          staging.growth * staging.piece_bytes, 1, 0};
    // The root's node has all the data, so it sends each byte just once if it passes none on.
    const bool has_idle_node = task.kind == FARSHMEM_BROADCAST && is_tree(task);
    return {task,
            staging,
            words,
            words + task.size(),
            nullptr,
            farshmem_part_bytes(&task, task.size() - (has_idle_node ? local_size : 0)),
            farshmem_is_divided(task.kind) ? task.bytes : task.size() * task.bytes,
            local,
            across,
            across.end(),
            {},
            has_idle_node ? task.root / local_size : kNobody};
}

// Only the heap is registered with the NIC, and only whole runs of bytes can be put.
FARSHMEM_INLINE bool must_pack(const Channel &channel, const Message &message) {
    const Task &task = channel.task;
    if (!message.array || message.is_in_outbox) return false;
    if (task.kind == FARSHMEM_ALLTOALL_STRIDED) return true;
    if (!is_tree(task) || is_symmetric(message.array)) return false;
    bool uses_rdma = false;
    for (int place = int(Block::rank()); place < channel.across.size; place += int(Block::size()))
        uses_rdma |=
            state.routes[member_pe(task.record, channel.across.rank(place))] & FARSHMEM_ROUTE_RDMA;
    return __syncthreads_or(uses_rdma);
}

FARSHMEM_INLINE void pack(const Channel &channel, Message &message) {
    const Task &task = channel.task;
    FARSHMEM_NO_UNROLL
    for (int place = 0; place < channel.across.size; place++) {
        const Span piece = channel.piece_for(channel.across, message, place, 0);
        if (task.kind == FARSHMEM_ALLTOALL_STRIDED)
            copy_elements<Block>(channel.outbox_slot(place),
                                 message.array + piece.begin * task.source_stride,
                                 {1, task.source_stride, piece.bytes, task.width});
        else
            copy_here<Block>(task, channel.outbox_slot(place), message.array + piece.begin,
                             piece.bytes);
    }
    message.is_in_outbox = true;
    Block::sync();
}

// The block's first thread asks about four members at once.
FARSHMEM_INLINE void await_step(const Channel &channel, const Route &route) {
    constexpr int at_once = 4;
    const Task &task = channel.task;
    int next = 0;
    auto has_come = [&](int place) {
        return (load_polled(channel.signals + route.rank(place)) >= route.steps) |
               (place == route.own);
    };
    auto have_all_come = [&] {
        for (; next < route.size; next += at_once) {
            bool all = true;
            FARSHMEM_UNROLL
            for (int k = 0; k < at_once; k++) all &= has_come(min_of(next + k, route.size - 1));
            if (!all) return false;
        }
        return true;
    };
    auto awaited = [&] {
        int place = next;
        while (place < route.size - 1 && has_come(place)) place++;
        return route.rank(place);
    };
    auto note = [&](uint32_t since) {
        note_awaiting(task.call, task.record, since, {awaited(), 0});
    };
    if (kMayBeTree && &route == &channel.across && drain_by_block_until(have_all_come)) return;
    if (Warp::index() != 0) return;
    if (!group_spin_until<Warp>(have_all_come, note, [] { return false; }) && Warp::rank() == 0)
        fail_awaiting(task.call, task.record, awaited(), 0);
    acquire_after_polling();
}

// Afterwards the route's slots hold what the others have sent.
FARSHMEM_NOINLINE void take_step(const Channel &channel, Route &route, Message message) {
    const Task &task = channel.task;
    Block::sync(); // what is to be sent is complete, and the last step's inbox has been read
    route.steps++;
    if (&route == &channel.across && must_pack(channel, message)) pack(channel, message);

    auto put_for = [&](int place, int k) {
        const Span piece = channel.piece_for(route, message, place, k);
        const size_t bytes = message.is_partial
                                 ? units_in(piece.bytes) * kUnitBytes * channel.staging.growth
                                 : piece.bytes;
        return Put{route.slot(route.own) + k * channel.staging.piece_bytes,
                   message.is_in_outbox ? channel.outbox_slot(place) : message.array + piece.begin,
                   message.reaches(route.rank(place), task.rank()) ? bytes : 0};
    };
    send_to_line<Block>(task, route, route.pieces, channel.round.bytes, put_for, [&](int) {
        return Signal{channel.signals + task.rank(), route.steps};
    });
    await_step(channel, route);
    sync_or_exit();
}

// Copies a sender's slot to `dest`, as the pieces that the member at `owner` stands for.
FARSHMEM_NOINLINE void unpack(const Channel &channel, const Route &route, int sender, int owner) {
    const Task &task = channel.task;
    FARSHMEM_NO_UNROLL
    for (int k = 0; k < route.pieces; k++) {
        const Span piece = channel.piece_at(route, owner, k);
        const char *from = route.slot(sender) + k * channel.staging.piece_bytes;
        if (task.kind == FARSHMEM_ALLTOALL_STRIDED)
            copy_elements<Block>(task.dest + piece.begin * task.dest_stride, from,
                                 {task.dest_stride, 1, piece.bytes, task.width});
        else
            copy_here<Block>(task, task.dest + piece.begin, from, piece.bytes);
    }
}

} // namespace farshmem
