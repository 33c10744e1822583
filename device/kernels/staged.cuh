// Long collectives through scratch space, for buffers that others cannot reach and for teams that
// span nodes. Members write only to each other's scratch. Data is combined within a node before it
// leaves, and spread there after it arrives; so a byte enters a node once, and every NIC has an
// equal share. Channels run side by side, so that some send while others wait.
#pragma once

#include "alltoallv.cuh"
#include "any_fold.cuh"
#include "device/coll/tree_reduce.cuh"

namespace farshmem {

// Each member sends the pieces that it stands for. The member `complete` has them all already.
FARSHMEM_INLINE void spread_on(Channel &channel, Route &route, const char *array, int complete) {
    take_step(channel, route, {array, Message::kOwn, complete});
    FARSHMEM_NO_UNROLL
    for (int place = 0; place < route.size && channel.task.rank() != complete; place++)
        if (place != route.own) unpack(channel, route, place, place);
}

// An all-gather, of pieces that lie in their places in `dest`.
FARSHMEM_NOINLINE void spread(Channel &channel) {
    spread_on(channel, channel.across, channel.task.dest, kNobody);
    if (channel.has_nodes()) spread_on(channel, channel.local, channel.task.dest, kNobody);
}

FARSHMEM_INLINE void collect_round(Channel &channel) {
    const Task &task = channel.task;
    const Span own = channel.piece_of(task.rank());
    copy_here<Block>(task, task.dest + own.begin, task.source + channel.round.begin, own.bytes);
    spread(channel);
}

// The root's node shares the data out, so that each of its members feeds one line across.
FARSHMEM_INLINE void broadcast_round(Channel &channel) {
    const Task &task = channel.task;
    Route &local = channel.local, &across = channel.across;
    const int root_node = task.root / local.size, feeder = across.rank(root_node);
    const bool is_root = task.rank() == task.root, feeds = task.rank() == feeder;
    const char *array = is_root ? task.source : task.dest;
    if (channel.has_nodes() && feeds) {
        take_step(channel, local, {is_root ? array : nullptr, Message::kTheirs, task.root});
        if (!is_root) unpack(channel, local, task.root % local.size, local.own);
    }
    take_step(channel, across, {feeds ? array : nullptr, Message::kTheirs, feeder});
    if (!feeds) unpack(channel, across, root_node, across.own);

    if (across.size > 2 || channel.idle_node == kNobody) spread_on(channel, across, array, feeder);
    if (channel.has_nodes()) spread_on(channel, local, array, task.root);
    FARSHMEM_NO_UNROLL
    for (int rank = 0; is_root && !task.skips_root && rank < task.size(); rank++) {
        const Span piece = channel.piece_of(rank);
        copy_here<Block>(task, task.dest + piece.begin, task.source + piece.begin, piece.bytes);
    }
}

// Every slot holds a piece of its sender's, this member's own too.
FARSHMEM_INLINE void unpack_all(const Channel &channel) {
    FARSHMEM_NO_UNROLL
    for (int place = 0; place < channel.across.size; place++)
        unpack(channel, channel.across, place, place);
}

FARSHMEM_INLINE void run_round(Channel &channel, NoReducer) {
    const Task &task = channel.task;
    if (task.kind == FARSHMEM_BROADCAST) return broadcast_round(channel);
    if (task.kind == FARSHMEM_COLLECT || task.kind == FARSHMEM_FCOLLECT)
        return collect_round(channel);
    const bool is_uneven = task.kind == FARSHMEM_ALLTOALLV;
    if (is_uneven) channel.offsets = channel.tables;
    take_step(channel, channel.across, {task.source, Message::kTheirs});
    if (is_uneven) channel.offsets += task.size() + 1;
    unpack_all(channel);
}

template <class Combiner>
FARSHMEM_INLINE ChunkBuffers<Combiner> partials_at(char *base, const Channel &channel,
                                                   Combiner reducer) {
    return {base, channel.across.slot_bytes, 0, reducer, {}};
}

// Leaves in the outbox, for each node, this node's sum of that one's piece.
template <class Combiner>
FARSHMEM_NOINLINE void combine_in_node(const Channel &channel, Combiner reducer) {
    const Route &local = channel.local;
    const auto sums = partials_at(channel.outbox, channel, reducer);
    FARSHMEM_NO_UNROLL
    for (int node = 0; node < local.pieces; node++) {
        const char *terms = local.slot(0) + node * channel.staging.piece_bytes;
        const auto bytes = unsigned(channel.piece_at(local, local.own, node).bytes);
        FARSHMEM_NO_UNROLL
        for (unsigned at = Block::rank() * kUnitBytes; at < bytes;
             at += Block::size() * kUnitBytes) {
            Partial sum = {};
            auto load = [&](size_t place) {
                return *reinterpret_cast<const Unit *>(terms + place * local.slot_bytes + at);
            };
            copy_in_batches<Thread, kMembersAtOnce>(local.size, load, [&](size_t place, Unit unit) {
                const Partial term = widen(reducer.type(), unit);
                sum = place == 0 ? term : reducer(sum, term);
            });
            sums.write(node, at, sum);
        }
    }
}

template <class Combiner>
FARSHMEM_NOINLINE void combine_nodes(const Channel &channel, char *result, unsigned bytes,
                                     Combiner reducer) {
    const auto sums = partials_at(channel.across.slot(0), channel, reducer);
    FARSHMEM_NO_UNROLL
    for (unsigned at = Block::rank() * kUnitBytes; at < bytes; at += Block::size() * kUnitBytes) {
        Partial sum = sums.read(0, at);
        FARSHMEM_NO_UNROLL
        for (int node = 1; node < channel.across.size; node++)
            sum = reducer(sum, sums.read(node, at));
        store_unit(result + at, reducer.finish(sum, channel.task.size()), bytes - at);
    }
}

// The order of the arithmetic is that of ranks, or that within each node and then that of nodes.
template <class Combiner> FARSHMEM_INLINE void run_round(Channel &channel, Combiner reducer) {
    const Task &task = channel.task;
    Route &across = channel.across;
    const Span own = channel.piece_of(task.rank());
    char *result =
        task.dest + (task.kind == FARSHMEM_REDUCE_SCATTER ? channel.round.begin : own.begin);
    take_step(channel, channel.has_nodes() ? channel.local : across,
              {task.source, Message::kTheirs});

    if (kMayBeTree && channel.has_nodes()) {
        combine_in_node(channel, reducer);
        take_step(channel, across, {channel.outbox, Message::kTheirs, kNobody, true, true});
        combine_nodes(channel, result, unsigned(own.bytes), reducer);
    } else if (task.kind < FARSHMEM_INCLUSIVE_SCAN) {
        fold<Block, FARSHMEM_REDUCE_SCATTER>(
            {across.slot(0), across.slot_bytes, result, 0, own.bytes, across.size}, reducer);
    } else {
        const Fold f = {across.slot(0),    across.slot_bytes, channel.outbox,
                        across.slot_bytes, own.bytes,         across.size};
        task.kind == FARSHMEM_INCLUSIVE_SCAN ? fold<Block, FARSHMEM_INCLUSIVE_SCAN>(f, reducer)
                                             : fold<Block, FARSHMEM_EXCLUSIVE_SCAN>(f, reducer);
        take_step(channel, across, {channel.outbox, Message::kOwn, kNobody, true});
        unpack_all(channel);
    }
    if (task.kind == FARSHMEM_REDUCE) spread(channel);
}

// Fills in a collect's offsets, after its prefix sum. Gives the longest part.
FARSHMEM_INLINE size_t find_offsets(const Task &task, uint64_t *offsets) {
    for_each_rank(task, [&](int rank) {
        offsets[rank + 1] = fetch_from_member(task, &task.record->prefix_sum.term, rank);
    });
    size_t longest = 0;
    FARSHMEM_NO_UNROLL
    for (int rank = 0; rank < task.size(); rank++) longest = max_of(longest, offsets[rank + 1]);
    by_first_thread<Block>([&] {
        offsets[0] = 0;
        FARSHMEM_NO_UNROLL
        for (int rank = 0; rank < task.size(); rank++) offsets[rank + 1] += offsets[rank];
    });
    return longest;
}

// There is always a round, so no member leaves before all have read its record.
template <class Combiner>
FARSHMEM_NOINLINE void run_channel(const Task &task, const farshmem_rows &rows,
                                   const farshmem_staging &staging, unsigned index,
                                   Combiner reducer) {
    Channel channel = make_channel(task, staging, index);
    if (task.kind == FARSHMEM_ALLTOALLV) channel.part_bytes = exchange_counts(channel, rows);
    if (task.kind == FARSHMEM_COLLECT) {
        channel.part_bytes = find_offsets(task, channel.tables);
        channel.offsets = channel.tables;
    }
    const Span stretch = Span{0, channel.part_bytes}.part(index, staging.channels);
    size_t done = 0;
    FARSHMEM_NO_UNROLL
    do {
        channel.round = {stretch.begin + done, min_of(stretch.bytes - done, staging.piece_bytes)};
        task.kind >= FARSHMEM_REDUCE ? run_round(channel, reducer)
                                     : run_round(channel, NoReducer{});
        done += channel.round.bytes;
    } while (done < stretch.bytes);
}

} // namespace farshmem
