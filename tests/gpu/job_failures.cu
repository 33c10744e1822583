// Kernels and streams of a failed job stay blocked until shmemx_abort, and the GPU then serves a
// new job.
// clang-format off
// test: pes=3 args=death status=137 says="2 PEs have recovered"
// test: pes=3 args=death status=137 says="2 PEs have recovered" paths=network env=FARSHMEM_NETWORK_THREADS=2
// test: pes=3 args=death status=137 says="2 PEs have recovered" paths=rdma on=emulator env=SIMULATED_NIC_PEERS_LEAVE=1
// test: pes=2 args=fault,abort_under_collective,failure_in_finalize paths=mapped,network mps=no
// test: pes=2 args=abort_under_packets,abort_under_grid,abort_in_capture,work_behind_abort,exit_with_blocked_kernel paths=mapped mps=no
// clang-format on
#include <csignal>
#include <thread>

#include "support/errors.h"
#include "support/gpu.cuh"
#include "support/scenario.h"

namespace {

__global__ void wait_for_ever(long *cell) { shmem_long_wait_until(cell, SHMEM_CMP_EQ, -1); }
__global__ void put_to(long *cell, int pe) { shmem_long_p(cell, 1, pe); }
__global__ void copy_word(long *to, const long *from) { *to = *from; }

cudaStream_t stream, other_stream;
long *cells;   // symmetric, and at first 7
long *landing; // pinned

void start_gpu() {
    cells = gpu_array<long>(2);
    to_gpu(cells, std::vector<long>{7, 7}, stream);
    shmem_barrier_all();
}

int sum_on(cudaStream_t which) {
    return shmemx_long_sum_reduce_on_stream(SHMEM_TEAM_WORLD, cells + 1, cells, 1, which);
}

void check_new_job() {
    EXPECT_EQ(shmemx_job_status(nullptr), 0);
    shmemx_last_error(nullptr);
    start_gpu();
    EXPECT_EQ(sum_on(stream), 0);
    launch(put_to, 1, 1, stream, cells, next_pe());
    shmemx_barrier_all_on_stream(stream);
    EXPECT_EQ(shmemx_stream_synchronize(stream), 0);
    EXPECT((to_host(cells, 2, stream) == std::vector<long>{1, 7L * shmem_n_pes()}));
    finish_recovered_job();
}

void restart() {
    shmemx_abort();
    EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
    shmem_init();
    check_new_job();
}

// Returns once every PE has come here, on `pe` alone.
void gather_on(int pe) {
    static int arrived;
    const bool gathers = shmem_my_pe() == pe;
    shmem_int_atomic_inc(&arrived, pe);
    if (gathers) shmem_int_wait_until(&arrived, SHMEM_CMP_EQ, shmem_n_pes());
    shmemx_last_error(nullptr);
}

// The second sum waits in its stream for the first, which is another stream's.
void death() {
    const int victim = 1;
    const auto *theirs = static_cast<const long *>(shmem_ptr(cells, victim));
    const next_job next = plan_job_without(victim);
    cudaStream_t reading_stream = new_stream();
    if (shmem_my_pe() != victim) {
        EXPECT_EQ(sum_on(stream), 0);
        launch(copy_word, 1, 1, stream, landing, cells);
        EXPECT_EQ(sum_on(other_stream), 0);
    }
    gather_on(victim);
    if (shmem_my_pe() == victim) raise(SIGKILL);

    EXPECT_REFUSED(EXPECT(shmemx_stream_synchronize(stream)), "PE 1 died");
    EXPECT_EQ(await_job_failure(), victim);
    EXPECT_REFUSED(EXPECT(sum_on(stream)), "PE 1 died");
    if (theirs) {
        launch(copy_word, 1, 1, reading_stream, landing + 1, theirs);
        CUDA(cudaStreamSynchronize(reading_stream));
        EXPECT_EQ(landing[1], 7);
    }
    usleep(100 * 1000);
    EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
    EXPECT_EQ(cudaStreamQuery(other_stream), cudaErrorNotReady);
    EXPECT_EQ(landing[0], 0);

    shmemx_abort();
    EXPECT_EQ(cudaStreamQuery(stream), cudaSuccess);
    EXPECT_EQ(cudaStreamQuery(other_stream), cudaSuccess);
    start_next_job(&next);
    check_new_job();
}

void fault() {
    gather_on(1);
    if (shmem_my_pe() == 1)
        launch(put_to, 1, 1, stream, cells, 9);
    else
        launch(wait_for_ever, 2, 64, stream, cells);
    EXPECT_REFUSED(EXPECT(shmemx_stream_synchronize(stream)), "shmem_long_p: PE 9 is outside 0..1");
    EXPECT_EQ(await_job_failure(), 1);
    EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
    restart();
}

// The sum's kernel exits, which must not pass for its end.
void abort_under_sum_of(size_t count) {
    long *values = gpu_array<long>(count);
    gather_on(0);
    if (shmem_my_pe() == 1) {
        EXPECT_EQ(await_job_failure(), 0);
    } else {
        std::thread interrupter([] {
            usleep(50 * 1000);
            shmemx_abort();
        });
        EXPECT(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, values, values, count) != 0);
        interrupter.join();
    }
    restart();
}

