// Everything that a kernel can do with a team. One thread, warp or block of each member makes the
// call. A small collective on a flat team is inline; the rest is out of line.
#pragma once

#include "lone_threads.cuh"
#include "long_call.cuh"
#include "tree_reduce.cuh"
#include "tree_short.cuh"

namespace farshmem {

// A constant `kind` folds away.
FARSHMEM_INLINE void check_arguments(const Team &team, unsigned kind,
                                     const farshmem_collective &c) {
    if (kind == FARSHMEM_ALLTOALLV) return; // its checks need the counts
    if (kind == FARSHMEM_BROADCAST && unsigned(c.root) >= unsigned(team.size))
        fail(team.call, FARSHMEM_FAULT_PE, int64_t{c.root}, team.size);
    if (kind == FARSHMEM_ALLTOALL_STRIDED && (c.dest_stride < 1 || c.source_stride < 1))
        fail(team.call, FARSHMEM_FAULT_STRIDE, c.dest_stride, c.source_stride);
    const farshmem_extents extents = farshmem_extents_of(kind, &c, team.size);
    check_array(team.call, c.source, extents.source);
    check_array(team.call, c.dest, extents.dest);
    if (FARSHMEM_UNLIKELY(farshmem_buffers_clash(kind, &c, extents, team.rank)))
        fail(team.call, FARSHMEM_FAULT_OVERLAP, reinterpret_cast<uintptr_t>(c.dest),
             reinterpret_cast<uintptr_t>(c.source));
}

// Claims the team, and checks all that this member can check alone.
template <class Group>
FARSHMEM_INLINE Team begin_call(const char *call, unsigned kind, const farshmem_collective &c) {
    const Signature signature(kind, c);
    farshmem_team *record = record_of(call, c.team);
    const Team team = load_team(call, record, signature.hash());
    const uint32_t running = // on its way with the loads
        claim_team<Group>(record, signature.words[FARSHMEM_SIGNATURE_OPERATION]);
    publish_signature<Group>(record, signature, kind == FARSHMEM_ALLTOALL_STRIDED);
    check_team(call, team, c.team);
    check_idle(call, record, running);
    check_arguments(team, kind, c);
    return team;
}

FARSHMEM_INLINE Task make_task(const Team &team, unsigned kind, const farshmem_collective &c) {
    Task task = {{team.call, team.record, team.hash},
                 c,
                 c.bytes,
                 {team.scratch, team.record->scratch_bytes, nullptr}};
    task.kind = kind;
    return task;
}

// The methods in which members reach into each other's buffers, once those are ready.
template <class Group, Kind kind, class Combiner>
FARSHMEM_INLINE void run_on_buffers(Task &task, Combiner reducer) {
    if (is_tree(task))
        run_tree<Group, kind>(task, reducer);
    else
        run_flat<Group, kind>(task, reducer);
}

// Even a call with no data must check that the other members have none.
FARSHMEM_INLINE bool is_only_a_sync(unsigned kind, const farshmem_collective &c) {
    return c.bytes == 0 && !farshmem_is_uneven(kind);
}

template <class Group, Kind kind, class Combiner>
FARSHMEM_INLINE void run_task(Task &task, Combiner reducer) {
    if (is_tree(task)) by_first_warp<Group>([&] { begin_tree_call<Group>(task); });
    if (is_only_a_sync(kind, task)) {
        sync_members<Group>(task);
    } else if (farshmem_goes_in_one_hop(task.record, kind, task.bytes)) {
        run_one_hop<Group, kind>(task, reducer);
    } else if (farshmem_goes_in_two_hops(task.record, kind, task.bytes)) {
        if constexpr (kind == FARSHMEM_REDUCE) reduce_in_two_hops<Group>(task, reducer);
    } else if (farshmem_goes_on_copies(task.record, kind, task.bytes)) {
        run_on_copies<Group>(task, [&] { run_tree<Group, kind>(task, reducer); });
    } else {
        open_call<Group, kind>(task);
        run_on_buffers<Group, kind>(task, reducer);
        close_call<Group>(task);
    }
}

template <class Group, Kind kind, class Combiner = NoReducer>
FARSHMEM_INLINE int run_collective(const char *call, const farshmem_collective &c,
                                   Combiner reducer = {}) {
    Group::sync();
    const Team team = begin_call<Group>(call, kind, c);
    if (FARSHMEM_LIKELY(goes_as_packets<Group>(team, kind, c.bytes))) {
        exchange_packets<Group, kind>(team, c, reducer);
        release_team<Group>(team.record);
    } else {
        Task task = make_task(team, kind, c);
        run_task<Group, kind>(task, reducer);
        Group::sync();
        release_team<Group>(task.record);
    }
    Group::sync();
    return 0;
}

FARSHMEM_INLINE farshmem_collective describe(shmem_team_t team, void *dest, const void *source,
                                             size_t bytes) {
    farshmem_collective c = {};
    c.dest = static_cast<char *>(dest);
    c.source = static_cast<const char *>(source);
    c.bytes = bytes;
    c.team = team;
    return c;
}

template <class Group> FARSHMEM_INLINE int barrier(const char *call, shmem_team_t team) {
    synchronize<Group>(call, team, true);
    return 0;
}

template <class Group> FARSHMEM_INLINE int team_sync(const char *call, shmem_team_t team) {
    synchronize<Group>(call, team, false);
    return 0;
}

template <class Group>
FARSHMEM_INLINE int broadcast(const char *call, shmem_team_t team, void *dest, const void *source,
                              size_t bytes, int root) {
    farshmem_collective c = describe(team, dest, source, bytes);
    c.root = root;
    return run_collective<Group, FARSHMEM_BROADCAST>(call, c);
}

template <class Group>
FARSHMEM_INLINE int collect(const char *call, shmem_team_t team, void *dest, const void *source,
                            size_t bytes) {
    return run_collective<Group, FARSHMEM_COLLECT>(call, describe(team, dest, source, bytes));
}

template <class Group>
FARSHMEM_INLINE int fcollect(const char *call, shmem_team_t team, void *dest, const void *source,
                             size_t bytes) {
    return run_collective<Group, FARSHMEM_FCOLLECT>(call, describe(team, dest, source, bytes));
}

template <class Group>
FARSHMEM_INLINE int alltoall(const char *call, shmem_team_t team, void *dest, const void *source,
                             size_t bytes) {
    return run_collective<Group, FARSHMEM_ALLTOALL>(call, describe(team, dest, source, bytes));
}

template <class Group>
FARSHMEM_INLINE int alltoalls(const char *call, shmem_team_t team, void *dest, const void *source,
                              ptrdiff_t dst, ptrdiff_t sst, size_t nelems, size_t width) {
    if (dst == 1 && sst == 1) return alltoall<Group>(call, team, dest, source, nelems * width);
    farshmem_collective c = describe(team, dest, source, nelems * width);
    c.width = uint32_t(width);
    c.dest_stride = dst;
    c.source_stride = sst;
    return run_collective<Group, FARSHMEM_ALLTOALL_STRIDED>(call, c);
}

template <class Group, Kind kind, farshmem_type type, farshmem_reduce_op op>
FARSHMEM_INLINE int compute(const char *call, shmem_team_t team, void *dest, const void *source,
                            size_t nelems) {
    farshmem_collective c = describe(team, dest, source, nelems * farshmem_width_of(type));
    c.type = type;
    c.op = op;
    return run_collective<Group, kind>(call, c, Reducer<type, op>{});
}

template <class Group, farshmem_type type, farshmem_reduce_op op>
FARSHMEM_INLINE int reduce(const char *call, shmem_team_t team, void *dest, const void *source,
                           size_t nelems) {
    return compute<Group, FARSHMEM_REDUCE, type, op>(call, team, dest, source, nelems);
}

template <class Group, farshmem_type type, farshmem_reduce_op op>
FARSHMEM_INLINE int reduce_scatter(const char *call, shmem_team_t team, void *dest,
                                   const void *source, size_t nelems) {
    return compute<Group, FARSHMEM_REDUCE_SCATTER, type, op>(call, team, dest, source, nelems);
}

template <class Group, farshmem_type type>
FARSHMEM_INLINE int inscan(const char *call, shmem_team_t team, void *dest, const void *source,
                           size_t nelems) {
    return compute<Group, FARSHMEM_INCLUSIVE_SCAN, type, FARSHMEM_REDUCE_SUM>(call, team, dest,
                                                                              source, nelems);
}

template <class Group, farshmem_type type>
FARSHMEM_INLINE int exscan(const char *call, shmem_team_t team, void *dest, const void *source,
                           size_t nelems) {
    return compute<Group, FARSHMEM_EXCLUSIVE_SCAN, type, FARSHMEM_REDUCE_SUM>(call, team, dest,
                                                                              source, nelems);
}

} // namespace farshmem
