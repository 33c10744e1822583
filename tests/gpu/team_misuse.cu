// A team's calls are ordered across streams. What cannot be ordered, and members that disagree, end
// the job with both values. PE 1 is the one that differs; either side may be the one to report it.
//
// test: pes=2,4 args="streams captured destroyed" on=gpu
// test: pes=3 paths=mapped,mixed args="streams captured destroyed" on=emulator
// test: pes=3 args="differ op 256","differ op 4000","differ op 400000" status=1 says="disagree: the operator is" says="sum" says="max"
// test: pes=3 args="differ type 256" status=1 says="disagree: the type is" says="int32" says="float"
// test: pes=3 args="differ root 256","differ root 400000" status=1 says="disagree: PE_root is" says=" 0 " says=" 1 "
// test: pes=4 paths=network args="differ root 60000" status=1 says="disagree: PE_root is"
// test: pes=8 paths=mixed args="differ root 60000" status=1 says="disagree: PE_root is"
// test: pes=4 paths=network args="differ gather 60000" status=1 says="an fcollect" says="a broadcast"
// test: pes=3 args="differ kind 256" status=1 says="disagree: the call is" says="a reduction" says="a broadcast"
// test: pes=3 args="differ gather 256" status=1 says="disagree: the call is" says="an fcollect" says="a broadcast"
// test: pes=3 args="differ barrier 256","differ barrier 4000","differ barrier 400000" status=1 says="a reduction" says="a sync or barrier"
// test: pes=4 paths=mixed args="differ barrier 256","differ lone-sum 256" status=1 says="a reduction" says="a sync or barrier"
// test: pes=3 args="differ count 256" status=1 says="disagree: the length in bytes is" says="1024" says="64"
// test: pes=3 args="differ count 400000" status=1 says="disagree: the length in bytes is" says="1600000" says="64"
// test: pes=3 args="differ zero 256","differ host-zero 256" status=1 says="disagree: the length in bytes is" says="1024" says=" 0 "
// test: pes=3 paths=mapped args="differ count 4000" status=1 says="disagree: the length in bytes is" says="16000" says="64"
// test: pes=3 paths=mapped args="differ dest 10000" status=1 says="disagree: the offset of dest is"
// test: pes=3 args="differ dest 400000" status=1 says="disagree: the offset of dest is"
// test: pes=3 paths=mapped args="differ source 400000" status=1 says="disagree: the offset of source is"
// test: pes=3 paths=mapped,network args="differ private 60000" status=1 says="disagree: the offset of dest is" says="none (it is not on the GPU heap)"
// test: pes=3 paths=mapped args="differ stride 256" status=1 says="disagree: dst is" says=" 2 " says=" 3 "
// test: pes=3 paths=mapped,network args="differ kernel 256","differ host 256" status=1 says="disagree: the operator is"
// test: pes=2 args=two-sums,two-barriers status=1 says="team 0 is still running"
// test: pes=2 paths=mapped args=two-graphs,two-long-graphs status=1 says="team 0 is still running a reduction"
// test: pes=1 paths=mapped args=overlap status=1 says="overlap; they must be the same"
// test: pes=1 paths=mapped args=stride status=1 says="dst is 0 and sst is 1; both must be at least 1"
#include <unistd.h>

#include "support/trial.cuh"

constexpr shmem_team_t WORLD = SHMEM_TEAM_WORLD;

__global__ void fill(int *values, size_t count, int value) {
    for (size_t i = thread_index(); i < count; i += thread_count()) values[i] = value;
}

__global__ void expect_all(const int *values, size_t count, int value) {
    for (size_t i = thread_index(); i < count; i += thread_count())
        if (!DEVICE_EXPECT_EQ(values[i], value)) return;
}

// Each sum's source is the result of the one before, and only the library orders them. The first
// stream is held up, so that its call would otherwise start last.
static void chain_of_sums(int *values, size_t count, cudaStream_t first, cudaStream_t second,
                          cudaStream_t other_capture = nullptr) {
    launch(linger, 1, 1, first, scaled(300, 20));
    launch(fill, 1, scaled(256, 1), first, values, count, 1);
    shmemx_int_sum_reduce_on_stream(WORLD, values + count, values, count, first);
    if (other_capture) shmemx_sync_all_on_stream(other_capture);
    shmemx_int_sum_reduce_on_stream(WORLD, values, values + count, count, second);
}

