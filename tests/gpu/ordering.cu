// Data never arrives after the flag that announces it, nothing is lost, and no driver lock keeps a
// put from a waiting kernel.
//
// test: pes=3 args="signal_add flags third_party flood"
// test: pes=3 args="signal_add flags third_party" paths=mapped on=emulator env=EMULATED_GPUS=3 env=EMULATED_LINKS=pcie
// test: pes=2 args="in_cuda_free in_memcpy in_first_launch in_full_queue"
// test: pes=2 args=both_in_cuda_free paths=network
// test: pes=2 args=in_full_gpu paths=network alone=yes
// test: pes=4 args="signal_add flags third_party" paths=mapped on=emulator env=EMULATED_GPUS=4 env=EMULATED_LINKS=none,pcie:0-1,pcie:2-3
// test: pes=3 args="signal_add flags third_party" paths=mapped env=FARSHMEM_DISABLE_P2P=1
// test: pes=3 args="signal_add flags third_party" paths=rdma on=emulator
// test: pes=2 args=flags paths=rdma on=emulator env=EMULATED_RDMA_ORDERING=100 env=EMULATED_GENERATION=9 env=SIMULATED_NIC_QUEUE=3
// test: pes=3 args="stalled_peer stalled_flood stalled_quiet" paths=rdma on=emulator env=EMULATED_RDMA_ORDERING=100 env=EMULATED_GENERATION=9
// test: pes=3 args="stalled_peer stalled_flood stalled_quiet" paths=network on=emulator movable=no
// test: pes=3 args="flood stalled_peer stalled_flood stalled_quiet" paths=network on=emulator env=FARSHMEM_NETWORK_THREADS=2
#include <signal.h>
#include <unistd.h>

#include "support/gpu.cuh"
#include "support/stop_process.h"

