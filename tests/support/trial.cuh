// One collective on bytes, with new input, and its check. All three go into a stream, with nothing
// between the PEs but the collective itself:
//
//     Trial trial = bench.trial(REDUCE, 100);
//     prepare(trial, stream), on_stream(trial, stream), verify(trial, stream);
#pragma once

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <string>

#include "gpu.cuh"

enum Kind {
    BROADCAST,
    COLLECT,
    FCOLLECT,
    ALLTOALL,
    ALLTOALLS,
    REDUCE,
    REDUCE_SCATTER,
    INSCAN,
    EXSCAN,
    KINDS
};

// Whether a call's length is that of a whole array, of which each member handles a part.
inline bool is_divided(Kind kind) { return kind == BROADCAST || kind == REDUCE || kind >= INSCAN; }

constexpr size_t KIB = 1024, GUARD = 32;
constexpr uint8_t UNTOUCHED = 0xa5;
constexpr int DEST_STRIDE = 2, SOURCE_STRIDE = 3;

struct Trial {
    Kind kind;
    shmem_team_t team;
    int rank, size, root;
    uint8_t *dest, *source;
    size_t bytes;
    unsigned seed;
    const unsigned *more_seed; // for a graph, whose arguments are fixed

    // In a collect, members give nothing, half, or all.
    __host__ __device__ size_t bytes_of(int member) const {
        return kind == COLLECT ? bytes * ((member + seed) % 3) / 2 : bytes;
    }

    __host__ __device__ size_t source_bytes() const {
        if (kind == ALLTOALLS) return size * bytes * SOURCE_STRIDE;
        return kind == ALLTOALL || kind == REDUCE_SCATTER ? size * bytes : bytes_of(rank);
    }

    __host__ __device__ size_t dest_bytes() const {
        if (kind == ALLTOALLS) return size * bytes * DEST_STRIDE;
        return kind >= COLLECT && kind <= ALLTOALL ? size * bytes : bytes;
    }

    // What the check covers, from GUARD bytes before `dest`.
    __host__ __device__ size_t extent() const {
        return 2 * GUARD + (dest == source && kind == REDUCE_SCATTER ? size * bytes : dest_bytes());
    }

    __device__ uint8_t datum(int member, size_t i) const {
        return mix(mix(i) + (seed + (more_seed ? *more_seed : 0)) * 4096ULL + member);
    }

    __device__ uint8_t sum(int members, size_t i) const {
        uint8_t total = 0;
        for (int member = 0; member < members; member++) total += datum(member, i);
        return total;
    }

    __device__ uint8_t collected(size_t i) const {
        for (int member = 0; member < size; i -= bytes_of(member++))
            if (i < bytes_of(member)) return datum(member, i);
        return UNTOUCHED;
    }

    __device__ uint8_t expected(size_t i) const {
        if (i >= dest_bytes()) return UNTOUCHED;
        switch (kind) {
        case BROADCAST:
            return datum(root, i);
        case ALLTOALL:
            return datum(int(i / bytes), rank * bytes + i % bytes);
        case ALLTOALLS:
            if (i % DEST_STRIDE) return UNTOUCHED;
            i /= DEST_STRIDE;
            return datum(int(i / bytes), (rank * bytes + i % bytes) * SOURCE_STRIDE);
        case REDUCE:
            return sum(size, i);
        case REDUCE_SCATTER:
            return sum(size, rank * bytes + i);
        case INSCAN:
            return sum(rank + 1, i);
        case EXSCAN:
            return sum(rank, i);
        default:
            return collected(i);
        }
    }
};

static __global__ void fill_trial(Trial t) {
    const size_t source_at = t.source - t.dest + GUARD;
    for (size_t i = thread_index(); i < t.extent(); i += thread_count())
        if (i - source_at >= t.source_bytes()) (t.dest - GUARD)[i] = UNTOUCHED;
    for (size_t i = thread_index(); i < t.source_bytes(); i += thread_count())
        t.source[i] = t.datum(t.rank, i);
}

static __global__ void check_trial(Trial t) {
    const bool in_place = size_t(t.source - t.dest) <= t.dest_bytes();
    bool right = true;
    for (size_t i = thread_index(); right && i < t.extent(); i += thread_count()) {
        const bool is_undefined =
            in_place && i - GUARD >= t.dest_bytes() && i - GUARD < t.source_bytes();
        right = is_undefined || DEVICE_EXPECT_EQ((t.dest - GUARD)[i], t.expected(i - GUARD));
    }
    for (size_t i = thread_index(); right && !in_place && i < t.source_bytes(); i += thread_count())
        right = DEVICE_EXPECT_EQ(t.source[i], t.datum(t.rank, i));
    if (!right && device_failures <= 4)
        printf("in kind %d, rank %d of %d, %llu bytes, seed %u, in place %d\n", t.kind, t.rank,
               t.size, static_cast<unsigned long long>(t.bytes), t.seed, in_place);
}

static __global__ void linger(unsigned microseconds) {
    for (unsigned i = 0; i < microseconds; i++) __nanosleep(1000);
}

inline dim3 blocks_for(const Trial &t) {
    return scaled(std::min<size_t>(t.extent() / 4096 + 1, 512), size_t{1});
}

// One member, a different one each time, comes late.
[[maybe_unused]] static void prepare(const Trial &t, cudaStream_t stream) {
    if (mix(t.seed) % t.size == unsigned(t.rank)) launch(linger, 1, 1, stream, scaled(40, 2));
    launch(fill_trial, blocks_for(t), scaled(256, 1), stream, t);
}

[[maybe_unused]] static void verify(const Trial &t, cudaStream_t stream) {
    launch(check_trial, blocks_for(t), scaled(256, 1), stream, t);
}