static void streams(cudaStream_t stream) {
    const int n = shmem_n_pes();
    const size_t longest = is_slow() ? 5000 : 300000;
    int *values = gpu_array<int>(2 * longest);
    launch(expect_all, 1, 1, stream, values, 1, 0); // a first launch waits for other kernels
    finish(stream);
    for (size_t count : {size_t{64}, longest})
        for (int round = 0; round < scaled(10, 2); round++) {
            cudaStream_t first = new_stream(), second = new_stream();
            chain_of_sums(values, count, first, second);
            CUDA(cudaStreamDestroy(first));
            CUDA(cudaStreamDestroy(second));
            shmem_int_sum_reduce(WORLD, values + count, values, count);
            launch(expect_all, 1, scaled(256, 1), stream, values + count, count, n * n * n);
            finish(stream);
        }
}

// Two branches of one graph. Between their calls comes one for another graph, which never runs.
static void captured(cudaStream_t stream) {
    constexpr size_t count = 64;
    int *values = gpu_array<int>(2 * count);
    const cudaStream_t branch = new_stream(), other = new_stream();
    cudaEvent_t event;
    CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    for (int capture = 0; capture < 2; capture++) {
        cudaGraph_t graph, unused;
        CUDA(cudaStreamBeginCapture(other, cudaStreamCaptureModeRelaxed));
        CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        CUDA(cudaEventRecord(event, stream));
        CUDA(cudaStreamWaitEvent(branch, event, 0));
        chain_of_sums(values, count, stream, branch, other);
        CUDA(cudaEventRecord(event, branch));
        CUDA(cudaStreamWaitEvent(stream, event, 0));
        launch(expect_all, 1, 1, stream, values, count, shmem_n_pes() * shmem_n_pes());
        CUDA(cudaStreamEndCapture(stream, &graph));
        CUDA(cudaStreamEndCapture(other, &unused));

        cudaGraphExec_t runnable;
        CUDA(cudaGraphInstantiate(&runnable, graph, 0));
        for (int replay = 0; replay < 3; replay++) CUDA(cudaGraphLaunch(runnable, stream));
        finish(stream);
    }
}

__global__ void sum_in_team(shmem_team_t team, int *value, volatile int *has_begun) {
    *has_begun = *value = 1;
    shmem_int_sum_reduce(team, value, value, 1);
}

// PE 0's kernel is waiting for the others' when its host destroys the team.
static void destroyed(cudaStream_t stream) {
    int *value = gpu_array<int>(1), *has_begun;
    CUDA(cudaMallocHost(&has_begun, sizeof *has_begun));
    *has_begun = 0;
    shmem_team_t team;
    EXPECT_EQ(shmem_team_split_strided(WORLD, 0, 1, shmem_n_pes(), nullptr, 0, &team), 0);
    if (shmem_my_pe() != 0) usleep(1000000);
    launch(sum_in_team, 1, 1, stream, team, value, has_begun);
    if (shmem_my_pe() != 0) finish(stream);
    for (int ms = 0; ms < 10000 && !__atomic_load_n(has_begun, __ATOMIC_RELAXED); ms++)
        usleep(1000);
    usleep(300000);
    shmem_team_destroy(team);
    EXPECT_EQ(to_host(value, 1, stream)[0], shmem_n_pes());
}

__global__ void sum_or_max(int *dest, const int *source, size_t count, bool is_max) {
    if (is_max)
        shmem_int_max_reduce(WORLD, dest, source, count);
    else
        shmem_int_sum_reduce(WORLD, dest, source, count);
}

