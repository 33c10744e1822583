// The calls of a flat team that have code of their own: those on aligned buffers, with all members
// on the heap or all off it.
//
// test: pes=1,2,3,5,8 paths=mapped args="lengths sums rounds late one_in_a_kernel" on=gpu
// test: pes=3 paths=mapped args="lengths sums late" on=emulator
// test: pes=5 paths=mapped args="lengths one_in_a_kernel" on=emulator
// test: pes=3 paths=mapped args=rounds on=emulator
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "support/trial.cuh"

constexpr Kind USUAL_KINDS[] = {BROADCAST, FCOLLECT, ALLTOALL, REDUCE, REDUCE_SCATTER};

// The length of a call whose longer buffer has about `total` bytes.
static size_t length_for(Kind kind, size_t total) {
    return is_divided(kind) ? total : total / shmem_n_pes() & ~size_t{15};
}

class TwoBenches : public Bench {
  public:
    explicit TwoBenches(size_t bytes)
        : Bench(bytes), private_dest(private_array(bytes)), private_source(private_array(bytes)) {}

    Trial on(bool is_private, Kind kind, size_t bytes) {
        Trial t = trial(kind, bytes);
        if (is_private) t.dest = private_dest + GUARD, t.source = private_source;
        return t;
    }

  private:
    uint8_t *private_dest, *private_source;
};

// Short, in several blocks, in two hops, and long. A divided call may end within a unit.
static void lengths(cudaStream_t stream) {
    TwoBenches bench(600 * KIB);
    for (Kind kind : USUAL_KINDS)
        for (size_t total : {KIB, 24 * KIB, 200 * KIB, 530 * KIB})
            for (int turn = 0; turn < scaled(8, 2); turn++) {
                const size_t tail = is_divided(kind) && total > 512 * KIB ? 5 : 0;
                const Trial t = bench.on(turn % 2, kind, length_for(kind, total) + tail);
                run_on_stream(mix(t.seed) % 3 || (!is_divided(kind) && turn < 2) ? t : in_place(t),
                              stream);
            }
}

// More than the pool holds at once.
static void rounds(cudaStream_t stream) {
    const size_t total = scaled(30000, 12400) * KIB;
    TwoBenches bench(total);
    for (Kind kind : USUAL_KINDS)
        if (!EMULATED || (kind != ALLTOALL && kind != REDUCE_SCATTER))
            run_on_stream(bench.on(true, kind, length_for(kind, total - 3)), stream);
}

static void late(cudaStream_t stream) {
    TwoBenches bench(600 * KIB);
    run_with_late_member({bench.on(false, FCOLLECT, 6 * KIB), bench.on(false, BROADCAST, 200 * KIB),
                          in_place(bench.on(true, REDUCE, 600 * KIB))},
                         stream);
}

__global__ void call_by_block(Trial t) {
    DEVICE_EXPECT_EQ([&] { CALL_TRIAL(t, shmemx, _block); }(), 0);
}

// The others have exchanged packets among themselves before they find that the call is a long one.
static void one_in_a_kernel(cudaStream_t stream) {
    Bench bench(600 * KIB);
    for (Kind kind : USUAL_KINDS)
        for (size_t total : {64 * KIB, scaled(530, 200) * KIB}) {
            const Trial t = in_place(bench.trial(kind, length_for(kind, total)));
            prepare(t, stream);
            if (t.rank == t.size - 1)
                launch(call_by_block, 1, scaled(256, 32), stream, t);
            else
                EXPECT_EQ(on_stream(t, stream), 0);
            verify(t, stream);
        }
}

// Every sum of these is exact in a float, and most are not in 16 bits.
static float term(int pe, size_t i) { return float(int(mix(i * 64 + pe) % 4001) - 2000); }

template <class T, class Call>
static void check_sums(bool scatters, Call call, cudaStream_t stream) {
    const size_t n = shmem_n_pes(), longest = 530 * KIB / sizeof(T);
    T *const arrays[] = {gpu_array<T>(2 * longest), private_array<T>(2 * longest)};
    std::vector<T> terms(longest);
    std::vector<T> sums(longest);
    for (size_t i = 0; i < longest; i++) {
        float sum = 0;
        for (size_t pe = 0; pe < n; pe++) sum += float(T(term(int(pe), i)));
        terms[i] = T(term(shmem_my_pe(), i)), sums[i] = T(sum);
    }
    for (T *source : arrays)
        for (size_t total : {KIB, 200 * KIB, 530 * KIB}) {
            const size_t count = length_for(scatters ? REDUCE_SCATTER : REDUCE, total) / sizeof(T);
            to_gpu(source, terms, stream);
            CUDA(cudaMemsetAsync(source + longest, 0, count * sizeof(T), stream));
            EXPECT_EQ(call(SHMEM_TEAM_WORLD, source + longest, source, count, stream), 0);
            const std::vector<T> found = to_host(source + longest, count, stream);
            const T *right = &sums[scatters ? shmem_my_pe() * count : 0];
            for (size_t i = 0; i < count; i++) EXPECT(float(found[i]) == float(right[i]));
        }
}

static void sums(cudaStream_t stream) {
    check_sums<__half>(false, shmemx_half_sum_reduce_on_stream, stream);
    check_sums<__half>(true, shmemx_half_sum_reducescatter_on_stream, stream);
    check_sums<__nv_bfloat16>(false, shmemx_bfloat16_sum_reduce_on_stream, stream);
    check_sums<__nv_bfloat16>(true, shmemx_bfloat16_sum_reducescatter_on_stream, stream);
    check_sums<float>(false, shmemx_float_sum_reduce_on_stream, stream);
    check_sums<float>(true, shmemx_float_sum_reducescatter_on_stream, stream);
}

int main(int argc, char **argv) {
    return run_sections(argc, argv,
                        {{"lengths", lengths},
                         {"sums", sums},
                         {"rounds", rounds},
                         {"late", late},
                         {"one_in_a_kernel", one_in_a_kernel}});
}
