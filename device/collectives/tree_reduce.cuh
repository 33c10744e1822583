// Reductions and scans on a team that is a tree. Partial results climb it in chunks, so a node's
// mates are combined before anything leaves the node. The tree fixes the order of the arithmetic.
#pragma once

#include "tree.cuh"

namespace farshmem {

// A buffer divided into trays, each of which holds a chunk's partial results: one tray for what
// comes in on each link, and a last one for what goes out.
template <class R> struct Trays {
    char *buffer;
    unsigned tray_bytes;
    int outgoing;
    R reducer;

    __device__ unsigned growth() const { return is_widened(reducer.type()) ? 2 : 1; }
    __device__ unsigned chunk_bytes() const { return tray_bytes / growth(); }
    __device__ unsigned filled(size_t bytes) const {
        return units_in(bytes) * UNIT_BYTES * growth();
    }
    __device__ char *tray(int index) const { return buffer + index * tray_bytes; }

    __device__ Partial read(int index, unsigned at) const {
        const auto *from = reinterpret_cast<const Unit *>(tray(index) + at * growth());
        return {from[0], growth() == 2 ? from[1] : Unit{}};
    }
    __device__ void write(int index, unsigned at, const Partial &partial) const {
        auto *to = reinterpret_cast<Unit *>(tray(index) + at * growth());
        to[0] = partial.low;
        if (growth() == 2) to[1] = partial.high;
    }
};

template <class R>
FARSHMEM_INLINE Trays<R> make_trays(const Job &job, char *buffer, unsigned bytes, R reducer) {
    const int links = lesser(job.size(), FARSHMEM_LINKS); // the most that any member has
    return {buffer, bytes / (links + 1) & ~unsigned{sizeof(Partial) - 1}, links, reducer};
}

// Combines this member's chunk with its children's. The result goes to `finished` if that is not
// null, and otherwise, unrounded, to the outgoing tray.
template <class G, class R>
FARSHMEM_OUTLINE void fold_subtree(const Job &job, const Trays<R> &shared_trays, Span chunk,
                                   char *finished) {
    const Trays<R> trays = shared_trays;
    const char *source = job.source + chunk.begin;
    const unsigned bytes = chunk.bytes, children = job.record->n_links - FIRST_CHILD;
    FARSHMEM_NO_UNROLL
    for (unsigned at = G::rank() * UNIT_BYTES; at < bytes; at += G::size() * UNIT_BYTES) {
        Partial result = widen(trays.reducer.type(), load_unit(source + at, bytes - at));
        in_batches<Thread, 2>(
            children, [&](int child) { return trays.read(FIRST_CHILD + child, at); },
            [&](int, const Partial &term) { result = trays.reducer(result, term); });
        if (finished)
            store_unit(finished + at, narrow(trays.reducer.type(), result), bytes - at);
        else
            trays.write(trays.outgoing, at, result);
    }
    G::sync();
}

template <class G, class R>
FARSHMEM_INLINE void send_up(const Job &job, const Trays<R> &trays, Span chunk) {
    send<G>(job, PARENT, trays.tray(job.record->links[PARENT].back), trays.tray(trays.outgoing),
            trays.filled(chunk.bytes));
}

// A tray is free for a call's first chunk, since the last call ended with word from the parent.
// Each later chunk waits for the parent to say so.
template <class G, class R>
FARSHMEM_INLINE void reduce_chunk(const Job &job, const Trays<R> &trays, Span chunk,
                                  char *finished) {
    farshmem_team *record = job.record;
    by_first<G>([&] {
        record->head.steps++;
        if (chunk.begin != 0) notify_children(job.call, record);
        await_children(job.call, record);
    });
    fold_subtree<G>(job, trays, chunk, has_parent(record) ? nullptr : finished);
    if (!has_parent(record)) return;
    if (chunk.begin != 0) by_first<G>([&] { await_link(job.call, record, PARENT); });
    send_up<G>(job, trays, chunk);
}

// Calls visit(chunk) for each chunk of the block that starts at `begin`.
template <class R, class Visit>
FARSHMEM_INLINE void for_each_chunk(const Job &job, const Trays<R> &trays, size_t begin,
                                    Visit visit) {
    FARSHMEM_NO_UNROLL
    for (size_t done = 0; done < job.bytes; done += trays.chunk_bytes())
        visit(Span{begin + done, lesser(job.bytes - done, trays.chunk_bytes())});
}

// The first member alone has the result, and all others get a copy of it.
template <class G, class R>
FARSHMEM_INLINE void reduce_tree(const Job &job, const Trays<R> &trays) {
    for_each_chunk(job, trays, 0,
                   [&](Span chunk) { reduce_chunk<G>(job, trays, chunk, job.dest + chunk.begin); });
    relay<G>(job, 0, job.dest, job.bytes);
}

// By the time a chunk reaches the top, every member has read as much of its source as that chunk
// can overwrite.
template <class G, class R>
FARSHMEM_INLINE void reduce_scatter_tree(const Job &job, const Trays<R> &trays) {
    char *finished = trays.tray(trays.outgoing);
    FARSHMEM_NO_UNROLL
    for (int rank = 0; rank < job.size(); rank++)
        for_each_chunk(job, trays, rank * job.bytes, [&](Span chunk) {
            reduce_chunk<G>(job, trays, chunk, finished);
            if (has_parent(job.record)) return;
            push<G>(job, job.dest + (chunk.begin - rank * job.bytes), finished, chunk.bytes, rank,
                    FARSHMEM_CODE_ANSWERED);
        });
    sync_members<G>(job, true);
}

// From the sum of all lower ranks, writes this member's result, and replaces each child's sum with
// the sum of all ranks below that child.
template <class G, class R>
FARSHMEM_OUTLINE void scan_subtree(const Job &job, const Trays<R> &trays, Span chunk) {
    const unsigned type = trays.reducer.type(), bytes = chunk.bytes;
    const bool is_first = !has_parent(job.record);
    FARSHMEM_NO_UNROLL
    for (unsigned at = G::rank() * UNIT_BYTES; at < bytes; at += G::size() * UNIT_BYTES) {
        Partial sum = widen(type, load_unit(job.source + chunk.begin + at, bytes - at));
        const Partial below = is_first ? Partial{} : trays.read(PARENT, at);
        if (!is_first) sum = trays.reducer(below, sum);
        const Unit result = narrow(type, job.kind == FARSHMEM_INCLUSIVE_SCAN ? sum : below);
        store_unit(job.dest + chunk.begin + at, result, bytes - at);
        FARSHMEM_NO_UNROLL
        for (int link = FIRST_CHILD; link < job.record->n_links; link++) {
            const Partial term = trays.read(link, at);
            trays.write(link, at, sum);
            sum = trays.reducer(sum, term);
        }
    }
    G::sync();
}

template <class G, class R> FARSHMEM_INLINE void scan_tree(const Job &job, const Trays<R> &trays) {
    farshmem_team *record = job.record;
    for_each_chunk(job, trays, 0, [&](Span chunk) {
        by_first<G>([&] {
            record->head.steps++;
            await_children(job.call, record);
        });
        if (has_parent(record)) {
            fold_subtree<G>(job, trays, chunk, nullptr);
            send_up<G>(job, trays, chunk);
            by_first<G>([&] { await_link(job.call, record, PARENT); });
        }
        scan_subtree<G>(job, trays, chunk);
        for_each_link_but(job, PARENT, [&](int link) {
            send<G>(job, link, trays.tray(PARENT), trays.tray(link), trays.filled(chunk.bytes));
        });
    });
}

template <class G, class R> FARSHMEM_OUTLINE void run_tree(Job &job, R reducer) {
    Trays<R> trays = make_trays(job, job.record->head.scratch, job.record->scratch_bytes, reducer);
    // Borrowing costs about as much as two more chunks.
    char *buffer = job.bytes > 3 * trays.chunk_bytes() ? borrow_buffer<G>(job) : nullptr;
    if (buffer) trays = make_trays(job, buffer, FARSHMEM_POOL_BYTES, reducer);
    if (job.kind == FARSHMEM_REDUCE)
        reduce_tree<G>(job, trays);
    else if (job.kind == FARSHMEM_REDUCE_SCATTER)
        reduce_scatter_tree<G>(job, trays);
    else
        scan_tree<G>(job, trays);
    if (buffer) return_buffer<G>(job);
}

} // namespace farshmem
