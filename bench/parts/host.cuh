// Calls from the host, on either heap.
#pragma once

#include "harness.cuh"

namespace host {

inline void put(const Run &run) {
    for (size_t i = 0; i < run.count; i++) {
        nvshmem_putmem(run.arena.target, run.arena.source, run.size, run.peer);
        nvshmem_quiet();
    }
}

inline void put_rate(const Run &run) {
    for (size_t i = 0; i < run.count; i++) {
        const size_t at = run.arena.place(i, run.size);
        nvshmem_putmem_nbi(run.arena.target + at, run.arena.source + at, run.size, run.peer);
    }
    nvshmem_quiet();
}

inline void get(const Run &run) {
    for (size_t i = 0; i < run.count; i++)
        nvshmem_getmem(run.arena.target, run.arena.source, run.size, run.peer);
}

inline void barriers(const Run &run) {
    for (size_t i = 0; i < run.count; i++) barrier();
}

inline void sum(const Run &run) {
    for (size_t i = 0; i < run.count; i++)
        nvshmem_float_sum_reduce(NVSHMEM_TEAM_WORLD, run.arena.target, run.arena.source,
                                 run.size / sizeof(float));
}

#ifdef SHMEM_MAJOR_VERSION

inline void fetch_add(const Run &run) {
    for (size_t i = 0; i < run.count; i++)
        shmem_uint64_atomic_fetch_add(run.arena.counter, 1, run.peer);
}

inline void round_trip(const Run &run) {
    const Arena &arena = run.arena;
    for (uint64_t i = 1; i <= run.count; i++) {
        if (run.me != 0) shmem_signal_wait_until(arena.signal, SHMEM_CMP_GE, i);
        shmem_putmem_signal_nbi(arena.target, arena.source, run.size, arena.signal, i,
                                SHMEM_SIGNAL_SET, run.me == 0 ? run.peer : 0);
        if (run.me == 0) shmem_signal_wait_until(arena.signal, SHMEM_CMP_GE, i);
    }
}

inline const std::vector<Benchmark> on_host_heap = {
    {"cpu.put", Actors::FIRST, Effect::PUT, 8, ANY_SIZE, put},
    {"cpu.put_rate", Actors::FIRST, Effect::PUT, 8, ANY_SIZE, put_rate},
    {"cpu.get", Actors::FIRST, Effect::GET, 8, ANY_SIZE, get},
    {"cpu.fetch_add", Actors::FIRST, Effect::COUNT, 8, 8, fetch_add},
    {"cpu.round_trip", Actors::PAIR, Effect::PUT, 8, ANY_SIZE, round_trip},
    {"cpu.barrier", Actors::ALL, Effect::NONE, 0, 0, barriers},
    {"cpu.sum", Actors::ALL, Effect::SUM, 8, ANY_SIZE, sum},
};

#else

inline const std::vector<Benchmark> on_host_heap; // NVSHMEM has none

#endif

inline const std::vector<Benchmark> on_gpu_heap = {
    {"host.put", Actors::FIRST, Effect::PUT, 8, ANY_SIZE, put},
    {"host.put_rate", Actors::FIRST, Effect::PUT, 8, ANY_SIZE, put_rate},
    {"host.get", Actors::FIRST, Effect::GET, 8, ANY_SIZE, get},
    {"host.barrier", Actors::ALL, Effect::NONE, 0, 0, barriers},
    {"host.sum", Actors::ALL, Effect::SUM, 8, ANY_SIZE, sum},
};

} // namespace host
