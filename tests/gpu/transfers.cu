// Puts and gets from kernels, by threads, warps and blocks: the right bytes, and no others.
//
// test: pes=2 args="tails lengths chunks strided private_memory nothing"
// test: pes=3 args="lengths" paths=mixed env=FARSHMEM_NETWORK_THREADS=1
// test: pes=2 args="lengths chunks" paths=network env=FARSHMEM_NETWORK_THREADS=2 env=SHMEM_DEBUG=1 says="a second thread sends"
// test: pes=2 args="lengths chunks" paths=rdma on=emulator
// test: pes=1 args="lengths strided private_memory nothing" paths=mapped
// test: pes=2 args=far_offsets alone=yes
// test: pes=2 args=huge_length alone=yes on=gpu env=CUDA_MODULE_LOADING=EAGER
// test: pes=2 args="lengths" paths=mapped on=emulator env=EMULATED_GPUS=2 env=EMULATED_LINKS=none
// test: pes=2 args="tails lengths chunks strided" on=gpu paths=mapped env=FARSHMEM_DISABLE_P2P=1
#include <algorithm>

#include "support/gpu.cuh"

namespace {

constexpr size_t KiB = 1 << 10, MiB = KiB << 10, GiB = MiB << 10;

enum Group { THREAD, WARP, BLOCK };
enum Call { PUT, PUT_NBI, PUT_SIGNAL, PUT_BULK, GET, GET_NBI, GET_BULK, CALLS };

// No source byte has the top bit.
constexpr unsigned char GUARD = 0xee;
constexpr size_t GUARD_BYTES = 16;

__device__ unsigned char byte_at(size_t offset, int pe) { return mix(offset * 8 + pe) >> 57; }

struct Move {
    size_t to, from, bytes;
};

// Every PE makes the same moves, to or from the next PE. Each target has room for its guards.
struct Work {
    unsigned char *target, *source;
    uint64_t *signal;
    const Move *moves;
    size_t count;
};

template <class Visit> __device__ void for_each_byte(const Work &work, Visit visit) {
    for (size_t m = blockIdx.y; m < work.count; m += gridDim.y) {
        const Move move = work.moves[m];
        for (size_t i = thread_index(); i < move.bytes + 2 * GUARD_BYTES; i += thread_count())
            visit(move.to + i - GUARD_BYTES, move.from + i - GUARD_BYTES,
                  i - GUARD_BYTES < move.bytes);
    }
}

__global__ void prepare(Work work, int me) {
    for_each_byte(work, [&](size_t to, size_t from, bool is_moved) {
        work.target[to] = GUARD;
        if (is_moved) work.source[from] = byte_at(from, me);
    });
    *work.signal = 0;
}

__global__ void verify(Work work, int origin) {
    for_each_byte(work, [&](size_t to, size_t from, bool is_moved) {
        DEVICE_EXPECT_EQ(work.target[to], is_moved ? byte_at(from, origin) : GUARD);
    });
}

__device__ unsigned group_size(Group group) {
    return group == THREAD ? 1 : group == WARP ? 32 : blockDim.x;
}

#define BY_GROUP(prefix, name, ...)                                                                \
    (group == THREAD ? prefix##name(__VA_ARGS__)                                                   \
     : group == WARP ? shmemx_##name##_warp(__VA_ARGS__)                                           \
                     : shmemx_##name##_block(__VA_ARGS__))

constexpr size_t BULK_BYTES = 4 * KiB;
constexpr unsigned BULK_GROUPS = 4;

template <Group group> __global__ void transfer(Work work, Call call, int pe) {
    __shared__ uint4 buffers[BULK_GROUPS][BULK_BYTES / sizeof(uint4)];
    const unsigned groups = (blockDim.x - 1) / group_size(group) + 1;
    const unsigned mine = threadIdx.x / group_size(group);
    void *buffer = buffers[mine % BULK_GROUPS];

    for (size_t m = blockIdx.x * groups + mine; m < work.count; m += size_t{gridDim.x} * groups) {
        void *to = work.target + work.moves[m].to;
        const void *from = work.source + work.moves[m].from;
        const size_t bytes = work.moves[m].bytes;
        if (call == PUT) BY_GROUP(shmem_, putmem, to, from, bytes, pe);
        if (call == PUT_NBI) BY_GROUP(shmem_, putmem_nbi, to, from, bytes, pe);
        if (call == PUT_SIGNAL)
            BY_GROUP(shmem_, putmem_signal, to, from, bytes, work.signal, 1, SHMEM_SIGNAL_ADD, pe);
        if (call == PUT_BULK)
            BY_GROUP(shmemx_, putmem_bulk, to, from, bytes, pe, buffer, BULK_BYTES);
        if (call == GET) BY_GROUP(shmem_, getmem, to, from, bytes, pe);
        if (call == GET_NBI) BY_GROUP(shmem_, getmem_nbi, to, from, bytes, pe);
        if (call == GET_BULK)
            BY_GROUP(shmemx_, getmem_bulk, to, from, bytes, pe, buffer, BULK_BYTES);
    }
    if (call == GET_NBI) shmem_quiet();
}

__global__ void await_signal(uint64_t *signal, uint64_t value) {
    shmem_signal_wait_until(signal, SHMEM_CMP_EQ, value);
}

class Moves {
  public:
    Moves(unsigned char *target, unsigned char *source, const std::vector<Move> &moves,
          cudaStream_t stream)
        : stream(stream) {
        Move *list = gpu_array<Move>(moves.size());
        to_gpu(list, moves, stream);
        work = {target, source, gpu_array<uint64_t>(1), list, moves.size()};
        size_t longest = 0;
        for (const Move &move : moves) longest = std::max(longest, move.bytes);
        byte_grid = dim3(std::min<size_t>(longest / (16 * KiB) + 1, scaled(1024, 1)),
                         std::min<size_t>(moves.size(), scaled(1024, 1)));
    }

    Moves(const Moves &) = delete;

    ~Moves() {
        shmem_free(work.signal);
        shmem_free(const_cast<Move *>(work.moves));
    }

    void check(Call call, Group group, unsigned threads) const {
        static char subject[100];
        snprintf(subject, sizeof subject, "%zu moves, call %d, group %d, %u threads", work.count,
                 call, group, threads);
        test_subject = subject;

        launch(prepare, byte_grid, scaled(256, 1), stream, work, shmem_my_pe());
        finish_all(stream);
        void (*const kernels[])(Work, Call, int) = {transfer<THREAD>, transfer<WARP>,
                                                    transfer<BLOCK>};
        launch(kernels[group], std::min<size_t>(work.count, scaled(192, 2)), threads, stream, work,
               call, next_pe());
        if (call == PUT_SIGNAL)
            launch(await_signal, 1, 1, stream, work.signal, work.count);
        else if (call < GET)
            finish_all(stream);
        launch(verify, byte_grid, scaled(256, 1), stream, work,
               call < GET ? previous_pe() : next_pe());
        finish_all(stream);
    }

    void check_every_call() const {
        for (int call = 0; call < CALLS; call++) {
            check(Call(call), THREAD, BULK_GROUPS);
            check(Call(call), WARP, 2 * 32 + 5);
            check(Call(call), BLOCK, scaled(160, 70));
        }
    }

  private:
    cudaStream_t stream;
    Work work{};
    dim3 byte_grid;
};

bool are_all_mapped() { return shmem_team_n_pes(SHMEMX_TEAM_GPU_SHARED) == shmem_n_pes(); }

// Lays targets out one after another, at the wanted offsets from a multiple of 16.
struct Layout {
    std::vector<Move> moves;
    size_t end = GUARD_BYTES;

    void add(size_t to_offset, size_t from_offset, size_t bytes) {
        moves.push_back({end + to_offset, from_offset, bytes});
        end = (end + to_offset + bytes + 2 * GUARD_BYTES + 15) / 16 * 16;
    }

    template <class Check> void run(cudaStream_t stream, Check check) const {
        auto *target = gpu_array<unsigned char>(end), *source = gpu_array<unsigned char>(end);
        check(Moves(target, source, moves, stream));
        shmem_free(source);
        shmem_free(target);
    }
};

// Every length up to 300, with every pair of offsets. The network and the emulator take a sample.
void tails(cudaStream_t stream) {
    const size_t step = are_all_mapped() ? scaled(1, 173) : scaled(7, 1747);
    Layout layout;
    for (size_t i = 0; i < size_t{301} * 16 * 16; i += step)
        layout.add(i % 16, i / 16 % 16, i / 256);
    layout.run(stream, [](const Moves &moves) {
        for (Call call : {PUT, GET})
            for (Group group : {THREAD, WARP, BLOCK})
                for (unsigned threads : {1, 33, 96}) moves.check(call, group, threads);
    });
}

// Around the sizes of an unrolled loop, a bulk buffer and a staged piece.
void lengths(cudaStream_t stream) {
    Layout layout;
    for (size_t bytes : {size_t{8}, 2 * KiB, 20 * KiB, 64 * KiB, scaled(MiB, 70 * KiB)}) {
        layout.add(0, 0, bytes);
        layout.add(5, 5, bytes + 1);
        if (EMULATED && bytes >= 64 * KiB) continue;
        for (size_t skew : {1, 2, 4, 8, 15}) layout.add(16 - skew, 0, bytes - skew / 2);
    }
    layout.run(stream, [](const Moves &moves) { moves.check_every_call(); });
}

// The heap grows in multiples of 2 MiB. After many steps, one allocation spans several chunks.
void chunks(cudaStream_t stream) {
    constexpr size_t SEAM = 2 * MiB, SPAN = 96 * SEAM;
    std::vector<void *> pieces;
    for (size_t total = 0; total < 2 * SPAN; total += 5 * MiB)
        pieces.push_back(shmemx_gpu_malloc(5 * MiB));
    for (void *piece : pieces) shmem_free(piece);
    auto *low = static_cast<unsigned char *>(shmemx_gpu_align(SEAM, 2 * SPAN)), *high = low + SPAN;
    EXPECT(low != nullptr && low < pieces.back());

    // RDMA takes the longer moves, and the simulated NIC refuses the short pieces of those.
    for (auto [before, bytes] : {std::pair<size_t, size_t>{400, 777}, {16, 5000}, {4990, 5000}}) {
        std::vector<Move> list;
        for (size_t seam = SEAM; seam < SPAN; seam += SEAM)
            list.push_back({seam - before, seam - before + seam / SEAM % 3, bytes});
        for (auto [target, source] : {std::pair{low, high}, std::pair{high, low}}) {
            const Moves moves(target, source, list, stream);
            for (Call call : {PUT, PUT_SIGNAL, GET}) moves.check(call, WARP, 64);
        }
    }
    shmem_free(low);
}

template <class Check>
void in_wide_arrays(const std::vector<Move> &list, cudaStream_t stream, Check check) {
    auto *target = static_cast<unsigned char *>(shmemx_gpu_malloc(4 * GiB + 2 * MiB));
    auto *source = static_cast<unsigned char *>(shmemx_gpu_malloc(4 * GiB + 2 * MiB));
    if (!target || !source) {
        puts("needs 8 GiB of GPU memory for each PE");
        shmem_global_exit(EXIT_SKIP);
    }
    check(Moves(target, source, list, stream));
    shmem_free(source);
    shmem_free(target);
}

void far_offsets(cudaStream_t stream) {
    const std::vector<Move> list = {{2 * GiB - 999, 4 * GiB - 1501, 3000},
                                    {4 * GiB - 1024, 2 * GiB - 1024, 4096},
                                    {4 * GiB + 8192, 4 * GiB + 8192, 8}};
    in_wide_arrays(list, stream, [](const Moves &moves) { moves.check_every_call(); });
}

void huge_length(cudaStream_t stream) {
    in_wide_arrays({{32, 32, 4 * GiB + 100}}, stream, [](const Moves &moves) {
        moves.check(PUT_SIGNAL, BLOCK, 256);
        if (are_all_mapped())
            for (Call call : {GET, PUT_BULK}) moves.check(call, BLOCK, 256);
    });
}

// ---- Strides ----

constexpr int BLOCKS = 41, SPAN = 300;

struct Strides {
    ptrdiff_t dst, sst;
    size_t bsize; // 1 stands for the plain strided call
};

template <Group group>
__global__ void move_strided(short *to, const short *from, Strides s, bool is_get, int pe) {
    if (s.bsize == 1 && is_get) BY_GROUP(shmem_, short_iget, to, from, s.dst, s.sst, BLOCKS, pe);
    if (s.bsize == 1 && !is_get) BY_GROUP(shmem_, short_iput, to, from, s.dst, s.sst, BLOCKS, pe);
    if (s.bsize > 1 && is_get)
        BY_GROUP(shmem_, short_ibget, to, from, s.dst, s.sst, s.bsize, BLOCKS, pe);
    if (s.bsize > 1 && !is_get)
        BY_GROUP(shmem_, short_ibput, to, from, s.dst, s.sst, s.bsize, BLOCKS, pe);
}

std::vector<short> numbers_of(int pe) {
    std::vector<short> numbers(SPAN);
    for (int i = 0; i < SPAN; i++) numbers[i] = short(1 + i + pe * SPAN);
    return numbers;
}

void strided(cudaStream_t stream) {
    short *to = gpu_array<short>(SPAN), *from = gpu_array<short>(SPAN);
    to_gpu(from, numbers_of(shmem_my_pe()), stream);
    const std::pair<void (*)(short *, const short *, Strides, bool, int), int> groups[] = {
        {move_strided<THREAD>, 1}, {move_strided<WARP>, 32}, {move_strided<BLOCK>, 33}};

    for (Strides s : {Strides{1, 1, 1}, Strides{3, 2, 1}, Strides{7, 5, 5}})
        for (bool is_get : {false, true}) {
            std::vector<short> sent = numbers_of(is_get ? next_pe() : previous_pe()), wanted(SPAN);
            for (int b = 0; b < BLOCKS; b++)
                std::copy_n(&sent[b * s.sst], s.bsize, &wanted[b * s.dst]);
            for (auto [kernel, threads] : groups) {
                to_gpu(to, std::vector<short>(SPAN), stream);
                shmem_barrier_all();
                launch(kernel, 1, threads, stream, to, from, s, is_get, next_pe());
                finish_all(stream);
                EXPECT(to_host(to, SPAN, stream) == wanted);
            }
        }
}

// ---- The local side need not be symmetric ----

constexpr int PRIVATE_WORDS = 64;

__device__ void there_and_back(int *symmetric, int *local, int pe) {
    for (int i = 0; i < PRIVATE_WORDS; i++) local[i] = i + pe;
    shmem_int_put(symmetric, local, PRIVATE_WORDS, pe);
    for (int i = 0; i < PRIVATE_WORDS; i++) local[i] = -1; // a blocking put is done with it
    shmem_quiet();
    shmem_int_get(local, symmetric, PRIVATE_WORDS, pe);
    for (int i = 0; i < PRIVATE_WORDS; i++) DEVICE_EXPECT_EQ(local[i], i + pe);
}

__global__ void from_private_memory(int *symmetric, int *global, int *pinned, int pe) {
    __shared__ int shared[PRIVATE_WORDS];
    int stack[PRIVATE_WORDS];
    int *const places[] = {global, pinned, shared, stack};
    there_and_back(symmetric + size_t{threadIdx.x} * PRIVATE_WORDS, places[threadIdx.x], pe);
}

void private_memory(cudaStream_t stream) {
    int *symmetric = gpu_array<int>(size_t{4} * PRIVATE_WORDS), *global, *pinned;
    CUDA(cudaMalloc(&global, PRIVATE_WORDS * sizeof(int)));
    CUDA(cudaMallocHost(&pinned, PRIVATE_WORDS * sizeof(int)));
    launch(from_private_memory, 1, 4, stream, symmetric, global, pinned, next_pe());
    finish_all(stream);
    CUDA(cudaFreeHost(pinned));
    CUDA(cudaFree(global));
}

// No bytes and no addresses. The signal still arrives.
void nothing(cudaStream_t stream) {
    Move *empty = gpu_array<Move>(1);
    const Work work = {nullptr, nullptr, gpu_array<uint64_t>(1), empty, 1};
    for (auto kernel : {&transfer<THREAD>, &transfer<WARP>, &transfer<BLOCK>})
        for (int call = 0; call < CALLS; call++)
            launch(kernel, 1, 64, stream, work, call, next_pe());
    finish_all(stream);
    EXPECT_EQ(to_host(work.signal, 1, stream)[0], 3);
}

} // namespace

int main(int argc, char **argv) {
    return run_gpu_cases(argc, argv,
                         {{"tails", tails},
                          {"lengths", lengths},
                          {"chunks", chunks},
                          {"far_offsets", far_offsets},
                          {"huge_length", huge_length},
                          {"strided", strided},
                          {"private_memory", private_memory},
                          {"nothing", nothing}});
}
