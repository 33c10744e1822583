// Every collective, by every kind of caller, at the lengths where the algorithm changes.
//
// test: pes=2,3,4,5,8 args="lengths groups threads barriers" on=gpu
// test: pes=3,4 paths=mapped args="pcie wrap" on=gpu env=FARSHMEM_DISABLE_P2P=0
// test: pes=2 paths=mapped args=huge on=gpu alone=yes
// test: pes=2 paths=mapped args="barriers wrap" on=gpu mps=no alone=yes env=FARSHMEM_DISABLE_P2P=0
// test: pes=1 paths=mapped args=lengths
// test: pes=3 paths=mapped args=max_blocks movable=no
// test: pes=3 paths=mapped args=max_blocks on=emulator env=EMULATED_GPUS=3 env=EMULATED_LINKS=pcie
// test: pes=3 paths=mapped,mixed args="lengths groups barriers" on=emulator
// test: pes=4 paths=mapped args=threads on=emulator
// test: pes=4 paths=network args=relays
// test: pes=8 paths=mixed args=relays
// test: pes=4 paths=rdma args=relays on=emulator
// test: pes=4 paths=rdma args="lengths barriers" on=emulator env=FARSHMEM_PES_PER_NODE=2
// test: pes=3 paths=mapped args="pcie wrap" on=emulator env=FARSHMEM_DISABLE_P2P=0
// test: pes=3 paths=mapped args="lengths threads barriers" env=EMULATED_GPUS=3 env=EMULATED_LINKS=pcie on=emulator
// test: pes=4 args="groups barriers" paths=mapped on=emulator env=EMULATED_GPUS=4 env=EMULATED_VISIBLE=own
// test: pes=4 args="groups barriers" paths=mapped on=emulator env=EMULATED_GPUS=4 env=EMULATED_LINKS=none,pcie:0-1,pcie:2-3
// test: pes=3 args="lengths groups barriers" on=gpu paths=mapped env=FARSHMEM_DISABLE_P2P=1
#include "support/trial.cuh"

enum Caller { THREAD, WARP, BLOCK };

__device__ int by_thread(const Trial &t) { CALL_TRIAL(t, shmem, ); }
__device__ int by_warp(const Trial &t) { CALL_TRIAL(t, shmemx, _warp); }
__device__ int by_block(const Trial &t) { CALL_TRIAL(t, shmemx, _block); }

// The last thread or warp of the block makes the call.
template <Caller caller> __global__ void call(Trial t) {
    if (caller == THREAD && threadIdx.x == blockDim.x - 1) DEVICE_EXPECT_EQ(by_thread(t), 0);
    if (caller == WARP && threadIdx.x / 32 == (blockDim.x - 1) / 32)
        DEVICE_EXPECT_EQ(by_warp(t), 0);
    if (caller == BLOCK) DEVICE_EXPECT_EQ(by_block(t), 0);
}

static void run_in_kernel(const Trial &t, Caller caller, cudaStream_t stream) {
    const unsigned threads[] = {1, 33, 64, 96, scaled(256U, 40U)};
    prepare(t, stream);
    launch(caller == THREAD ? call<THREAD>
           : caller == WARP ? call<WARP>
                            : call<BLOCK>,
           1, threads[(t.seed + t.rank) % 5], stream, t);
    verify(t, stream);
}

static size_t room_for(size_t bytes) { return bytes * shmem_n_pes() * SOURCE_STRIDE; }

// Calls run(trial) for each kind: plain, skewed, and in place.
template <class Run> static void each_form(Bench &bench, size_t bytes, Run run) {
    for (int k = 0; k < KINDS; k++) {
        const Kind kind = Kind(k);
        const size_t length =
            kind == ALLTOALLS ? std::min(bytes, is_slow() ? 40UL : 20000UL) : bytes;
        if (!is_slow()) run(bench.trial(kind, length));
        run(skewed(bench.trial(kind, length)));
        run(in_place(bench.seed % 4 < 2 ? bench.trial(kind, length)
                                        : skewed(bench.trial(kind, length))));
    }
}

static void lengths(cudaStream_t stream) {
    const size_t most_packet = (32768 / shmem_n_pes()) & ~15;
    const size_t longest = is_slow() ? 132001 : (3 << 20) / shmem_n_pes() + 5;
    const std::vector<size_t> all = {0,     1,      15, 16, 100, 4096, most_packet, most_packet + 1,
                                     40000, longest};
    const std::vector<size_t> few = {0, 37, most_packet + 1, longest};
    Bench bench(room_for(longest));
    for (size_t bytes : is_slow() ? few : all) {
        each_form(bench, bytes, [&](const Trial &t) { run_on_stream(t, stream); });
        Trial own_block = bench.trial(FCOLLECT, bytes);
        own_block.source = own_block.dest + own_block.rank * bytes;
        run_on_stream(own_block, stream);
        finish(stream);
    }
    EXPECT_EQ(shmemx_float_sum_reduce_on_stream(SHMEM_TEAM_WORLD, nullptr, nullptr, 0, stream), 0);
    EXPECT_EQ(shmemx_collectmem_on_stream(SHMEM_TEAM_WORLD, nullptr, nullptr, 0, stream), 0);
}

