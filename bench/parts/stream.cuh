// Calls on a stream.
#pragma once

#include "harness.cuh"

namespace stream {

template <class Call> std::function<void(const Run &)> repeated(Call call) {
    return [call](const Run &run) {
        for (size_t i = 0; i < run.count; i++) call(run, run.arena, run.size / sizeof(float));
        nvshmemx_quiet_on_stream(run.stream);
        finish(run);
    };
}

inline void put_signal(const Run &run, const Arena &arena, size_t floats) {
    nvshmemx_float_put_signal_on_stream(arena.target, arena.source, floats, arena.signal, 1,
                                        NVSHMEM_SIGNAL_ADD, run.peer, run.stream);
}

inline void barrier(const Run &run, const Arena &, size_t) {
    nvshmemx_barrier_all_on_stream(run.stream);
}

inline void sum(const Run &run, const Arena &arena, size_t floats) {
    nvshmemx_float_sum_reduce_on_stream(NVSHMEM_TEAM_WORLD, arena.target, arena.source, floats,
                                        run.stream);
}

inline void broadcast(const Run &run, const Arena &arena, size_t floats) {
    nvshmemx_float_broadcast_on_stream(NVSHMEM_TEAM_WORLD, arena.target, arena.source, floats, 0,
                                       run.stream);
}

inline void fcollect(const Run &run, const Arena &arena, size_t floats) {
    nvshmemx_float_fcollect_on_stream(NVSHMEM_TEAM_WORLD, arena.target, arena.source, floats,
                                      run.stream);
}

inline void alltoall(const Run &run, const Arena &arena, size_t floats) {
    nvshmemx_float_alltoall_on_stream(NVSHMEM_TEAM_WORLD, arena.target, arena.source, floats,
                                      run.stream);
}

// The size of an fcollect or an all-to-all is what one PE gives to one other.
inline std::vector<Benchmark> benchmarks(const Arena &arena) {
    const size_t share = arena.bytes / nvshmem_n_pes();
    return {
        {"stream.put_signal", Actors::FIRST, Effect::PUT, 8, ANY_SIZE, repeated(put_signal)},
        {"stream.barrier", Actors::ALL, Effect::NONE, 0, 0, repeated(barrier)},
        {"stream.sum", Actors::ALL, Effect::SUM, 8, ANY_SIZE, repeated(sum)},
        {"stream.broadcast", Actors::ALL, Effect::PUT, 8, ANY_SIZE, repeated(broadcast)},
        {"stream.fcollect", Actors::ALL, Effect::PUT, 8, share, repeated(fcollect)},
        {"stream.alltoall", Actors::ALL, Effect::PUT, 8, share, repeated(alltoall)},
    };
}

} // namespace stream
