// How neighbours in a team's tree talk, on any path. Each direction of a link has one signal, and
// signals to one PE take effect in the order of sending. The group's first warp runs all that is
// here: its first thread acts, and the others help to wait.
#pragma once

#include "../p2p/atomics.cuh"
#include "../p2p/ordering.cuh"
#include "../p2p/spin.cuh"
#include "signature.cuh"

namespace farshmem {

constexpr int kParent = 0, kFirstChild = 1, kNoLink = -1;

// A team's signal words, when it is a tree.
struct TreeWords {
    uint64_t steps[FARSHMEM_LINKS + FARSHMEM_HOP_MEMBERS];
    uint64_t sums[FARSHMEM_LINKS]; // a prefix sum's, from each child
    uint64_t before, total;        // a prefix sum's, from the parent
    uint64_t
        sources[FARSHMEM_LINKS]; // an opening's, from each child; it uses `sums` and `total` too
};
static_assert(sizeof(TreeWords) <= FARSHMEM_SIGNAL_WORDS * sizeof(uint64_t), "they must fit");

FARSHMEM_INLINE TreeWords *words_of(const Member &me) {
    return reinterpret_cast<TreeWords *>(signals_of(me.record));
}

FARSHMEM_INLINE bool has_parent(const Member &me) { return me.rank() != 0; }

// A signal holds, from the top: the number of the call, the call's hash, and the step within the
// call. Every call sends both ways on every link, so neighbours are never more than one call apart.
constexpr unsigned kHashShift = 30, kCallShift = kHashShift + kHashBits;
constexpr uint64_t kOneCall = uint64_t{1} << kCallShift;

FARSHMEM_INLINE uint64_t call_in(uint64_t signal) { return signal & -kOneCall; }

template <class Group> FARSHMEM_INLINE void begin_tree_call(const Member &me) {
    uint64_t &steps = me.record->head.steps;
    if (Group::rank() == 0) steps = (call_in(steps) + kOneCall) | uint64_t{me.hash} << kHashShift;
}

template <class Group> FARSHMEM_INLINE void next_step(const Member &me) {
    if (Group::rank() == 0) me.record->head.steps++;
}

// Runs `control` in the group's first warp, between two syncs of the group.
template <class Group, class Control> FARSHMEM_INLINE void by_first_warp(Control control) {
    Group::sync();
    if (Subgroups<Group>::index() == 0) control();
    Group::sync();
}

template <class Visit> FARSHMEM_INLINE void for_each_child(const Member &me, Visit visit) {
    FARSHMEM_NO_UNROLL
    for (Spilled<int> link = kFirstChild; link < me.record->n_links; link = link + 1) visit(link);
}

FARSHMEM_INLINE void send_signal(const Member &me, uint64_t *word, uint64_t value, int pe) {
    atomic<FARSHMEM_ATOMIC_SET, FARSHMEM_CODE_SIGNAL, kOwnedByLibrary>(me.call, word, value, pe);
}

// A word that the link's next signal releases. The two travel in one message.
FARSHMEM_INLINE void tell_link(const Member &me, int link, uint64_t *word, uint64_t value) {
    put_value<kOwnedByLibrary, FARSHMEM_CODE_MORE>(me.call, word, value, me.record->links[link].pe);
}

// A release of all before it, to the acquire in await_link.
FARSHMEM_NOINLINE_64_REGS void signal_link(const Member &me, int link) {
    const farshmem_link &to = me.record->links[link];
    // A signal through the proxy FIFO orders only the puts that went the same way.
    if (!(state.routes[to.pe] & FARSHMEM_ROUTE_MAPPED)) fence_system();
    send_signal(me, &words_of(me)->steps[to.back], me.record->head.steps, to.pe);
}

template <class Group> FARSHMEM_INLINE void notify_link(const Member &me, int link) {
    if (Group::rank() == 0) signal_link(me, link);
}

// Looks at every link, since members that disagree may also differ on which one they wait for.
FARSHMEM_INLINE int find_mismatch_in_tree(const Member &me) {
    FARSHMEM_NO_UNROLL
    for (int link = has_parent(me) ? kParent : kFirstChild; link < me.record->n_links; link++) {
        const uint64_t signal = load_relaxed(&words_of(me)->steps[link]);
        const uint64_t differences = signal ^ me.record->head.steps;
        if (differences < kOneCall && differences >> kHashShift) return me.record->links[link].rank;
    }
    return kAllAgree;
}

// In a hop through the inbox, a member that is no neighbour is awaited as the link kFirstHop + its
// rank.
constexpr int kFirstHop = FARSHMEM_LINKS;

FARSHMEM_INLINE int rank_at(const Member &me, int link) {
    return link < kFirstHop ? me.record->links[link].rank : link - kFirstHop;
}

FARSHMEM_INLINE uint64_t hop_signal(const Member &me) {
    return uint64_t{me.record->head.exchanges} << 32 | me.hash;
}

// A member that is in the next hop or call has agreed with this one.
FARSHMEM_INLINE bool has_signal(const Member &me, int link) {
    const uint64_t signal = load_polled(&words_of(me)->steps[link]);
    if (link >= kFirstHop)
        return signal == hop_signal(me) || uint32_t(signal >> 32) == me.record->head.exchanges + 1;
    const uint64_t steps = me.record->head.steps;
    if ((signal ^ steps) >> kHashShift == 0) return signal >= steps;
    return call_in(signal) == call_in(steps) + kOneCall;
}

// False if the wait has failed. By a warp it calls only note_awaiting, and so spares
// registers.
template <class Part>
FARSHMEM_NOINLINE_64_REGS bool await_signal(const Member &me, int awaited_link) {
    const Spilled<int> link = awaited_link;
    auto has_come = [&] { return has_signal(me, link); };
    auto should_give_up = [&] { return find_mismatch_in_tree(me) != kAllAgree; };
    auto note = [&](uint32_t since) {
        note_awaiting(me.call, me.record, since, {rank_at(me, link), 0});
    };
    const bool has_succeeded = group_spin_until<Part>(has_come, note, should_give_up);
    acquire_after_polling();
    return has_succeeded;
}

template <class Group, class Link>
FARSHMEM_INLINE void await_link(const Member &me, const Link &link) {
    using Part = typename Subgroups<Group>::Part;
    if (FARSHMEM_LIKELY(await_signal<Part>(me, link))) return;
    if (Part::rank() == 0) report_mismatch(me.call, me.record, find_mismatch_in_tree(me));
    Part::sync();
    fail_awaiting(me.call, me.record, rank_at(me, link), 0);
}

// For a call in which this member would otherwise wait for its parent before telling it anything.
// Two that disagreed could then both wait, and neither find out. Comes before the first step.
template <class Group> FARSHMEM_INLINE void announce_call(const Member &me) {
    if (has_parent(me)) notify_link<Group>(me, kParent);
}

template <class Group> FARSHMEM_INLINE void notify_children(const Member &me) {
    for_each_child(me, [&](int link) { notify_link<Group>(me, link); });
}

template <class Group> FARSHMEM_INLINE void await_children(const Member &me) {
    for_each_child(me, [&](const Spilled<int> &link) { await_link<Group>(me, link); });
}

// This and the next are for a thread or a warp.
template <class Group> FARSHMEM_NOINLINE_64_REGS void sync_tree(const Member &me) {
    next_step<Group>(me);
    await_children<Group>(me);
    if (has_parent(me)) {
        notify_link<Group>(me, kParent);
        await_link<Group>(me, +kParent);
    }
    notify_children<Group>(me);
}

// A sync that also fills in the record's prefix sum.
template <class Group>
FARSHMEM_NOINLINE_64_REGS void prefix_sum_tree(const Member &me, uint64_t own_term) {
    const Spilled<uint64_t> term = own_term;
    auto sum = [&]() -> farshmem_prefix_sum & { return me.record->prefix_sum; };
    next_step<Group>(me);
    await_children<Group>(me);
    if (Group::rank() == 0) {
        sum() = {term, 0, term, 0};
        for_each_child(me, [&](int link) { sum().through += words_of(me)->sums[link]; });
        sum().total = sum().through;
        if (has_parent(me)) {
            tell_link(me, kParent, &words_of(me)->sums[me.record->links[kParent].back],
                      sum().through);
            signal_link(me, kParent);
        }
    }
    if (has_parent(me)) await_link<Group>(me, +kParent);
    if (Group::rank() != 0) return;
    if (has_parent(me)) {
        sum().before = words_of(me)->before;
        sum().through += sum().before;
        sum().total = words_of(me)->total;
    }

    Spilled<uint64_t> before = sum().before + sum().term;
    for_each_child(me, [&](const Spilled<int> &link) {
        tell_link(me, link, &words_of(me)->before, before);
        tell_link(me, link, &words_of(me)->total, sum().total);
        before = before + words_of(me)->sums[link];
        signal_link(me, link);
    });
}

} // namespace farshmem
