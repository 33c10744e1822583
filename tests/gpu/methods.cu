// The methods of a call on a stream: on both sides of each length where one gives way to the next,
// on any GPU memory, and with little room.
//
// test: pes=2,3,5,8 args="thresholds memories" on=gpu
// test: pes=4 args="memories own_scratch late passing" on=gpu
// test: pes=4 paths=mapped args="thresholds memories" on=gpu env=FARSHMEM_DISABLE_P2P=1
// test: pes=3 paths=mapped args="thresholds memories own_scratch late passing" on=emulator env=EMULATED_GPUS=3
// test: pes=2,5,8 paths=mapped args=thresholds on=emulator
// test: pes=3 paths=mapped args=memories on=emulator env=EMULATED_GPUS=3 env=EMULATED_LINKS=pcie
// test: pes=4 paths=mixed args="thresholds memories own_scratch" on=emulator env=EMULATED_GPUS=4
// test: pes=3 paths=network args=on_copies on=emulator
// test: pes=3 args=on_copies paths=network,mixed on=gpu
// test: pes=3 paths=rdma args="thresholds memories" on=emulator env=SIMULATED_NIC_HOST_ONLY_PE=1 env=FARSHMEM_REQUIRE=any
// test: pes=6 paths=rdma args=nic_shares on=emulator env=EMULATED_GPUS=6 env=FARSHMEM_PES_PER_NODE=2
// test: pes=2,3,5,8 paths=mapped args=link_bytes on=emulator machine=nvswitch
// test: pes=29 paths=mapped args=too_many_members on=emulator status=1 says="too small to stage them for 29 members"
#include "support/nic.cuh"
#include "support/trial.cuh"

constexpr Kind FIXED_KINDS[] = {BROADCAST, FCOLLECT, ALLTOALL, REDUCE, REDUCE_SCATTER, INSCAN};

static bool is_flat() { return shmem_team_n_pes(SHMEMX_TEAM_GPU_SHARED) == shmem_n_pes(); }

static std::vector<size_t> thresholds_in_tree(Kind kind) {
    const size_t n = shmem_n_pes(), middling = std::min(256 * KIB, n * 64 * KIB);
    const char *per_node = getenv("FARSHMEM_PES_PER_NODE");
    const size_t local = per_node ? atoi(per_node) : 1, nodes = n % local ? n : n / local;
    if (kind == BROADCAST && nodes > 3) return {256 * KIB / (nodes - 2), middling};
    if (kind == BROADCAST) return {middling};
    if (kind == REDUCE) return {16 * KIB, middling};
    return {is_divided(kind) ? 16 * KIB : 64 * KIB};
}

// The longest call that each of the world's methods takes, as docs/collectives.md gives them.
static std::vector<size_t> thresholds_of(Kind kind) {
    const size_t n = shmem_n_pes(), packets = 32 * KIB / n & ~15, wide = 512 * KIB / n & ~31;
    if (!is_flat()) return thresholds_in_tree(kind);
    if (!is_divided(kind)) return {packets, wide};
    if (kind >= INSCAN) return {packets};
    return {packets, 128 * KIB / (n - 1), wide / 2 * n};
}

// Successive trials are aligned, skewed and in place.
static Trial varied(const Trial &t) {
    return t.seed % 3 == 0 ? t : t.seed % 3 == 1 ? skewed(t) : in_place(skewed(t));
}

static void thresholds(cudaStream_t stream) {
    Bench bench(512 * KIB + 64 * KIB * shmem_n_pes());
    for (Kind kind : FIXED_KINDS) {
        for (size_t bytes : thresholds_of(kind))
            for (int turn = 0; turn < (is_slow() ? 2 : 6); turn++)
                run_on_stream(varied(bench.trial(kind, bytes + turn % 2)), stream);
        finish(stream);
    }
#ifndef FARSHMEM_EMULATED
    // A kernel that needs a larger stack has CUDA wait for all others, and take more memory.
    size_t stack_bytes = 0;
    CUDA(cudaDeviceGetLimit(&stack_bytes, cudaLimitStackSize));
    EXPECT_EQ(stack_bytes, 1024);
#endif
}

// Buffers of each sort of memory, among which every member chooses for itself.
class MixedBench : public Bench {
  public:
    explicit MixedBench(size_t bytes)
        : Bench(bytes), other_heap(gpu_array<uint8_t>(bytes + 4 * GUARD)),
          private_dest(private_array(bytes)), private_source(private_array(bytes)) {}