// Members need not make one collective by the same kind of caller.
static void groups(cudaStream_t stream) {
    const std::vector<size_t> all = {0, 7, 1000, 17001, 140000}, few = {50, 17001};
    Bench bench(room_for(all.back()));
    for (size_t bytes : is_slow() ? few : all) {
        for (int turn = 0; turn < (is_slow() ? 1 : 3); turn++)
            each_form(bench, bytes, [&](const Trial &t) {
                run_in_kernel(t, bytes > 20000 ? BLOCK : Caller((turn + t.rank + t.seed / 2) % 3),
                              stream);
            });
        finish(stream);
    }
    // A grid on the even members, which would take packets by itself, and a block on the odd ones.
    for (Kind kind : {COLLECT, FCOLLECT, ALLTOALL, REDUCE_SCATTER, BROADCAST, REDUCE, REDUCE}) {
        const bool is_whole = kind == BROADCAST || kind == REDUCE;
        const Trial t = in_place(bench.trial(kind, is_whole ? all.back() : 65500));
        t.rank % 2 ? run_in_kernel(t, BLOCK, stream) : run_on_stream(t, stream);
    }
    run_on_stream(bench.trial(REDUCE, all.back()), stream); // finds none of their packets
    for (Kind kind : {BROADCAST, REDUCE})                   // too long for any inbox
        run_in_kernel(skewed(bench.trial(kind, (256 << 10) + 1)), BLOCK, stream);
    // In place, but a member with nothing to give names no source.
    for (int turn = 0; turn < 3; turn++) {
        Trial t = in_place(bench.trial(COLLECT, 40000));
        prepare(t, stream);
        shmemx_collectmem_on_stream(t.team, t.dest, t.bytes_of(t.rank) ? t.source : nullptr,
                                    t.bytes_of(t.rank), stream);
        verify(t, stream);
    }
}

// Lone threads leave packets above 256 bytes, unless one member calls in another way.
static void threads(cudaStream_t stream) {
    Bench bench(room_for(257));
    for (size_t bytes : {256, 257})
        each_form(bench, bytes, [&](const Trial &t) { run_in_kernel(t, THREAD, stream); });
    each_form(bench, 257, [&](const Trial &t) {
        if (t.rank != int(t.seed % t.size)) return run_in_kernel(t, THREAD, stream);
        mix(t.seed) % 2 ? run_in_kernel(t, WARP, stream) : run_on_stream(t, stream);
    });
}

// Broadcasts that a tree relays, from every root. A root may run ahead into the next call.
static void relays(cudaStream_t stream) {
    Bench bench(256 * KIB);
    for (int root = 0; root < shmem_n_pes(); root++) {
        Trial t = bench.trial(BROADCAST, 256 * KIB - 17 * root);
        t.root = root;
        t = root % 2 ? skewed(t) : in_place(t);
        const bool is_in_kernel = (t.rank + root) % 3 == 0;
        is_in_kernel ? run_in_kernel(t, root % 4 ? BLOCK : WARP, stream) : run_on_stream(t, stream);
        run_on_stream(bench.trial(root % 2 ? ALLTOALL : BROADCAST, 1000), stream);
    }
}

// Members need not agree on the limit. With 0, the copy engines do what they can.
static void max_blocks(cudaStream_t stream) {
    const size_t bytes = is_slow() ? 270001 : 700001;
    Bench bench(room_for(bytes));
    for (int turn = 0; turn < 2; turn++) {
        const int limit = turn && shmem_my_pe() % 2 ? 3 : 0;
        EXPECT_EQ(shmemx_team_set_max_blocks(SHMEM_TEAM_WORLD, limit), 0);
        for (size_t length : {turn ? bytes : 17001, size_t{0}})
            each_form(bench, length, [&](const Trial &t) { run_on_stream(t, stream); });
        finish(stream);
    }
#ifdef FARSHMEM_EMULATED
    auto largest_launch = [&](Kind kind, int limit) {
        shmemx_team_set_max_blocks(SHMEM_TEAM_WORLD, limit);
        emulator::take_largest_launch();
        on_stream(bench.trial(kind, bytes), stream);
        finish(stream);
        return emulator::take_largest_launch();
    };
    EXPECT(largest_launch(ALLTOALL, 100).blocks > 1);
    EXPECT_EQ(largest_launch(ALLTOALL, 1).blocks, 1);
    EXPECT_EQ(largest_launch(REDUCE, 0).blocks, 1);
    for (Kind kind : {BROADCAST, FCOLLECT, ALLTOALL})
        EXPECT_EQ(largest_launch(kind, 0).threads, 32);
#endif
}