static void differ(const std::string &about, size_t count, cudaStream_t stream) {
    const bool is_odd = shmem_my_pe() == 1;
    int *source = gpu_array<int>(12 * count + 4), *dest = source + 3 * count;
    auto sum = [&](int *to, const int *from, size_t n) {
        shmemx_int_sum_reduce_on_stream(WORLD, to, from, n, stream);
    };
    auto broadcast = [&](int root) {
        shmemx_int_broadcast_on_stream(WORLD, dest, source, count, root, stream);
    };
    if (about == "root") {
        broadcast(is_odd);
    } else if (about == "gather") { // in a tree, each side begins by waiting for the other
        is_odd ? void(shmemx_int_fcollect_on_stream(WORLD, dest, source, count, stream))
               : broadcast(0);
    } else if (about == "stride") {
        shmemx_int_alltoalls_on_stream(WORLD, dest, source, 2 + is_odd, 1, count, stream);
    } else if (about == "kernel") {
        launch(sum_or_max, 1, 1, stream, dest, source, count, is_odd);
    } else if (about == "host") {
        is_odd ? shmem_int_max_reduce(WORLD, dest, source, count)
               : shmem_int_sum_reduce(WORLD, dest, source, count);
    } else if (about == "host-zero") {
        shmem_int_sum_reduce(WORLD, dest, source, is_odd ? 0 : count);
    } else if (about == "lone-sum") {
        is_odd ? sum(dest, source, count) : void(shmemx_barrier_all_on_stream(stream));
    } else if (!is_odd && (about == "dest" || about == "source" || about == "private")) {
        launch(sum_or_max, 1, 1, stream, dest, source, count, false); // which cannot stage
    } else if (about == "private") {
        CUDA(cudaMalloc(&dest, count * sizeof *dest));
        sum(dest, source, count);
    } else if (!is_odd) {
        sum(dest, source, count);
    } else if (about == "op") {
        shmemx_int_max_reduce_on_stream(WORLD, dest, source, count, stream);
    } else if (about == "type") {
        shmemx_float_sum_reduce_on_stream(WORLD, reinterpret_cast<float *>(dest),
                                          reinterpret_cast<float *>(source), count, stream);
    } else if (about == "kind") {
        broadcast(0);
    } else if (about == "barrier") {
        shmemx_barrier_all_on_stream(stream);
    } else {
        sum(dest + 4 * (about == "dest"), source + 4 * (about == "source"),
            about == "count"  ? 16
            : about == "zero" ? 0
                              : count);
    }
}

// PE 1 stays away, so the first call is still running when the second comes.
static void stay_away_on_pe_1() {
    if (shmem_my_pe() == 1) sleep(50);
}

__global__ void barrier_in_each_block() { shmemx_barrier_all_block(); }

__global__ void sum_in_each_block(int *values) {
    shmemx_int_sum_reduce_block(WORLD, values + blockIdx.x, values + blockIdx.x, 1);
}

static void two_barriers(cudaStream_t stream) {
    stay_away_on_pe_1();
    launch(barrier_in_each_block, 2, 8, stream);
}

static void two_sums(cudaStream_t stream) {
    int *values = gpu_array<int>(2);
    stay_away_on_pe_1();
    launch(sum_in_each_block, 2, 8, stream, values);
}

template <size_t count> static void two_graphs(cudaStream_t stream) {
    int *values = gpu_array<int>(2 * count);
    cudaGraphExec_t runnables[2];
    for (int i : {0, 1}) {
        cudaGraph_t graph;
        CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        shmemx_int_sum_reduce_on_stream(WORLD, values + i * count, values + i * count, count,
                                        stream);
        CUDA(cudaStreamEndCapture(stream, &graph));
        CUDA(cudaGraphInstantiate(&runnables[i], graph, 0));
    }
    const cudaStream_t other = new_stream();
    stay_away_on_pe_1();
    CUDA(cudaGraphLaunch(runnables[0], stream));
    CUDA(cudaGraphLaunch(runnables[1], other));
}

__global__ void alltoall_with_stride(int *values, ptrdiff_t stride) {
    shmem_int_alltoalls(WORLD, values + 2, values, stride, 1, 2);
}

static void overlap(cudaStream_t stream) {
    int *values = gpu_array<int>(3);
    launch(sum_or_max, 1, 1, stream, values + 1, values, 2, false);
}

static void stride(cudaStream_t stream) {
    launch(alltoall_with_stride, 1, 1, stream, gpu_array<int>(4), 0);
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "differ") == 0) {
        const cudaStream_t stream = start_gpu_test();
        differ(argv[2], strtoul(argv[3], nullptr, 10), stream);
        return end_gpu_test(stream);
    }
    return run_sections(argc, argv,
                        {{"streams", streams},
                         {"captured", captured},
                         {"destroyed", destroyed},
                         {"two-barriers", two_barriers},
                         {"two-sums", two_sums},
                         {"two-graphs", two_graphs<1>},
                         {"two-long-graphs", two_graphs<100000>},
                         {"overlap", overlap},
                         {"stride", stride}});
}
