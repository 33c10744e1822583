// How neighbours in a team's tree talk, on any path. Each direction of a link has one signal, which
// carries the number of the step, and signals to one PE take effect in the order of sending. The
// group's first thread does all that is here.
#pragma once

#include "../atomics.cuh"
#include "../order.cuh"
#include "../spinner.cuh"
#include "team.cuh"

namespace farshmem {

constexpr int PARENT = 0, FIRST_CHILD = 1, NO_LINK = -1;

// A team's signal words, when it is a tree.
struct TreeWords {
    uint64_t steps[FARSHMEM_LINKS];
    uint64_t sums[FARSHMEM_LINKS]; // a tally's, from each child
    uint64_t before, total;        // a tally's, from the parent
};
static_assert(sizeof(TreeWords) <= FARSHMEM_FLAT_MEMBERS * sizeof(uint64_t), "they must fit");

FARSHMEM_INLINE TreeWords *words_of(const farshmem_team *record) {
    return reinterpret_cast<TreeWords *>(signals_of(record));
}

FARSHMEM_INLINE bool has_parent(const farshmem_team *record) { return record->head.rank != 0; }

// A release of all before it, to the acquire in await_link.
FARSHMEM_OUTLINE void notify_link(const char *call, const farshmem_team *record, int link) {
    const farshmem_link &to = record->links[link];
    // A signal through the ring orders only the puts that went the same way.
    if (!(state.routes[to.pe] & FARSHMEM_ROUTE_MAPPED)) fence_system();
    signal_op<FARSHMEM_CODE_SIGNAL>(call, &words_of(record)->steps[to.back], record->head.steps,
                                    SHMEM_SIGNAL_SET, to.pe);
}

FARSHMEM_OUTLINE void await_link(const char *call, const farshmem_team *record, int link) {
    const uint64_t *signal = &words_of(record)->steps[link];
    const uint64_t step = record->head.steps;
    for (Spinner spinner; load_acquire(signal) < step;)
        if (spinner.pause()) fail_awaiting(call, record, record->links[link].rank, 0);
}

FARSHMEM_INLINE void notify_children(const char *call, const farshmem_team *record) {
    FARSHMEM_NO_UNROLL
    for (int link = FIRST_CHILD; link < record->n_links; link++) notify_link(call, record, link);
}

FARSHMEM_INLINE void await_children(const char *call, const farshmem_team *record) {
    FARSHMEM_NO_UNROLL
    for (int link = FIRST_CHILD; link < record->n_links; link++) await_link(call, record, link);
}

FARSHMEM_OUTLINE void sync_tree(const char *call, farshmem_team *record) {
    record->head.steps++;
    await_children(call, record);
    if (has_parent(record)) {
        notify_link(call, record, PARENT);
        await_link(call, record, PARENT);
    }
    notify_children(call, record);
}

// A sync that also fills in the record's tally.
FARSHMEM_OUTLINE void tally_tree(const char *call, farshmem_team *record, uint64_t term) {
    TreeWords *words = words_of(record);
    record->head.steps++;
    await_children(call, record);
    uint64_t sum = term;
    FARSHMEM_NO_UNROLL
    for (int link = FIRST_CHILD; link < record->n_links; link++) sum += words->sums[link];

    farshmem_tally &tally = record->tally;
    tally = {term, 0, sum, sum};
    if (has_parent(record)) {
        put_value(call, &words->sums[record->links[PARENT].back], sum, record->links[PARENT].pe);
        notify_link(call, record, PARENT);
        await_link(call, record, PARENT);
        tally = {term, words->before, words->before + sum, words->total};
    }

    uint64_t before = tally.before + term;
    FARSHMEM_NO_UNROLL
    for (int link = FIRST_CHILD; link < record->n_links; link++) {
        put_value(call, &words->before, before, record->links[link].pe);
        put_value(call, &words->total, tally.total, record->links[link].pe);
        before += words->sums[link];
        notify_link(call, record, link);
    }
}

} // namespace farshmem
