// One step among some of a team's members, on any path: each puts data into the others' scratch,
// signals them all, and waits for all their signals. So whoever has finished a step knows that the
// others have left the one before, and two inboxes, used in turn, need no other acknowledgement.
#pragma once

#include "push.cuh"

#ifdef FARSHMEM_OWN_KERNELS
#include "../proxy/block_drain.cuh"
#endif

namespace farshmem {

// The place whose turn it is, among `size`. Members start with different neighbours, so that all do
// not write to the same one at once. The last turn is their own.
FARSHMEM_INLINE int after(int own, int turn, int size) {
    const int place = own + 1 + turn;
    return place < size ? place : place - size;
}

FARSHMEM_INLINE int turn_of(int place, int own, int size) {
    return place - own - 1 + (place > own ? 0 : size);
}

// Evenly spaced ranks, among which this member has the place `own`.
struct Line {
    int first, stride, size, own;
    int ranks = 0; // the team's size, if the ranks wrap around past the last

    __device__ int rank(int place) const {
        const int rank = first + place * stride;
        return rank < ranks ? rank : rank - ranks;
    }
    __device__ int after_own(int turn) const { return after(own, turn, size); }
};

// This and the next take the members in nodes of `local`.
FARSHMEM_INLINE Line line_across(const Member &me, int local) {
    return {me.rank() % local, local, me.size() / local, me.rank() / local};
}

FARSHMEM_INLINE Line line_in_node(const Member &me, int local) {
    return {me.rank() - me.rank() % local, 1, local, me.rank() % local};
}

struct Put {
    char *to;
    const char *from;
    size_t bytes;
};

struct Signal {
    uint64_t *word;
    uint64_t value;
};

FARSHMEM_INLINE bool maps_member(const Member &me, int rank) {
    return !kMayBeTree || mapped_at_member(me, me.record, rank);
}

// In the library's own kernels, warps send to different members side by side. But the whole block
// stages long puts, in turn, so that the proxy can begin to send sooner. A program's kernel is
// spared the code and the shared memory for both.
constexpr size_t kLongPutBytes = 16 << 10;
#ifdef FARSHMEM_OWN_KERNELS
constexpr bool kSendsByWarps = true;
template <class Group> using SenderIn = typename Subgroups<Group>::Part;

FARSHMEM_INLINE uint64_t from_first_warp(Warp, uint64_t value) { return value; }

// The block must sync before it calls this again.
FARSHMEM_INLINE uint64_t from_first_warp(Block, uint64_t value) {
    __shared__ uint64_t cell;
    if (Block::rank() == 0) cell = value;
    sync_or_exit();
    return cell;
}

// A put and its signal, by a warp or the block. They take neighbouring slots: if the puts of
// several blocks were interleaved, all would arrive at once, and sending and receiving would not
// overlap.
template <class Group>
FARSHMEM_NOINLINE void stage_with_signal(Group, const char *call, Put put, Signal signal, int pe) {
    constexpr unsigned piece = FARSHMEM_PIECE_BYTES;
    constexpr uint64_t piece_units = uint64_t{piece / FARSHMEM_UNIT_BYTES} << 32;
    const auto bytes = unsigned(put.bytes);
    ProxyRequest request{call, pe, 0, 0, 0, 0};
    if (Subgroups<Group>::index() == 0)
        request.reserve<Warp>((bytes + piece - 1) / piece + 1, bytes);
    request.position = from_first_warp(Group{}, request.position);
    FARSHMEM_NO_UNROLL
    for (unsigned done = 0; done < bytes; done += piece) {
        const unsigned length = min_of(bytes - done, piece);
        copy_inline<Group, kCached, false, true>(staging_at(request.position), put.from + done,
                                                 length);
        Group::sync();
        request.code = slot_code(FARSHMEM_SLOT_PUT, length) | FARSHMEM_CODE_MORE;
        request.offset = heap_offset(put.to + done);
        if (Group::rank() == 0) fence_system(), request.post(); // as in move_piece
        request.position = request.position + piece_units + 1;
    }
    request.code = slot_code(FARSHMEM_SLOT_ATOMIC, sizeof signal.value, FARSHMEM_ATOMIC_SET) |
                   FARSHMEM_CODE_SIGNAL;
    request.offset = heap_offset(signal.word), request.operand = signal.value;
    if (Group::rank() == 0) request.post();
    Group::sync();
}
#else
constexpr bool kSendsByWarps = false;
template <class Group> using SenderIn = Group;
#endif

// Makes put_for(place, k), of about `bytes`, for each k below `count`, and then sends
// signal_for(place) unless the place is its own. The sources may be reused at once.
template <class Group, class PutFor, class SignalFor>
FARSHMEM_INLINE void send_to_line(const Task &task, const Line &line, int count, size_t bytes,
                                  PutFor put_for, SignalFor signal_for) {
    using Part = typename Subgroups<Group>::Part;
    using Sender = SenderIn<Group>;
    Spilled<int> turn;
    auto place = [&]() FARSHMEM_DEBUG_INLINE { return line.after_own(turn); };
    auto is_mapped = [&]() FARSHMEM_DEBUG_INLINE { return maps_member(task, line.rank(place())); };
    auto pe = [&]() FARSHMEM_DEBUG_INLINE { return member_pe(task.record, line.rank(place())); };
    [[maybe_unused]] const bool are_long = kMayBeTree && bytes >= kLongPutBytes;
    [[maybe_unused]] auto is_staged = [&]() FARSHMEM_DEBUG_INLINE {
        return count == 1 && !(route_to(task.call, pe()) & FARSHMEM_ROUTE_RDMA);
    };
    auto signal = [&]() FARSHMEM_DEBUG_INLINE {
        const Signal next = signal_for(place());
        if (!kMayBeTree) // a release, as the other is
            return store_release(mapped_at_member(task, next.word, line.rank(place())), next.value);
        send_signal(task, next.word, next.value, pe());
    };

    FARSHMEM_NO_UNROLL
    for (turn = kSendsByWarps ? Subgroups<Group>::index() : 0; turn < line.size;
         turn = turn + (kSendsByWarps ? Subgroups<Group>::count() : 1)) {
        if (is_mapped()) continue;
        if constexpr (kSendsByWarps) {
            if (is_staged() && !are_long)
                stage_with_signal(Warp{}, task.call, put_for(place(), 0), signal_for(place()),
                                  pe());
            if (is_staged()) continue;
        }
        FARSHMEM_NO_UNROLL
        for (Spilled<int> k = 0; k < count; k = k + 1)
            if (const Put put = put_for(place(), k); put.bytes)
                push<Sender>(task, put.to, put.from, put.bytes, line.rank(place()),
                             FARSHMEM_CODE_ANSWERED | FARSHMEM_CODE_MORE);
        Sender::sync();
        if (Sender::rank() == 0) signal();
        Sender::sync();
    }
    if constexpr (kSendsByWarps) {
        // The proxy takes slots in order, so none may be reserved while a warp awaits an answer.
        if (are_long) sync_or_exit(Group{});
        FARSHMEM_NO_UNROLL
        for (turn = 0; are_long && turn < line.size; turn = turn + 1)
            if (!is_mapped() && is_staged())
                stage_with_signal(Block{}, task.call, put_for(place(), 0), signal_for(place()),
                                  pe());
    }
    FARSHMEM_NO_UNROLL
    for (turn = 0; turn < line.size; turn = turn + 1) {
        if (!is_mapped()) continue;
        FARSHMEM_NO_UNROLL
        for (Spilled<int> k = 0; k < count; k = k + 1)
            if (const Put put = put_for(place(), k); put.bytes)
                push<Group>(task, put.to, put.from, put.bytes, line.rank(place()));
    }
    sync_or_exit(Group{});
    if (Subgroups<Group>::index() != 0) return;
    FARSHMEM_NO_UNROLL
    for (turn = Part::rank(); turn < line.size - 1; turn = turn + Part::size())
        if (is_mapped()) signal();
    Part::sync();
}

} // namespace farshmem