    Trial mixed(Kind kind, size_t bytes, shmem_team_t team = SHMEM_TEAM_WORLD) {
        Trial t = trial(kind, bytes, team);
        const bool is_odd_one = t.rank == t.root;
        const unsigned way = mix(t.seed + 7) % 4;
        if (way == 0 || (way == 1 && is_odd_one)) t.dest = private_dest + GUARD;
        if (way == 0 || (way == 2 && !is_odd_one)) t.source = private_source;
        if (way == 3 && is_odd_one) t.dest = other_heap + GUARD;
        // Members need not agree on being in place, or on alignment.
        if (mix(t.seed * 64 + t.rank) % 3 == 0) t.dest += t.rank % 16;
        return mix(t.seed * 64 + t.rank) % 4 == 0 ? in_place(t) : t;
    }

  private:
    uint8_t *other_heap, *private_dest, *private_source;
};

// The length of a call of this kind that moves about `total` bytes.
static size_t length_for(Kind kind, size_t total) {
    if (kind == ALLTOALLS) return std::min(total, 64 * KIB) / shmem_n_pes() + 1;
    return (is_divided(kind) ? total : total / shmem_n_pes()) + 3;
}

static void every_kind(MixedBench &bench, size_t total, shmem_team_t team, cudaStream_t stream) {
    for (int k = 0; k < KINDS; k++)
        for (int turn = 0; turn < (is_slow() ? 1 : 6); turn++)
            run_on_stream(bench.mixed(Kind(k), length_for(Kind(k), total), team), stream);
    finish(stream);
}

static void memories(cudaStream_t stream) {
    const size_t longest = is_slow() ? 600 * KIB : 20000 * KIB;
    MixedBench bench(longest + KIB);
    for (size_t total : {size_t{100}, 100 * KIB, longest})
        every_kind(bench, total, SHMEM_TEAM_WORLD, stream);

    // The blocking calls.
    for (Kind kind : {COLLECT, REDUCE, REDUCE_SCATTER}) {
        const Trial t = bench.mixed(kind, 5000);
        prepare(t, stream);
        finish(stream);
        EXPECT_EQ([&] { CALL_TRIAL(t, shmem, ); }(), 0);
        verify(t, stream);
    }
}

// These change the library's records, to reach what would otherwise take many teams or PEs.
__global__ void set_loans([[maybe_unused]] uint32_t is_lent) {
#ifdef __CUDA_ARCH__
    for (uint32_t &lock : farshmem::state.teams->pool_locks) lock = is_lent;
#endif
}

__global__ void forbid_one_hop() {
#ifdef __CUDA_ARCH__
    farshmem::state.teams->records[SHMEM_TEAM_WORLD].hop_bytes = 0;
#endif
}

__global__ void expect_empty_inbox([[maybe_unused]] shmem_team_t team) {
#ifdef __CUDA_ARCH__
    const farshmem_team *record = farshmem::record_of("", team);
    DEVICE_EXPECT(record->inbox_bytes > 0);
    for (size_t i = thread_index(); i < record->inbox_bytes; i += thread_count())
        if (!DEVICE_EXPECT_EQ(record->inbox[i], 0)) return;
#endif
}

// One member cannot borrow, so calls go through a wide inbox, a large scratch and a small one, in
// many rounds. They leave no data there that could pass for packets.
static void own_scratch(cudaStream_t stream) {
    const std::vector<shmem_team_t> teams = copies_of_world(30);
    MixedBench bench(scaled(4000, 601) * KIB);
    if (shmem_my_pe() == 1) launch(set_loans, 1, 1, stream, 1);
    const std::pair<shmem_team_t, size_t> runs[] = {{teams[0], (is_slow() ? 600 : 3999) * KIB},
                                                    {teams[9], 150 * KIB},
                                                    {teams[29], (is_flat() ? 3 : 70) * KIB}};
    for (const auto &[team, total] : runs) {
        every_kind(bench, total, team, stream);
        every_kind(bench, 40, team, stream);
    }
    if (is_flat()) launch(expect_empty_inbox, 1, scaled(256, 1), stream, teams[0]);
    if (shmem_my_pe() == 1) launch(set_loans, 1, 1, stream, 0);
    finish(stream);
    for (shmem_team_t team : teams) shmem_team_destroy(team);
}

static void on_copies(cudaStream_t stream) {
    MixedBench bench(33 * KIB * SOURCE_STRIDE);
    launch(forbid_one_hop, 1, 1, stream);
    for (size_t total : {size_t{10}, 32 * KIB - 16, 32 * KIB})
        every_kind(bench, total, SHMEM_TEAM_WORLD, stream);
}

