// The collectives that only move bytes, on a team that is a tree.
#pragma once

#include "arithmetic.cuh"
#include "push.cuh"

namespace farshmem {

// A long message goes down the tree in pieces, so that all its links are busy at once.
constexpr size_t RELAY_PIECE_BYTES = 256 << 10;

// Above this total, a collect is quicker when every member's NIC sends its own block.
constexpr size_t GATHER_MOST_BYTES = 32 << 10;

// Runs `control` in the group's first thread, between two syncs of the group.
template <class G, class Control> FARSHMEM_INLINE void by_first(Control control) {
    G::sync();
    if (G::rank() == 0) control();
    G::sync();
}

// The signal follows the data, and the source may be reused at once.
template <class G>
FARSHMEM_INLINE void send(const Job &job, int link, char *to, const char *from, size_t bytes) {
    push<G>(job, to, from, bytes, job.record->links[link].rank,
            FARSHMEM_CODE_ANSWERED | FARSHMEM_CODE_MORE);
    by_first<G>([&] { notify_link(job.call, job.record, link); });
}

template <class Visit>
FARSHMEM_INLINE void for_each_link_but(const Job &job, int excepted, Visit visit) {
    FARSHMEM_NO_UNROLL
    for (int link = job.record->n_links - 1; link >= (has_parent(job.record) ? 0 : 1); link--)
        if (link != excepted) visit(link);
}

FARSHMEM_INLINE int link_towards(const Job &job, int rank) {
    if (rank == job.rank()) return NO_LINK;
    if (rank < job.rank() || rank >= job.record->subtree_end) return PARENT;
    int link = job.record->n_links - 1;
    while (job.record->links[link].rank > rank) link--;
    return link;
}

// Spreads `from` on the member of rank `origin` to the `dest` of all others, which must be ready.
template <class G>
FARSHMEM_OUTLINE void relay(const Job &job, int origin, const char *from, size_t bytes) {
    const int upstream = link_towards(job, origin);
    if (upstream != NO_LINK) from = job.dest;
    FARSHMEM_NO_UNROLL
    for (size_t done = 0; done < bytes; done += RELAY_PIECE_BYTES) {
        by_first<G>([&] {
            job.record->head.steps++;
            if (upstream != NO_LINK) await_link(job.call, job.record, upstream);
        });
        for_each_link_but(job, upstream, [&](int link) {
            send<G>(job, link, job.dest + done, from + done,
                    lesser(bytes - done, RELAY_PIECE_BYTES));
        });
    }
}

// Says that this member's `dest` is ready on link `from`, and waits to hear the same on the others.
FARSHMEM_OUTLINE void invite_from(const Job &job, int from) {
    job.record->head.steps++;
    if (from != NO_LINK) notify_link(job.call, job.record, from);
    for_each_link_but(job, from, [&](int link) { await_link(job.call, job.record, link); });
}

template <class G> FARSHMEM_INLINE void broadcast_tree(const Job &job) {
    by_first<G>([&] { invite_from(job, link_towards(job, job.root)); });
    relay<G>(job, job.root, job.source, job.bytes);
    if (job.rank() == job.root && !job.spares_root)
        push<G>(job, job.dest, job.source, job.bytes, job.rank());
}

// A subtree's blocks are next to each other, so each member passes them up as one.
template <class G> FARSHMEM_OUTLINE void gather(const Job &job, Span subtree) {
    farshmem_team *record = job.record;
    push<G>(job, job.dest + subtree.begin, job.source, job.bytes, job.rank());
    by_first<G>([&] {
        record->head.steps++;
        notify_children(job.call, record); // this member's `dest` is ready
        await_children(job.call, record);
        if (has_parent(record)) await_link(job.call, record, PARENT);
    });
    char *blocks = job.dest + subtree.begin;
    if (has_parent(record)) send<G>(job, PARENT, blocks, blocks, subtree.bytes);
}

template <class G> FARSHMEM_INLINE void collect_tree(Job &job) {
    const size_t place = find_place<G>(job);
    const bool is_uneven = job.kind == FARSHMEM_COLLECT;
    const size_t total = is_uneven ? job.record->tally.total : job.size() * job.bytes;
    if (total == 0) return;
    if (total <= GATHER_MOST_BYTES) {
        const size_t end =
            is_uneven ? job.record->tally.through : job.record->subtree_end * job.bytes;
        gather<G>(job, {place, end - place});
        return relay<G>(job, 0, job.dest, total);
    }
    if (!is_uneven) sync_members<G>(job);
    push_to_all<G>(job, place, {0, job.bytes});
    sync_members<G>(job, true);
}

// Holds each piece of the other member's block in the scratch while it puts this member's.
template <class G> FARSHMEM_OUTLINE void swap_tree(const Job &job, char *held, size_t room) {
    for_each_member(job, [&](int rank) {
        const Span half = half_to_swap(job, {0, job.bytes}, rank);
        FARSHMEM_NO_UNROLL
        for (size_t done = 0; done < half.bytes; done += room) {
            const size_t bytes = lesser(half.bytes - done, room);
            char *mine = job.dest + rank * job.bytes + half.begin + done;
            char *theirs = job.dest + job.rank() * job.bytes + half.begin + done;
            get<G>(job.call, held, theirs, bytes, member_pe(job.record, rank));
            push<G>(job, theirs, mine, bytes, rank, FARSHMEM_CODE_ANSWERED);
            G::sync();
            push<G>(job, mine, held, bytes, job.rank());
        }
    });
}

template <class G> FARSHMEM_INLINE void alltoall_tree(const Job &job) {
    const bool is_swap = job.kind == FARSHMEM_ALLTOALL && job.dest == job.source;
    const bool borrows = is_swap && job.bytes > job.record->scratch_bytes;
    char *buffer = borrows ? borrow_buffer<G>(job) : nullptr;
    if (!borrows) sync_members<G>(job);
    if (is_swap)
        swap_tree<G>(job, buffer ? buffer : job.record->head.scratch,
                     buffer ? unsigned{FARSHMEM_POOL_BYTES} : job.record->scratch_bytes);
    else if (job.kind == FARSHMEM_ALLTOALL)
        push_to_each<G>(job, {0, job.bytes});
    else
        push_strided<G>(job, {0, job.bytes});
    sync_members<G>(job, true);
    if (buffer) return_buffer<G>(job);
}

template <class G> FARSHMEM_OUTLINE void run_tree(Job &job, Mover) {
    if (job.kind == FARSHMEM_BROADCAST) return broadcast_tree<G>(job);
    if (job.kind == FARSHMEM_COLLECT || job.kind == FARSHMEM_FCOLLECT) return collect_tree<G>(job);
    alltoall_tree<G>(job);
}

} // namespace farshmem
