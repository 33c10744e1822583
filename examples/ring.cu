// The smallest GPU program: in a kernel, each PE puts its number into the next PE's GPU heap.
//
//     oshcc ring.cu -o ring && oshrun -n 4 ./ring
//
// test: pes=3 paths=mixed says="PE 0 received 2"
#include <shmem.h>
#include <shmemx.h>

#include <cstdio>

__global__ void send_to_next(int *cell) {
    int me = shmem_my_pe();
    shmem_int_p(cell, me, (me + 1) % shmem_n_pes());
}

int main() {
    shmem_init();
    int me = shmem_my_pe(), n_pes = shmem_n_pes();

    // Every PE makes this call. `cell` then names the same place on all of them.
    int *cell = static_cast<int *>(shmemx_gpu_malloc(sizeof *cell));
    if (!cell) return 1; // the library has said why

    send_to_next<<<1, 1>>>(cell);
    cudaDeviceSynchronize();
    shmem_barrier_all(); // completes what finished kernels sent

    int received = -1;
    cudaMemcpy(&received, cell, sizeof received, cudaMemcpyDeviceToHost);
    printf("PE %d received %d\n", me, received);

    shmem_free(cell);
    shmem_finalize();
    return received == (me + n_pes - 1) % n_pes ? 0 : 1;
}
