// How a test uses unit.cu.
#pragma once

#include "support/gpu.cuh"

extern "C" int launch_pass_on(int *cell, int number, cudaStream_t stream);

// Collective. `send(cell, number)` launches a kernel that calls send_number, and leaves the sum
// of all PEs' numbers in cell[1].
template <class Send> void expect_number_arrives(cudaStream_t stream, Send send) {
    int *cell = gpu_array<int>(2);
    send(cell, 100);
    finish_all(stream);
    EXPECT_EQ(to_host(cell, 1, stream)[0], 100 + previous_pe());
    EXPECT_EQ(to_host(cell, 2, stream)[1], 100 * shmem_n_pes());
    shmem_free(cell);
}

inline void expect_unit_works(cudaStream_t stream, decltype(launch_pass_on) *launcher) {
    expect_number_arrives(
        stream, [&](int *cell, int number) { EXPECT_EQ(launcher(cell, number, stream), 0); });
}
