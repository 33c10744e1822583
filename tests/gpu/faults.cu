// PE 0 makes a mistake in a kernel, or exits, while the others' kernels wait for it. Each case must
// end the job with a line that names the cause.
//
// test: paths=mapped,network args=pe_in_p status=1 says="shmem_long_p: PE 9 is outside 0..1, in block (1,0,0), thread (5,0,0)"
// test: paths=mapped args=pe_in_put status=1 says="shmemx_long_put_warp: PE -1 is outside 0..1"
// test: paths=mapped args=pe_in_fetch status=1 says="shmem_long_atomic_fetch_add: PE 2 is outside 0..1"
// test: paths=mapped args=not_symmetric status=1 says="shmem_uint_g: 4 bytes at" says="not in the GPU heap"
// test: paths=mapped args=overrun status=1 says="shmem_putmem: 1099511627776 bytes at"
// test: paths=mapped args=misaligned status=1 says="shmem_long_atomic_inc: " says="must be a multiple of 8"
// test: paths=mapped args=comparison status=1 says="shmem_long_wait_until: cmp 77 is not a comparison"
// test: paths=mapped args=signal_op status=1 says="shmem_long_put_signal: sig_op 77 is not"
// test: paths=mapped args=bulk_buffer status=1 says="shmemx_putmem_bulk: the buffer of 64 bytes"
// test: paths=mapped,network args=timeout env=FARSHMEM_TIMEOUT=3 status=1 says="shmem_long_wait_until: timed out" says="to be < -3; it is 0"
// test: paths=network args=stopped_peer env=FARSHMEM_TIMEOUT=3 status=1 says="shmem_long_g: timed out waiting for an answer from PE 1"
// test: paths=mapped,network args=exit_7 status=7 says="said before leaving" timeout=9
// test: paths=mapped args=exit_0 says="said before leaving" timeout=9 mps=no
// test: paths=mapped,network args=killed status=nonzero says="PE 0" timeout=9
// test: pes=1 paths=mapped args=unstarted status=nonzero says="the GPU side has not started"
#define FARSHMEM_CHECKS

#include <unistd.h>

#include <csignal>
#include <string>

#include "support/gpu.cuh"
#include "support/polling_barrier.h"
#include "support/stop_process.h"

namespace {

// One thread in a grid of 2 x 32 makes the mistake, except in the warp's put.
__device__ bool is_failing_thread() { return blockIdx.x == 1 && threadIdx.x == 5; }

// NOLINTBEGIN(bugprone-macro-parentheses): `call` may be a statement.
#define MISTAKE(name, call)                                                                        \
    __global__ void name([[maybe_unused]] long *cell) {                                            \
        if (is_failing_thread()) call;                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

MISTAKE(pe_in_p, shmem_long_p(cell, 1, 9))
MISTAKE(pe_in_fetch, shmem_long_atomic_fetch_add(cell, 1, shmem_n_pes()))
MISTAKE(not_symmetric, shmem_uint_g(&device_failures, 1))
MISTAKE(overrun, shmem_putmem(cell, cell, size_t{1} << 40, 1))
MISTAKE(misaligned, shmem_long_atomic_inc((long *)((char *)cell + 4), 1))
MISTAKE(comparison, shmem_long_wait_until(cell, 77, 0))
MISTAKE(signal_op, shmem_long_put_signal(cell, cell, 0, (uint64_t *)cell, 1, 77, 1))
MISTAKE(bulk_buffer, shmemx_putmem_bulk(cell, cell, 8, 1, cell, 64))
MISTAKE(timeout, shmem_long_wait_until(cell, SHMEM_CMP_LT, -3))
MISTAKE(exit_0, shmem_global_exit(0))
MISTAKE(exit_7, shmem_global_exit(7))
MISTAKE(get_for_ever, while (shmem_long_g(cell, 1) == 0){})

__global__ void pe_in_put(long *cell) { shmemx_long_put_warp(cell, cell, 1, -1); }

__global__ void wait_for_ever(long *cell) { shmem_long_wait_until(cell, SHMEM_CMP_LT, -3); }

using Kernel = void (*)(long *);

Kernel kernel_of(const std::string &name) {
#define NAMED(kernel) std::pair<const char *, Kernel>(#kernel, kernel)
    for (auto [known, kernel] :
         {NAMED(pe_in_p), NAMED(pe_in_put), NAMED(pe_in_fetch), NAMED(not_symmetric),
          NAMED(overrun), NAMED(misaligned), NAMED(comparison), NAMED(signal_op),
          NAMED(bulk_buffer), NAMED(timeout), NAMED(exit_0), NAMED(exit_7)})
        if (name == known) return kernel;
    return name == "stopped_peer" ? get_for_ever : wait_for_ever;
}

// Not before PE 0 has left the allocation, which may still need that PE.
void stop_pe_1() {
    static int process;
    process = getpid();
    polling_barrier();
    if (shmem_my_pe() == 0) stop_process(shmem_int_g(&process, 1));
    while (shmem_my_pe() == 1) pause();
}

// CUDA's own assertion carries the message, and leaves the context unusable.
int launch_unstarted() {
    require_gpu();
    shmem_init();
    launch(pe_in_p, 2, 32, nullptr, nullptr);
    return cudaDeviceSynchronize() != cudaSuccess;
}

} // namespace

int main(int argc, char **argv) {
    EXPECT_EQ(argc, 2);
    const std::string name = argv[1];
    if (name == "unstarted") return launch_unstarted();

    cudaStream_t stream = start_gpu_test();
    long *cell = gpu_array<long>(1);
    if (name == "stopped_peer") stop_pe_1();
    if (shmem_my_pe() == 0) printf("said before leaving"); // stays in the buffer
    launch(shmem_my_pe() == 0 ? kernel_of(name) : wait_for_ever, 2, 32, stream, cell);
    if (shmem_my_pe() == 0 && name == "killed") {
        usleep(100000);
        raise(SIGKILL);
    }

    // The job ends while the kernel waits.
    cudaStreamSynchronize(stream);
    sleep(5);
    return 99;
}