// Makes the trial's call by the names with this prefix and suffix, with any further arguments.
#define CALL_TRIAL(t, prefix, suffix, ...)                                                         \
    switch ((t).kind) {                                                                            \
    case BROADCAST:                                                                                \
        return prefix##_uchar_broadcast##suffix((t).team, (t).dest, (t).source, (t).bytes,         \
                                                (t).root, ##__VA_ARGS__);                          \
    case COLLECT:                                                                                  \
        return prefix##_uchar_collect##suffix((t).team, (t).dest, (t).source,                      \
                                              (t).bytes_of((t).rank), ##__VA_ARGS__);              \
    case ALLTOALLS:                                                                                \
        return prefix##_uchar_alltoalls##suffix((t).team, (t).dest, (t).source, DEST_STRIDE,       \
                                                SOURCE_STRIDE, (t).bytes, ##__VA_ARGS__);          \
        CALL_CASE(FCOLLECT, prefix##_uchar_fcollect##suffix, t, ##__VA_ARGS__);                    \
        CALL_CASE(ALLTOALL, prefix##_uchar_alltoall##suffix, t, ##__VA_ARGS__);                    \
        CALL_CASE(REDUCE, prefix##_uchar_sum_reduce##suffix, t, ##__VA_ARGS__);                    \
        CALL_CASE(REDUCE_SCATTER, shmemx_uchar_sum_reducescatter##suffix, t, ##__VA_ARGS__);       \
        CALL_CASE(INSCAN, prefix##_uchar_sum_inscan##suffix, t, ##__VA_ARGS__);                    \
        CALL_CASE(EXSCAN, prefix##_uchar_sum_exscan##suffix, t, ##__VA_ARGS__);                    \
    default:                                                                                       \
        break;                                                                                     \
    }                                                                                              \
    return -1
#define CALL_CASE(kind, function, t, ...)                                                          \
    case kind:                                                                                     \
        return function((t).team, (t).dest, (t).source, (t).bytes, ##__VA_ARGS__)

inline int on_stream(const Trial &t, cudaStream_t stream) {
    CALL_TRIAL(t, shmemx, _on_stream, stream);
}

[[maybe_unused]] static void run_on_stream(const Trial &t, cudaStream_t stream) {
    prepare(t, stream);
    EXPECT_EQ(on_stream(t, stream), 0);
    verify(t, stream);
}

// PE 1 comes so late that the others' blocks give up. Members differ in their numbers of blocks.
[[maybe_unused]] static void run_with_late_member(std::initializer_list<Trial> trials,
                                                  cudaStream_t stream) {
    EXPECT_EQ(shmemx_team_set_max_blocks(SHMEM_TEAM_WORLD, shmem_my_pe() == 2 ? 3 : 1000), 0);
    for (const Trial &t : trials) {
        prepare(t, stream);
        finish_all(stream);
        if (shmem_my_pe() == 1) usleep(250000);
        EXPECT_EQ(on_stream(t, stream), 0);
        verify(t, stream);
    }
    EXPECT_EQ(shmemx_team_set_max_blocks(SHMEM_TEAM_WORLD, INT_MAX), 0);
}

// Off the heap, with room for a trial's guards.
template <class T = uint8_t> T *private_array(size_t count) {
    T *array = nullptr;
    CUDA(cudaMalloc(&array, count * sizeof(T) + 4 * GUARD));
    return array;
}

// Whether a test must make do with little: in the emulator, or with many PEs on the network.
inline bool is_slow() {
    return EMULATED ||
           (shmem_n_pes() > 3 && shmem_team_n_pes(SHMEMX_TEAM_GPU_SHARED) < shmem_n_pes());
}

// Two buffers on the GPU heap, and the count of the trials made on them.
class Bench {
  public:
    // Collective. Each buffer has room for `bytes`.
    explicit Bench(size_t bytes)
        : dest(gpu_array<uint8_t>(bytes + 4 * GUARD)),
          source(gpu_array<uint8_t>(bytes + 4 * GUARD)) {}

    Trial trial(Kind kind, size_t bytes, shmem_team_t team = SHMEM_TEAM_WORLD) {
        const int size = shmem_team_n_pes(team);
        const int root = int(mix(~++seed) % size);
        return {kind, team,   shmem_team_my_pe(team), size, root, dest + GUARD, source, bytes,
                seed, nullptr};
    }

    // Members of one team must agree on this, though they may have been in different ones before.
    unsigned seed = 0;

  private:
    uint8_t *dest, *source;
};

inline Trial in_place(Trial t) {
    if (t.kind != ALLTOALLS) t.source = t.dest;
    return t;
}

inline Trial skewed(Trial t) {
    t.dest += mix(t.seed) % 16;
    t.source += t.seed % 3 ? mix(t.seed + 1) % 16 : mix(t.seed) % 16;
    return t;
}

inline std::vector<shmem_team_t> copies_of_world(int count) {
    std::vector<shmem_team_t> teams(count);
    for (shmem_team_t &team : teams)
        EXPECT_EQ(
            shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), nullptr, 0, &team), 0);
    return teams;
}

// Runs the section of a test that its argument names.
struct Section {
    const char *name;
    void (*run)(cudaStream_t);
};

inline int run_sections(int argc, char **argv, std::initializer_list<Section> sections) {
    cudaStream_t stream = start_gpu_test();
    EXPECT(argc > 1);
    for (int i = 1; i < argc; i++) {
        const Section *found =
            std::find_if(sections.begin(), sections.end(),
                         [&](const Section &s) { return std::string(s.name) == argv[i]; });
        EXPECT(found != sections.end());
        test_subject = found->name;
        found->run(stream);
        finish_all(stream);
    }
    return end_gpu_test(stream);
}