void abort_under_collective() { abort_under_sum_of(1); }
void abort_under_packets() { abort_under_sum_of(4000); }
void abort_under_grid() { abort_under_sum_of(100000); }

// CUDA cannot wait for the two sums while the capture is open.
void abort_in_capture() {
    gather_on(0);
    if (shmem_my_pe() == 1) {
        EXPECT_EQ(await_job_failure(), 0);
    } else {
        cudaStream_t capturing = new_stream();
        EXPECT_EQ(sum_on(other_stream), 0);
        EXPECT_EQ(sum_on(stream), 0);
        CUDA(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeThreadLocal));
        std::thread interrupter(shmemx_abort);
        usleep(50 * 1000);
        abandon_capture(capturing);
        interrupter.join();
    }
    restart();
}

// PE 0's finalize has passed its barrier, and waits for a kernel. PE 1's waits for PE 0.
void failure_in_finalize() {
    std::thread interrupter;
    gather_on(1);
    if (shmem_my_pe() == 0)
        launch(wait_for_ever, 1, 1, stream, cells);
    else
        interrupter = std::thread([] {
            usleep(100 * 1000);
            shmemx_abort();
        });
    const bool interrupts = interrupter.joinable();
    shmem_finalize();
    if (interrupts)
        interrupter.join();
    else
        EXPECT(shmemx_last_error(nullptr) != 0);
    restart();
}

__global__ void signal_and_meet(long *cell) {
    shmem_long_atomic_add(cell, 1, 1);
    shmem_barrier_all();
}

// What PE 0 has queued behind its blocked kernel runs in its abort, and must not reach PE 1. There
// each kind of wait has a stream of its own.
void work_behind_abort() {
    constexpr size_t count = 100000; // a long call
    long *values = gpu_array<long>(count), *word = gpu_array<long>(1);
    auto *signal = gpu_array<uint64_t>(1);
    shmem_team_t team;
    EXPECT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, nullptr, 0, &team), 0);
    const cudaStream_t streams[] = {stream, other_stream, new_stream(), new_stream()};
    shmem_barrier_all();
    if (shmem_my_pe() == 0) {
        launch(wait_for_ever, 1, 1, stream, cells);
        shmemx_long_sum_reduce_on_stream(team, values, values, count, stream);
        shmemx_barrier_all_on_stream(stream);
        shmemx_signal_op_on_stream(signal, 1, SHMEM_SIGNAL_SET, 1, stream);
        launch(signal_and_meet, 1, 1, stream, word);
    } else {
        shmemx_long_sum_reduce_on_stream(team, values, values, count, streams[0]);
        shmemx_barrier_all_on_stream(streams[1]);
        shmemx_signal_wait_until_on_stream(signal, SHMEM_CMP_EQ, 1, streams[2]);
        shmemx_long_wait_until_on_stream(word, SHMEM_CMP_EQ, 1, streams[3]);
    }
    gather_on(0);
    if (shmem_my_pe() == 1) {
        EXPECT_EQ(await_job_failure(), 0);
        usleep(500 * 1000);
        for (cudaStream_t each : streams) EXPECT_EQ(cudaStreamQuery(each), cudaErrorNotReady);
    }
    restart();
}

void exit_with_blocked_kernel() {
    launch(wait_for_ever, 1, 1, stream, cells);
    gather_on(1);
    if (shmem_my_pe() == 1)
        shmemx_abort();
    else
        EXPECT(shmemx_stream_synchronize(stream) != 0);
}

} // namespace

int main(int argc, char **argv) {
    static const scenario scenarios[] = {SCENARIO(death),
                                         SCENARIO(fault),
                                         SCENARIO(abort_under_collective),
                                         SCENARIO(abort_under_packets),
                                         SCENARIO(abort_under_grid),
                                         SCENARIO(abort_in_capture),
                                         SCENARIO(failure_in_finalize),
                                         SCENARIO(work_behind_abort),
                                         SCENARIO(exit_with_blocked_kernel),
                                         {}};
    shmemx_set_error_mode(SHMEMX_ERRORS_RETURN);
    stream = start_gpu_test();
    other_stream = new_stream();
    CUDA(cudaMallocHost(&landing, 2 * sizeof *landing));
    start_gpu();
    launch(copy_word, 1, 1, stream, landing + 1, cells); // loads it while no kernel waits
    CUDA(cudaStreamSynchronize(stream));
    landing[0] = landing[1] = 0;
    play_scenario(scenarios, argc, argv);
    return 0;
}
