// The calls that only Triton's kernels link. A block makes each once, and all its threads get the
// result.
//
// test: pes=2 args="once put-signal" paths=mapped,network
// test: pes=1 paths=mapped args=bad-dest status=1 says="put_signal: 16 bytes at"
#include "support/gpu.cuh"

#include "device/ir/once.cuh"
#include "device/ir/put_signal.cuh"

namespace {

struct Words {
    uint64_t signal, wide;
    int32_t narrow, count;
};

__global__ void use_next_pe(Words *words, int next) {
    using namespace farshmem;
    uint64_t wide = 0;
    int32_t narrow = 0;
    for (int i = 0; i < 4; i++) {
        const uint64_t value = i == 0 ? ~uint64_t{0} : mix(i);
        DEVICE_EXPECT_EQ(farshmem_uint64_swap_once(&words->wide, value, next), wide);
        DEVICE_EXPECT_EQ(
            farshmem_int32_compare_swap_once(&words->narrow, narrow, int32_t(value), next), narrow);
        wide = value, narrow = int32_t(value);
        DEVICE_EXPECT_EQ(farshmem_int32_fetch_once(&words->narrow, next), narrow);
        DEVICE_EXPECT_EQ(farshmem_int32_fetch_add_once(&words->count, -3, next), -3 * i);
    }
    farshmem_signal_once(&words->signal, 5, SHMEM_SIGNAL_ADD, next);
    farshmem_uint64_wait_until_once(&words->signal, SHMEM_CMP_NE, 0);
    DEVICE_EXPECT_EQ(farshmem_uint64_test_once(&words->signal, SHMEM_CMP_EQ, 5), 1);
    DEVICE_EXPECT_EQ(farshmem_int32_test_once(&words->count, SHMEM_CMP_LT, -12), 0);
}

void once(cudaStream_t stream) {
    for (const int threads : {32, 128}) {
        auto *words = gpu_array<Words>(1);
        launch(use_next_pe, 1, threads, stream, words, (shmem_my_pe() + 1) % shmem_n_pes());
        finish_all(stream);
        EXPECT_EQ(to_host(words, 1)[0].signal, 5);
    }
}

constexpr int THREADS = 32;
constexpr size_t BOX_BYTES = 48 * THREADS;

// Sends to the next PE, and checks what the previous one sent. The signal counts the messages.
__global__ void pass_on(uint8_t *box, uint8_t *data, size_t bytes, uint64_t *signal, uint64_t count,
                        int next) {
    using namespace farshmem;
    for (size_t i = threadIdx.x; i < BOX_BYTES; i += THREADS) data[i] = mix(count + i) | 1;
    if (count % 2)
        farshmem_put_signal(box, data, bytes, signal, count, SHMEM_SIGNAL_SET, next);
    else
        farshmem_put_signal_nbi(box, data, bytes, signal, 1, SHMEM_SIGNAL_ADD, next);
    farshmem_uint64_wait_until_once(signal, SHMEM_CMP_EQ, count);
    for (size_t i = threadIdx.x; i < BOX_BYTES; i += THREADS) {
        DEVICE_EXPECT_EQ(box[i], i < bytes ? mix(count + i) | 1 : 0);
        box[i] = 0;
    }
}

void put_signal(cudaStream_t stream) {
    auto *box = gpu_array<uint8_t>(BOX_BYTES + 16), *data = gpu_array<uint8_t>(BOX_BYTES);
    auto *signal = gpu_array<uint64_t>(1);
    uint64_t count = 0;
    for (const int width : {16, 8, 4, 1})
        for (const int words : {0, 1, THREADS + 1, 2 * THREADS, 2 * THREADS + 1}) {
            launch(pass_on, 1, THREADS, stream, box + width, data, words * width, signal, ++count,
                   (shmem_my_pe() + 1) % shmem_n_pes());
            finish_all(stream);
        }
}

void bad_dest(cudaStream_t stream) {
    uint8_t *unshared;
    CUDA(cudaMalloc(&unshared, BOX_BYTES));
    launch(pass_on, 1, THREADS, stream, unshared, unshared, 16, gpu_array<uint64_t>(1), 1, 0);
}

} // namespace

int main(int argc, char **argv) {
    return run_gpu_cases(argc, argv,
                         {{"once", once}, {"put-signal", put_signal}, {"bad-dest", bad_dest}});
}
