// A vector goes round the PEs within one kernel on each, with no help from the hosts. A PE waits
// for a signal, adds one to every element, and passes the vector on with the next PE's signal.
//
//     oshcc relay.cu -o relay && oshrun -n 4 --mps ./relay
//
// test: pes=3 paths=mixed says="0 of 4096 elements are wrong"
#include <shmem.h>
#include <shmemx.h>

#include <algorithm>
#include <cstdio>
#include <vector>

constexpr int LENGTH = 4096, LAPS = 10;

__device__ void await_vector(uint64_t *arrivals, int count) {
    if (threadIdx.x == 0) shmem_signal_wait_until(arrivals, SHMEM_CMP_GE, count);
    __syncthreads(); // what one thread has waited for, the whole block may now read
}

__global__ void relay(int *vector, uint64_t *arrivals) {
    int me = shmem_my_pe(), next = (me + 1) % shmem_n_pes();
    for (int lap = 0; lap < LAPS; lap++) {
        await_vector(arrivals, me == 0 ? lap : lap + 1); // PE 0 has it to begin with
        for (unsigned i = threadIdx.x; i < LENGTH; i += blockDim.x) vector[i]++;
        // All threads of the block make this call together. The signal follows the data.
        shmemx_int_put_signal_block(vector, vector, LENGTH, arrivals, 1, SHMEM_SIGNAL_ADD, next);
    }
    if (me == 0) await_vector(arrivals, LAPS);
}

int main() {
    shmem_init();
    auto *vector = static_cast<int *>(shmemx_gpu_calloc(LENGTH, sizeof(int)));
    auto *arrivals = static_cast<uint64_t *>(shmemx_gpu_calloc(1, sizeof(uint64_t)));
    if (!vector || !arrivals) return 1;

    relay<<<1, 256>>>(vector, arrivals);
    std::vector<int> result(LENGTH);
    cudaMemcpy(result.data(), vector, LENGTH * sizeof(int), cudaMemcpyDeviceToHost);

    long wrong = 0;
    if (shmem_my_pe() == 0) {
        wrong = LENGTH - std::count(result.begin(), result.end(), LAPS * shmem_n_pes());
        printf("after %d laps, %ld of %d elements are wrong\n", LAPS, wrong, LENGTH);
    }
    shmem_free(arrivals);
    shmem_free(vector);
    shmem_finalize();
    return wrong != 0;
}
