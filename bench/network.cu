// What the GPU costs over a network: kernels between GPU heaps, beside the host between host heaps.
// Two PEs; on one machine, set FARSHMEM_PES_PER_NODE=1. Each figure is the median of five, includes
// delivery, and has its result checked.
#include <shmem.h>
#include <shmemx.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

constexpr size_t WORDS = 4 << 20, BYTES = WORDS * sizeof(long);
constexpr long SCALARS = 1 << 20;
constexpr int ROUNDS = 500, BLOCKS = 16, THREADS = 256;

__global__ void fill(long *words, long first) {
    for (size_t i = blockIdx.x * THREADS + threadIdx.x; i < WORDS; i += BLOCKS * THREADS)
        words[i] = first + i;
}

__global__ void put_scalars(long *to, long first) {
    for (long i = blockIdx.x * THREADS + threadIdx.x; i < SCALARS; i += BLOCKS * THREADS)
        shmem_long_p(to + i, first + i, 1);
}

__global__ void put_bulk(long *to, const long *from) {
    size_t start = blockIdx.x * (WORDS / BLOCKS);
    shmemx_long_put_nbi_block(to + start, from + start, WORDS / BLOCKS, 1);
}

__host__ __device__ void ping_pong(long *to, const long *from, uint64_t *signal, uint64_t first) {
    int me = shmem_my_pe();
    for (uint64_t round = first; round < first + ROUNDS; round++) {
        if (me == 1) shmem_signal_wait_until(signal, SHMEM_CMP_GE, round);
        shmem_long_put_signal_nbi(to, from, 1, signal, round, SHMEM_SIGNAL_SET, 1 - me);
        if (me == 0) shmem_signal_wait_until(signal, SHMEM_CMP_GE, round);
    }
}

__global__ void ping_pong_in_kernel(long *to, const long *from, uint64_t *signal, uint64_t first) {
    ping_pong(to, from, signal, first);
}

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "network: expected %s\n", what);
    shmem_global_exit(1);
}

static void finish_kernels() { require(cudaDeviceSynchronize() == cudaSuccess, "kernels to run"); }

// `work` is given the number of the repetition, from 1. The first only warms up.
constexpr int REPETITIONS = 6;

template <class Work> static double median_seconds(Work work) {
    std::vector<double> seconds;
    for (long repetition = 1; repetition <= REPETITIONS; repetition++) {
        shmem_barrier_all();
        auto start = std::chrono::steady_clock::now();
        work(repetition);
        shmem_quiet();
        std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
        seconds.push_back(took.count());
    }
    shmem_barrier_all();
    std::sort(seconds.begin() + 1, seconds.end());
    return seconds[REPETITIONS / 2];
}

// PE 0 does the work. Then PE 1 must hold `count` words that rise from `first`.
template <class Work> static double one_way_seconds(long *to, size_t count, long first, Work work) {
    double seconds = median_seconds([&](long repetition) {
        if (shmem_my_pe() == 0) work(repetition);
    });
    std::vector<long> words(count);
    shmem_long_get(words.data(), to, count, 1);
    for (size_t i = 0; i < count; i++) require(words[i] == first + long(i), "what was put");
    return seconds;
}

static void row(const char *name, double value, const char *unit) {
    if (shmem_my_pe() == 0) printf("%-28s %10.2f %s\n", name, value, unit);
}

static double cpu_seconds() {
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

static void idle_row(const char *name) {
    shmem_barrier_all();
    usleep(500 * 1000);
    double before = cpu_seconds();
    sleep(1);
    row(name, (cpu_seconds() - before) * 100, "% of a core");
}

static void measure_host() {
    auto *to = static_cast<long *>(shmem_malloc(2 * BYTES));
    auto *signal = static_cast<uint64_t *>(shmem_calloc(1, sizeof(uint64_t)));
    require(to && signal, "host memory");
    long *from = to + WORDS;
    for (size_t i = 0; i < WORDS; i++) from[i] = i;

    double seconds = one_way_seconds(to, SCALARS, REPETITIONS, [&](long repetition) {
        for (long i = 0; i < SCALARS; i++) shmem_long_p(to + i, repetition + i, 1);
    });
    row("host_scalar_puts", SCALARS / seconds / 1e6, "M/s");
    seconds = median_seconds([&](long n) { ping_pong(to, from, signal, n * ROUNDS); });
    row("host_round_trip", seconds / ROUNDS * 1e6, "us");
    seconds = one_way_seconds(to, WORDS, 0, [&](long) { shmem_long_put_nbi(to, from, WORDS, 1); });
    row("host_bulk_put", BYTES / seconds / 1e9, "GB/s");
    idle_row("host_idle");
}

static void measure_gpu() {
    auto *to = static_cast<long *>(shmemx_gpu_malloc(2 * BYTES));
    auto *signal = static_cast<uint64_t *>(shmemx_gpu_calloc(1, sizeof(uint64_t)));
    require(to && signal, "GPU memory");
    require(shmemx_path(to, 1 - shmem_my_pe()) != SHMEMX_PATH_MAPPED, "PEs on two nodes");
    long *from = to + WORDS;

    double seconds = one_way_seconds(to, SCALARS, REPETITIONS, [&](long repetition) {
        put_scalars<<<BLOCKS, THREADS>>>(to, repetition);
        finish_kernels();
    });
    row("kernel_scalar_puts", SCALARS / seconds / 1e6, "M/s");
    seconds = median_seconds([&](long n) {
        ping_pong_in_kernel<<<1, 1>>>(to, from, signal, n * ROUNDS);
        finish_kernels();
    });
    row("kernel_round_trip", seconds / ROUNDS * 1e6, "us");

    fill<<<BLOCKS, THREADS>>>(from, 100);
    finish_kernels();
    seconds = one_way_seconds(to, WORDS, 100, [&](long) {
        put_bulk<<<BLOCKS, THREADS>>>(to, from);
        finish_kernels();
    });
    row("kernel_bulk_put", BYTES / seconds / 1e9, "GB/s");

    fill<<<BLOCKS, THREADS>>>(from, 200);
    finish_kernels();
    seconds = one_way_seconds(to, WORDS, 200, [&](long) { shmem_long_put(to, from, WORDS, 1); });
    row("host_bulk_put_on_gpu_heap", BYTES / seconds / 1e9, "GB/s");
    idle_row("gpu_idle");
}

int main() {
    shmem_init();
    require(shmem_n_pes() == 2, "2 PEs");
    measure_host();
    measure_gpu();
    shmem_finalize();
    return 0;
}
