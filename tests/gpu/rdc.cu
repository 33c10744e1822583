// Relocatable device code: a kernel calls the library through a function of another file.
//
// test: on=gpu
#include "modules/unit.cuh"

extern "C" __device__ void send_number(int *cell, int number);

__global__ void call_other_file(int *cell, int number) {
    send_number(cell, number);
    shmem_quiet();
}

int main() {
    cudaStream_t stream = start_gpu_test();
    expect_unit_works(stream, launch_pass_on);
    expect_number_arrives(stream, [&](int *cell, int number) {
        launch(call_other_file, 1, 1, stream, cell, number);
    });
    return end_gpu_test(stream);
}
