// A kernel's long wait prints one line and goes on, and farshmem-info --waits shows it. The last PE
// holds PE 0 up until both have happened.
// test: paths=mapped,network args="variables stream barrier sum host_against_gpu finalize" env=FARSHMEM_WARN_AFTER=0.2
// test: paths=network args=stopped_peer env=FARSHMEM_WARN_AFTER=0.2
#include <string>
#include <thread>

#include "support/gpu.cuh"
#include "support/polling_barrier.h"
#include "support/stop_process.h"
#include "support/warnings.h"

#define IN_THREAD ", in block \\([0-9,]+\\), thread \\([0-9,]+\\)$"
#define ON_THE_GPU ", on team 0 on the GPU" IN_THREAD

static bool is_late() { return shmem_my_pe() == 1; }
static bool is_mapped() { return shmem_team_n_pes(SHMEM_TEAM_SHARED) == shmem_n_pes(); }

// Asks this job until a line of the answer matches.
static void await_answer(const std::string &pattern) {
    const std::string ask = "farshmem-info --waits " + std::to_string(getpid());
    const std::string until = "for try in $(seq 400); do " + ask + " | grep -Eq \"" + pattern +
                              "\" && exit; sleep 0.1; done; " + ask + "; exit 1";
    EXPECT_EQ(system(until.c_str()), 0);
}

// `what` follows "for". The warning may know less than the answer.
static void expect_explained(int pe, const std::string &call, const std::string &what,
                             const std::string &in_warning = "") {
    const std::string warning = call + STILL + (in_warning.empty() ? what : in_warning);
    await_warning(pe, warning.c_str());
    await_answer("^PE " + std::to_string(pe) + ": " + call + ": has waited [0-9.]+ s for " + what);
    EXPECT_EQ(count_warnings(pe, warning.c_str()), 1);
}

static void expect_gpu_collective(int pe, const std::string &call, const std::string &late) {
    const std::string what = "PE " + late + ": 1 of 2 have not arrived" ON_THE_GPU;
    const std::string in_tree = "PE " + late + ", or a member that it awaits" ON_THE_GPU;
    expect_explained(pe, call, what, is_mapped() ? what : in_tree);
}

// Two threads wait alone, and a whole block for one variable.
__global__ void wait_for_flags(int *flags) {
    if (blockIdx.x == 0) shmem_int_wait_until(flags, SHMEM_CMP_GT, 0);
    if (blockIdx.x == 1 && threadIdx.x == 2) shmem_int_wait_until(flags + 1, SHMEM_CMP_LT, -3);
    if (blockIdx.x == 2 && threadIdx.x == 1)
        shmem_int_wait_until_any(flags + 2, 2, nullptr, SHMEM_CMP_EQ, 9);
}

static void variables(cudaStream_t stream) {
    int *flags = gpu_array<int>(4);
    if (!is_late()) return launch(wait_for_flags, 3, 4, stream, flags);
    expect_explained(0, "shmem_int_wait_until", "0x[0-9a-f]+ to be > 0; it is 0" IN_THREAD);
    expect_explained(0, "shmem_int_wait_until",
                     "0x[0-9a-f]+ to be < -3; it is 0, in block \\(1,0,0\\), thread \\(2,0,0\\)$");
    expect_explained(0, "shmem_int_wait_until_any", "0x[0-9a-f]+ to be == 9; it is 0" IN_THREAD);
    shmem_int_p(flags + 1, -2, 0);
    shmem_quiet();
    await_answer("^PE 0: .* to be < -3; it is -2,");

    const int values[] = {1, -4, 0, 9};
    shmem_int_put(flags, values, 4, 0);
    shmem_quiet();
    await_answer("^PE 0: shmem_barrier_all");
    await_answer("^holding the others up: PE 1$");
}

static void on_stream(cudaStream_t stream) {
    long *flag = gpu_array<long>(1);
    if (!is_late()) return shmemx_long_wait_until_on_stream(flag, SHMEM_CMP_EQ, 5, stream);
    expect_explained(0, "shmemx_long_wait_until_on_stream", "0x[0-9a-f]+ to be == 5; it is 0");
    shmem_long_p(flag, 5, 0);
}

__global__ void meet() { shmem_barrier_all(); }

static void barrier(cudaStream_t stream) {
    if (is_late()) expect_gpu_collective(0, "shmem_barrier_all", "1");
    launch(meet, 1, 1, stream);
}

static void sum(cudaStream_t stream) {
    long *cells = gpu_array<long>(2);
    to_gpu<long>(cells, {0, 21}, stream);
    if (is_late()) expect_gpu_collective(0, "shmemx_long_sum_reduce_on_stream", "1");
    shmemx_long_sum_reduce_on_stream(SHMEM_TEAM_WORLD, cells, cells + 1, 1, stream);
    EXPECT_EQ(to_host(cells, 1, stream)[0], 42);
}

// PE 0 is in a barrier on the host, and PE 1 in a sum on the GPU heap. Neither can see the other's
// call. A second thread of PE 0 then gives the sum its part, by a stream.
static void host_against_gpu(cudaStream_t stream) {
    int *cells = gpu_array<int>(2);
    polling_barrier();
    if (is_late()) {
        shmem_int_sum_reduce(SHMEM_TEAM_WORLD, cells, cells + 1, 1);
        return shmem_sync_all();
    }
    std::thread observer([=] {
        expect_explained(0, "shmem_sync_all", "PE 1: 1 of 2 have not arrived$");
        expect_gpu_collective(1, "shmem_int_sum_reduce", "0");
        await_answer("^every PE is waiting");
        shmemx_int_sum_reduce_on_stream(SHMEM_TEAM_WORLD, cells, cells + 1, 1, stream);
    });
    shmem_sync_all();
    observer.join();
}

// It blocks in the driver, behind a kernel. This case must come last.
static void finalize(cudaStream_t stream) {
    long *flag = gpu_array<long>(1);
    std::thread releaser([=, waits = !is_late()] {
        if (!waits) return;
        expect_explained(0, "shmem_finalize", "this PE's kernels to finish$");
        const long one = 1;
        cudaStream_t own = new_stream();
        CUDA(cudaMemcpyAsync(flag, &one, sizeof one, cudaMemcpyHostToDevice, own));
        CUDA(cudaStreamSynchronize(own));
    });
    if (!is_late()) shmemx_long_wait_until_on_stream(flag, SHMEM_CMP_EQ, 1, stream);
    shmem_finalize();
    releaser.join();
    exit(0);
}

__global__ void get_zero(const long *cell) { DEVICE_EXPECT_EQ(shmem_long_g(cell, 1), 0); }

static void stopped_peer(cudaStream_t stream) {
    static int process;
    process = getpid();
    const long *cell = gpu_array<long>(1);
    if (is_late()) return;
    const int peer = shmem_int_g(&process, 1);
    stop_process(peer);
    launch(get_zero, 1, 1, stream, cell);
    expect_explained(0, "a kernel's call", "an answer from PE 1$");
    kill(peer, SIGCONT);
}

int main(int argc, char **argv) {
    require_gpu();
    setenv("FARSHMEM_TIMEOUT", "120", 1);
    capture_warnings();
    return run_gpu_cases(argc, argv,
                         {{"variables", variables},
                          {"stream", on_stream},
                          {"barrier", barrier},
                          {"sum", sum},
                          {"host_against_gpu", host_against_gpu},
                          {"finalize", finalize},
                          {"stopped_peer", stopped_peer}});
}