// Each round, every thread writes to every PE, and after the barrier finds every PE's write.
__global__ void meet(unsigned *cells, Caller caller, unsigned first, unsigned rounds) {
    const int me = shmem_my_pe(), n = shmem_n_pes();
    for (unsigned round = first; round < first + rounds; round++) {
        unsigned *mine = cells + (round % 2 * blockDim.x + threadIdx.x) * n;
        if (mix(round) % n == unsigned(me)) __nanosleep(2000);
        for (int pe = 0; pe < n; pe++) shmem_uint_p(mine + me, round, pe);
        if (caller == THREAD) shmem_barrier_all();
        if (caller == WARP) shmemx_barrier_all_warp();
        if (caller == BLOCK) shmemx_barrier_all_block();
        for (int pe = 0; pe < n; pe++) DEVICE_EXPECT_EQ(mine[pe], round);
    }
}

static void barriers(cudaStream_t stream) {
    const unsigned rounds = is_slow() ? 6 : 100, threads[] = {1, 32, scaled(1024, 40)};
    auto *cells = gpu_array<unsigned>(2UL * threads[BLOCK] * shmem_n_pes());
    for (Caller caller : {THREAD, WARP, BLOCK}) {
        launch(meet, 1, threads[caller], stream, cells, caller, 1 + caller * rounds, rounds);
        shmemx_sync_all_on_stream(stream);
    }
}

// These change the world team's record, to reach what one GPU and a short run never would.
__global__ void pretend_pcie() {
#ifdef __CUDA_ARCH__
    farshmem::state.teams->records[SHMEM_TEAM_WORLD].head.shape = FARSHMEM_SHAPE_FLAT_PCIE;
#endif
}

__global__ void skip_to_exchange([[maybe_unused]] uint32_t number) {
#ifdef __CUDA_ARCH__
    farshmem::state.teams->records[SHMEM_TEAM_WORLD].head.exchanges = number;
#endif
}

__global__ void skip_to_sync([[maybe_unused]] uint32_t number) {
#ifdef __CUDA_ARCH__
    uint32_t *arrivals = farshmem::arrivals_of(&farshmem::state.teams->records[SHMEM_TEAM_WORLD]);
    for (int pe = 0; pe < shmem_n_pes(); pe++) arrivals[pe] = number;
#endif
}

static void pcie(cudaStream_t stream) {
    const size_t beyond_the_buffer = (8 << 20) + 50001;
    Bench bench(beyond_the_buffer * 2);
    launch(pretend_pcie, 1, 1, stream);
    each_form(bench, 20001, [&](const Trial &t) { run_in_kernel(t, BLOCK, stream); });
    run_in_kernel(in_place(bench.trial(REDUCE_SCATTER, beyond_the_buffer / 3)), BLOCK, stream);
    if (!is_slow()) run_in_kernel(in_place(bench.trial(REDUCE, beyond_the_buffer)), BLOCK, stream);
}

// Exchanges of the same length have the same number in each lap.
static void wrap(cudaStream_t stream) {
    Bench bench(room_for(300000));
    launch(skip_to_sync, 1, 1, stream, UINT32_MAX - 5);
    finish_all(stream);
    barriers(stream);
    for (int lap = 0; lap < 3; lap++) {
        // The wrap comes in a short call, a middling one, and a long one.
        const size_t last[] = {4, 20000, 300000};
        launch(skip_to_exchange, 1, 1, stream, UINT32_MAX - 1);
        for (size_t bytes : {last[lap], 4000UL, 20000UL, 4UL, 4UL})
            run_on_stream(bench.trial(REDUCE, bytes), stream);
        const bool was_a_thread = lap == 1 && shmem_my_pe() == 0;
        for (int turn = 0; turn < 2; turn++) // a lap must end in the other half than it begins
            run_in_kernel(bench.trial(REDUCE, 300), was_a_thread ? WARP : THREAD, stream);
    }
}

static void huge(cudaStream_t stream) {
    const size_t bytes = (4UL << 30) + 4099;
    Bench bench(bytes + 64);
    for (Kind kind : {BROADCAST, REDUCE, INSCAN}) run_on_stream(bench.trial(kind, bytes), stream);
    for (Kind kind : {COLLECT, FCOLLECT, ALLTOALL, REDUCE_SCATTER})
        run_on_stream(bench.trial(kind, bytes / shmem_n_pes()), stream);
}

int main(int argc, char **argv) {
    return run_sections(argc, argv,
                        {{"lengths", lengths},
                         {"groups", groups},
                         {"relays", relays},
                         {"threads", threads},
                         {"max_blocks", max_blocks},
                         {"barriers", barriers},
                         {"pcie", pcie},
                         {"wrap", wrap},
                         {"huge", huge}});
}