namespace {

__device__ int pe_ahead(int steps) { return (shmem_my_pe() + steps) % shmem_n_pes(); }
__device__ int pe_behind() { return pe_ahead(shmem_n_pes() - 1); }

__device__ void block_waits(uint64_t *flag, uint64_t value) {
    if (threadIdx.x == 0) shmem_signal_wait_until(flag, SHMEM_CMP_GE, value);
    __syncthreads();
}

// ---- Every thread of every PE puts to every PE, with signal add 3 ----

constexpr int SENDERS = scaled(4096, 80), PAYLOAD = 5;

__global__ void send_with_signal(uint64_t *slots, uint64_t *signal) {
    const size_t first = (shmem_my_pe() * thread_count() + thread_index()) * PAYLOAD;
    uint64_t payload[PAYLOAD];
    for (int pe = 0; pe < shmem_n_pes(); pe++) {
        for (int i = 0; i < PAYLOAD; i++) payload[i] = mix(first + i) + pe;
        shmem_uint64_put_signal(slots + first, payload, PAYLOAD, signal, 3, SHMEM_SIGNAL_ADD, pe);
    }
}

__global__ void receive_by_signal(const uint64_t *slots, uint64_t *signal, size_t senders) {
    block_waits(signal, 3 * senders);
    for (size_t i = threadIdx.x; i < senders * PAYLOAD; i += blockDim.x)
        DEVICE_EXPECT_EQ(slots[i], mix(i) + shmem_my_pe());
}

void signal_add(cudaStream_t stream) {
    const size_t senders = size_t{SENDERS} * shmem_n_pes();
    auto *slots = gpu_array<uint64_t>(senders * PAYLOAD), *signal = gpu_array<uint64_t>(1);
    launch(send_with_signal, scaled(32, 2), SENDERS / scaled(32, 2), stream, slots, signal);
    launch(receive_by_signal, 1, 256, stream, slots, signal, senders);
    finish_all(stream);
    EXPECT_EQ(to_host(signal, 1)[0], 3 * senders);
}

// ---- A put of 8 bytes to 4 MiB, then a flag, round after round ----

constexpr int ROUNDS = scaled(10000, 60), SIZES = scaled(20, 16);
constexpr size_t MAX_WORDS = size_t{1} << (SIZES - 1);

struct Channel {
    uint64_t *data, *source, *flag, *acknowledged;
};

Channel open_channel() {
    return {gpu_array<uint64_t>(MAX_WORDS), gpu_array<uint64_t>(MAX_WORDS), gpu_array<uint64_t>(1),
            gpu_array<uint64_t>(1)};
}

// Long messages are rare, since they take most of the time.
__device__ size_t words_in(int round) {
    return size_t{1} << (round % 200 < 3 * SIZES ? round % 200 / 3 : round % 11);
}

__device__ uint64_t word_of(size_t i, int round, int pe) { return i << 32 | round << 8 | pe; }

__device__ void write_message(uint64_t *words, int round) {
    for (size_t i = threadIdx.x; i < words_in(round); i += blockDim.x)
        words[i] = word_of(i, round, shmem_my_pe());
}

// Checks from the end, which is the likeliest part to be late.
__device__ void expect_message(const uint64_t *words, int round, int pe) {
    for (size_t i = words_in(round) - 1 - threadIdx.x; i < words_in(round); i -= blockDim.x)
        DEVICE_EXPECT_EQ(words[i], word_of(i, round, pe));
    __syncthreads();
}

// Uses in turn the three ways to order a flag after data. Thread 0 does not send the flag.
__device__ void send_and_flag(const Channel &c, int round, int pe) {
    if (round % 3 == 0)
        return shmemx_uint64_put_signal_block(c.data, c.source, words_in(round), c.flag, round,
                                              SHMEM_SIGNAL_SET, pe);
    shmemx_uint64_put_block(c.data, c.source, words_in(round), pe);
    if (threadIdx.x != blockDim.x - 1) return;
    if (round % 3 == 1) {
        shmem_fence();
        shmem_uint64_atomic_inc(c.flag, pe);
    } else {
        shmem_quiet();
        shmem_uint64_p(c.flag, round, pe);
    }
}

__global__ void pass_messages(Channel c) {
    for (int round = 1; round <= ROUNDS; round++) {
        write_message(c.source, round);
        send_and_flag(c, round, pe_ahead(1));
        block_waits(c.flag, round);
        expect_message(c.data, round, pe_behind());
        if (threadIdx.x == 0) shmem_signal_set(c.acknowledged, round, pe_behind());
        block_waits(c.acknowledged, round);
    }
}

void flags(cudaStream_t stream) {
    launch(pass_messages, 1, scaled(256, 40), stream, open_channel());
}

// After a quiet, data put to the next PE can be fetched from there by the one after it.
__global__ void tell_third_party(Channel c, uint64_t *fetched, int rounds) {
    const int origin = pe_ahead(2 * shmem_n_pes() - 2);
    for (int round = 1; round <= rounds; round++) {
        write_message(c.source, round);
        shmemx_uint64_put_nbi_block(c.data, c.source, words_in(round), pe_ahead(1));
        if (threadIdx.x == blockDim.x - 1) {
            shmem_quiet();
            shmem_signal_set(c.flag, round, pe_ahead(2));
        }
        block_waits(c.flag, round);
        shmemx_uint64_get_block(fetched, c.data, words_in(round), pe_behind());
        expect_message(fetched, round, origin);
        if (threadIdx.x == 0) shmem_signal_set(c.acknowledged, round, origin);
        block_waits(c.acknowledged, round);
    }
}

void third_party(cudaStream_t stream) {
    launch(tell_third_party, 1, scaled(256, 40), stream, open_channel(),
           gpu_array<uint64_t>(MAX_WORDS), scaled(1000, 30));
}

// ---- More than the queues hold, to a PE whose host sleeps; the host's barrier completes it ----

constexpr size_t FLOOD_WORDS = scaled(1 << 20, 40000);

__global__ void send_flood(uint64_t *words, uint64_t *total) {
    for (size_t i = thread_index(); i < FLOOD_WORDS; i += thread_count()) {
        shmem_uint64_p(words + i, mix(i), pe_ahead(1));
        if (i % 8 == 0) shmem_uint64_atomic_inc(total, pe_ahead(1));
    }
}

void flood(cudaStream_t stream) {
    auto *words = gpu_array<uint64_t>(FLOOD_WORDS), *total = gpu_array<uint64_t>(1);
    if (shmem_my_pe() == 0) usleep(100000);
    launch(send_flood, scaled(128, 3), scaled(256, 64), stream, words, total);
    finish_all(stream);
    EXPECT_EQ(to_host(total, 1)[0], FLOOD_WORDS / 8);
    const std::vector<uint64_t> arrived = to_host(words, FLOOD_WORDS);
    for (size_t i = 0; i < FLOOD_WORDS; i++) EXPECT_EQ(arrived[i], mix(i));
}

// ---- PE 1 is stopped until PE 2 gets a put that PE 0 issued after its puts to PE 1 ----

constexpr int STALLED_PUTS = 24, STALLED_WORDS = 1024, STALLED_STEP = STALLED_WORDS / 32;

// Each put overwrites most of the one before. No quiet follows but the host's.
__global__ void put_past_stalled_peer(uint64_t *data, uint64_t *sources, uint64_t *flag) {
    for (int put = 0; put < STALLED_PUTS; put++) {
        uint64_t *source = sources + put * STALLED_WORDS;
        for (int i = 0; i < STALLED_WORDS; i++) source[i] = put + 1;
        shmem_uint64_put_nbi(data + put * STALLED_STEP, source, STALLED_WORDS, 1);
        shmem_fence();
    }
    shmem_uint64_put_signal_nbi(data, sources, STALLED_WORDS, flag, 1, SHMEM_SIGNAL_SET, 2);
}

__global__ void await_flag(uint64_t *flag) { block_waits(flag, 1); }

template <class Send> void while_pe_1_is_stopped(cudaStream_t stream, Send send) {
    static int pid, ready, rounds;
    auto *flag = gpu_array<uint64_t>(1);
    pid = getpid();
    shmem_barrier_all();
    const pid_t stalled = shmem_int_g(&pid, 1);
    rounds++;
    if (shmem_my_pe() == 0) {
        shmem_int_wait_until(&ready, SHMEM_CMP_EQ, 2 * rounds);
        stop_process(stalled);
        send(flag);
    } else {
        shmem_int_atomic_inc(&ready, 0);
    }
    if (shmem_my_pe() == 2) {
        launch(await_flag, 1, 1, stream, flag);
        finish(stream);
        EXPECT_EQ(kill(stalled, SIGCONT), 0);
    }
    finish_all(stream);
}

void stalled_peer(cudaStream_t stream) {
    auto *data = gpu_array<uint64_t>(2 * STALLED_WORDS);
    auto *sources = gpu_array<uint64_t>(STALLED_PUTS * STALLED_WORDS);
    while_pe_1_is_stopped(stream, [&](uint64_t *flag) {
        launch(put_past_stalled_peer, 1, 1, stream, data, sources, flag);
    });
    if (shmem_my_pe() != 1) return;
    const std::vector<uint64_t> arrived = to_host(data, STALLED_PUTS * STALLED_STEP);
    for (size_t i = 0; i < arrived.size(); i++) EXPECT_EQ(arrived[i], i / STALLED_STEP + 1);
}

// The peer's credit is 2 MiB, and the FIFO holds 4 MiB or 16,384 slots.
constexpr size_t PAST_CREDIT_WORDS = 3 << 17, PAST_FIFO_WORDS = 8 << 17, PAST_FIFO_SLOTS = 17000;

// The source is not symmetric, so it is staged. The fenced atomic holds up RDMA too.
__device__ void put_to_stalled_peer(uint64_t *data, const uint64_t *source, size_t words) {
    shmem_uint64_atomic_inc(data + words, 1);
    shmem_fence();
    shmem_uint64_put_nbi(data, source, words, 1);
}

__device__ void fetch_and_flag(uint64_t *flag) {
    DEVICE_EXPECT_EQ(shmem_uint64_atomic_fetch(flag, 2), 0);
    shmem_signal_set(flag, 1, 2);
}

__global__ void flood_stalled_peer(uint64_t *data, const uint64_t *source, uint64_t *flag) {
    put_to_stalled_peer(data, source, PAST_FIFO_WORDS);
    shmem_fence();
    for (size_t i = 0; i < PAST_FIFO_SLOTS; i++) shmem_uint64_p(data + i, ~source[i], 1);
    fetch_and_flag(flag);
}

// While one thread waits in a quiet, another reaches PE 2. Only that can end the quiet.
__global__ void quiet_on_stalled_peer(uint64_t *data, const uint64_t *source, uint64_t *flag) {
    if (threadIdx.x == 0) put_to_stalled_peer(data, source, PAST_CREDIT_WORDS);
    __syncthreads();
    if (threadIdx.x == 0) {
        shmem_quiet();
        DEVICE_EXPECT_EQ(shmem_uint64_atomic_fetch(flag, 2), 1);
    } else if (threadIdx.x == 32) {
        __nanosleep(1000000);
        fetch_and_flag(flag);
    }
}

template <class Kernel>
void send_past_stalled_peer(cudaStream_t stream, Kernel kernel, int threads, size_t words,
                            size_t inverted) {
    auto *data = gpu_array<uint64_t>(words + 1);
    std::vector<uint64_t> expected(words);
    for (size_t i = 0; i < words; i++) expected[i] = mix(i);
    uint64_t *source;
    CUDA(cudaMalloc(&source, words * sizeof *source));
    to_gpu(source, expected, stream);
    while_pe_1_is_stopped(
        stream, [&](uint64_t *flag) { launch(kernel, 1, threads, stream, data, source, flag); });
    CUDA(cudaFree(source));
    for (size_t i = 0; i < inverted; i++) expected[i] = ~expected[i];
    expected.push_back(1);
    if (shmem_my_pe() == 1) EXPECT(to_host(data, words + 1) == expected);
}

void stalled_flood(cudaStream_t stream) {
    send_past_stalled_peer(stream, flood_stalled_peer, 1, PAST_FIFO_WORDS, PAST_FIFO_SLOTS);
}

void stalled_quiet(cudaStream_t stream) {
    send_past_stalled_peer(stream, quiet_on_stalled_peer, 64, PAST_CREDIT_WORDS, 0);
}

// ---- PE 0's kernel waits for PE 1's put, while PE 0's host is stuck in the driver ----

constexpr int LATE_WORDS = 20000;

__global__ void await_late_put(const uint64_t *data, uint64_t *signal) {
    block_waits(signal, 1);
    for (size_t i = thread_index(); i < LATE_WORDS; i += thread_count())
        DEVICE_EXPECT_EQ(data[i], mix(i));
}

template <class Occupy> void put_late(cudaStream_t stream, int blocks, int threads, Occupy occupy) {
    auto *data = gpu_array<uint64_t>(LATE_WORDS), *signal = gpu_array<uint64_t>(1);
    if (shmem_my_pe() == 0) {
        launch(await_late_put, blocks, threads, stream, data, signal);
        occupy();
    } else if (shmem_my_pe() == 1) {
        std::vector<uint64_t> words(LATE_WORDS);
        for (int i = 0; i < LATE_WORDS; i++) words[i] = mix(i);
        usleep(100000);
        shmem_uint64_put_signal(data, words.data(), LATE_WORDS, signal, 1, SHMEM_SIGNAL_ADD, 0);
    }
}

__global__ void never_launched_before() {}
__global__ void filler() {}

void in_cuda_free(cudaStream_t stream) {
    void *memory;
    CUDA(cudaMalloc(&memory, 64 << 20));
    put_late(stream, 1, 32, [&] { CUDA(cudaFree(memory)); });
}

void in_memcpy(cudaStream_t) {
    auto *memory = gpu_array<char>(1 << 20);
    std::vector<char> pageable(1 << 20);
    put_late(nullptr, 1, 32, [&] {
        CUDA(cudaMemcpy(pageable.data(), memory, pageable.size(), cudaMemcpyDeviceToHost));
    });
}

void in_first_launch(cudaStream_t stream) {
    put_late(stream, 1, 32, [&] { launch(never_launched_before, 1, 1, stream); });
}

void in_full_queue(cudaStream_t stream) {
    launch(filler, 1, 1, stream);
    put_late(stream, 1, 32, [&] {
        for (int i = 0; i < 5000; i++) launch(filler, 1, 1, stream);
    });
}

// More than all the queues hold goes each way and comes back, so only waiting warps can apply it.
constexpr size_t CROSSING_WORDS = scaled(8 << 20, 3 << 19) + 3;

__global__ void cross(uint64_t *there, uint64_t *sent, uint64_t *fetched) {
    for (size_t i = threadIdx.x; i < CROSSING_WORDS; i += blockDim.x)
        sent[i] = mix(i) + pe_ahead(0);
    shmemx_uint64_put_block(there, sent, CROSSING_WORDS, pe_ahead(1));
    if (threadIdx.x == 0) shmem_fence();
    shmemx_uint64_put_block(there, sent + 1, 1, pe_ahead(1)); // over the first word
    if (threadIdx.x == 0) shmem_quiet();
    shmemx_uint64_get_block(fetched, there, CROSSING_WORDS, pe_ahead(1));
    for (size_t i = threadIdx.x; i < CROSSING_WORDS; i += blockDim.x)
        DEVICE_EXPECT_EQ(fetched[i], sent[i ? i : 1]);
}

void both_in_cuda_free(cudaStream_t stream) {
    void *memory;
    CUDA(cudaMalloc(&memory, 64 << 20));
    auto array = [] { return gpu_array<uint64_t>(CROSSING_WORDS); };
    uint64_t *there = array(), *sent = array(), *fetched = array();
    launch(cross, 1, scaled(256, 37), stream, there, sent, fetched);
    CUDA(cudaFree(memory));
}

void in_full_gpu(cudaStream_t stream) {
    int device, multiprocessors, blocks;
    CUDA(cudaGetDevice(&device));
    CUDA(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
    CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, await_late_put, 256, 0));
    put_late(stream, 2 * multiprocessors * blocks, 256, [] {});
}

} // namespace

int main(int argc, char **argv) {
    return run_gpu_cases(argc, argv,
                         {{"signal_add", signal_add},
                          {"flags", flags},
                          {"third_party", third_party},
                          {"flood", flood},
                          {"stalled_peer", stalled_peer},
                          {"stalled_flood", stalled_flood},
                          {"stalled_quiet", stalled_quiet},
                          {"in_cuda_free", in_cuda_free},
                          {"in_memcpy", in_memcpy},
                          {"in_first_launch", in_first_launch},
                          {"in_full_queue", in_full_queue},
                          {"both_in_cuda_free", both_in_cuda_free},
                          {"in_full_gpu", in_full_gpu}});
}