static void late(cudaStream_t stream) {
    MixedBench bench(700 * KIB);
    run_with_late_member({bench.trial(REDUCE, 200 * KIB), in_place(bench.trial(ALLTOALL, 50 * KIB)),
                          bench.trial(REDUCE, 600 * KIB), bench.mixed(REDUCE, 600 * KIB)},
                         stream);
}

// PEs start four teams' calls in different orders. On a shared GPU their blocks do not all fit.
static void passing(cudaStream_t stream) {
    constexpr int count = 4;
    const size_t lengths[count] = {100 * KIB, 200 * KIB, scaled(20000, 300) * KIB, 600 * KIB};
    const std::vector<shmem_team_t> teams = copies_of_world(count);
    std::vector<Trial> trials;
    std::vector<cudaStream_t> streams;
    for (int i = 0; i < count; i++) {
        trials.push_back(MixedBench(lengths[i]).mixed(REDUCE, lengths[i], teams[i]));
        streams.push_back(new_stream());
        run_on_stream(trials[i], stream); // a kernel's first launch waits for others
        prepare(trials[i], stream);
    }
    launch(linger, 1, 1, stream, 0);
    finish_all(stream);
    for (int turn = 0; turn < count; turn++) {
        const int i = (turn + shmem_my_pe()) % count;
        EXPECT_EQ(on_stream(trials[i], streams[i]), 0);
    }
    for (int i = 0; i < count; i++) {
        CUDA(cudaStreamSynchronize(streams[i]));
        verify(trials[i], stream);
        shmem_team_destroy(teams[i]);
    }
}

// Every PE's NIC sends the least that it can, given an equal share, but for headers and signals.
static void nic_shares(cudaStream_t stream) {
    const size_t n = shmem_n_pes(), local = shmem_team_n_pes(SHMEMX_TEAM_NODE), nodes = n / local;
    const size_t part = 128 * KIB, across = (nodes - 1) * part;
    MixedBench bench(n * part);
    for (Kind kind : {REDUCE, REDUCE_SCATTER, FCOLLECT, BROADCAST}) {
        const Trial t = bench.mixed(kind, is_divided(kind) ? n * part : part);
        const bool is_with_root = t.rank / local == t.root / local;
        const size_t least = kind == REDUCE      ? 2 * across
                             : kind != BROADCAST ? across
                             : is_with_root      ? nodes * part
                                                 : (nodes - 2) * nodes * part / (nodes - 1);
        finish_all(stream);
        const uint64_t before = nic_count("simulated_nic_bytes");
        run_on_stream(t, stream);
        finish_all(stream);
        const uint64_t sent = nic_count("simulated_nic_bytes") - before;
        EXPECT(sent >= least && sent < least + part / 8);
    }
}

// What leaves a GPU is what its PE stores to others, and what they load from it. A long sum needs
// 2(N-1)/N of its length, directly or staged, and a little for signals.
static void link_bytes([[maybe_unused]] cudaStream_t stream) {
#ifdef FARSHMEM_EMULATED
    const size_t n = shmem_n_pes(), part = 320 * KIB / n & ~127, least = 2 * (n - 1) * part;
    MixedBench bench(n * part);
    auto *loaded = static_cast<uint64_t *>(shmem_malloc(sizeof emulator::Traffic{}.loaded_from));
    Trial trials[] = {bench.trial(REDUCE, n * part), bench.trial(REDUCE, n * part)};
    trials[1].source = private_array(n * part);
    for (const Trial &t : trials) {
        finish_all(stream);
        emulator::start_counting_traffic();
        run_on_stream(t, stream);
        finish_all(stream);
        const emulator::Traffic traffic = emulator::stop_counting_traffic();
        std::copy_n(traffic.loaded_from, n, loaded);
        shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, loaded, loaded, n);
        const uint64_t sent = traffic.stored + loaded[shmem_my_pe()];
        EXPECT(sent >= least && sent < least + least / 100);
    }
#endif
}

static void too_many_members(cudaStream_t stream) {
    int *cell = private_array<int>(1);
    shmemx_int_sum_inscan_on_stream(copies_of_world(30).back(), cell, cell, 1, stream);
}

int main(int argc, char **argv) {
    return run_sections(argc, argv,
                        {{"thresholds", thresholds},
                         {"memories", memories},
                         {"own_scratch", own_scratch},
                         {"on_copies", on_copies},
                         {"late", late},
                         {"passing", passing},
                         {"nic_shares", nic_shares},
                         {"link_bytes", link_bytes},
                         {"too_many_members", too_many_members}});
}
