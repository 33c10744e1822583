// Device code apart from a test's main file. It is linked in with and without -rdc, built as a
// shared library and as a fatbin, and given to NVRTC.
#include <shmem.h>
#include <shmemx.h>

// Under -rdc, another file's kernel calls this.
extern "C" __device__ void send_number(int *cell, int number) {
    const int me = shmem_my_pe();
    shmem_int_p(cell, number + me, (me + 1) % shmem_n_pes());
}

extern "C" __global__ void pass_on(int *cell, int number) {
    send_number(cell, number);
    cell[1] = number;
    shmem_barrier_all();
    shmem_int_sum_reduce(SHMEM_TEAM_WORLD, cell + 1, cell + 1, 1);
}

#if !defined(__CUDACC_RTC__) && !defined(FARSHMEM_DRIVER_MODULE)
extern "C" int launch_pass_on(int *cell, int number, cudaStream_t stream) {
    pass_on<<<1, 1, 0, stream>>>(cell, number);
    return cudaGetLastError();
}
#endif
