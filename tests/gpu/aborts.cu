// A failed operation never looks complete. PE 1 makes the job fail while the others wait for it on
// the GPU. None of their calls may return, nor their streams go on. The program launches the job
// itself, and afterwards reads a record that the PEs share with it.
//
// The arguments are the cause, how the others wait, and how the PEs share the GPU: plain, mps, or
// hidden_mps, where the PEs cannot reach the control daemon. That has two seconds to stop a PE's
// kernels.
//
// test: pes=0 paths=mapped args="death stream plain,timeout kernel plain,fault host plain,exit stream plain,kernel_exit kernel plain" mps=no
// test: pes=0 paths=network args="death host plain,exit kernel plain" mps=no
// test: pes=0 paths=mapped on=gpu args="death stream mps,timeout kernel mps,fault host mps,exit stream mps,kernel_exit kernel mps" mps=no alone=yes
// test: pes=0 paths=mapped on=emulator args="death stream mps,timeout kernel mps,fault host mps,exit stream mps,kernel_exit kernel mps" says="MPS has terminated a client"
// test: pes=0 paths=network args="death host mps" mps=no
// test: pes=0 paths=mapped args="death stream hidden_mps,exit kernel hidden_mps" mps=no
// test: pes=0 paths=mapped on=emulator args="death masked hidden_mps,death own_exit hidden_mps" mps=no
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <thread>

#include "support/gpu.cuh"

namespace {

using std::string;

struct Record {
    int has_begun, call_returned, other_thread_returned, stream_ran_on;
};

constexpr size_t PAGE = 4096;
constexpr int EXIT_STATUS = 7;

Record *map_record(int file) {
    void *page = mmap(nullptr, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    EXPECT(page != MAP_FAILED);
    return static_cast<Record *>(page);
}

__global__ void wait_for_ever(long *cell) { shmem_long_wait_until(cell, SHMEM_CMP_LT, 0); }
__global__ void put_to_nobody(long *cell) { shmem_long_p(cell, 1, 9); }
__global__ void exit_job() { shmem_global_exit(EXIT_STATUS); }
__global__ void set(int *word, int value) { *word = value; }

void fail_job(const string &cause, long *cell, cudaStream_t stream, const Record *record) {
    for (int ms = 0; !__atomic_load_n(&record->has_begun, __ATOMIC_RELAXED); ms++) {
        EXPECT(ms < 300 * 1000);
        usleep(1000);
    }
    usleep(500000); // the others should block meanwhile, but the checks hold either way
    if (cause == "death") raise(SIGKILL);
    if (cause == "exit") shmem_global_exit(EXIT_STATUS);
    if (cause == "fault") launch(put_to_nobody, 1, 1, stream, cell);
    if (cause == "kernel_exit") launch(exit_job, 1, 1, stream);
    sleep(30);
}

void wait_until_aborted(const string &how, long *cell, cudaStream_t stream, Record *record) {
    __atomic_store_n(&record->has_begun, 1, __ATOMIC_RELAXED);
    if (how == "host") {
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, cell, cell + 1, 1);
        record->call_returned = 1;
        return;
    }
    if (how != "stream") launch(wait_for_ever, 1, 1, stream, cell);
    if (how == "stream")
        shmemx_long_sum_reduce_on_stream(SHMEM_TEAM_WORLD, cell, cell + 1, 1, stream);
    launch(set, 1, 1, stream, &record->stream_ran_on, 1);
    if (how == "own_exit") shmem_global_exit(1);
    std::thread other([=] {
        sigset_t all;
        sigfillset(&all);
        if (how == "masked") pthread_sigmask(SIG_BLOCK, &all, nullptr);
        while (cudaStreamQuery(stream) == cudaErrorNotReady) usleep(100);
        record->other_thread_returned = 1;
    });
    cudaStreamSynchronize(stream);
    record->call_returned = 1;
    other.join();
}

int run_pe(const string &cause, const string &how, const string &sharing, const char *path) {
    Record *record = map_record(open(path, O_RDWR));
    if (sharing == "hidden_mps") setenv("PATH", "/nonexistent", 1);
    if (EMULATED && sharing == "mps") {
        setenv("PATH", (string(getenv("SOURCE_DIR")) + "/tests/emulator/mps").c_str(), 1);
        setenv("EMULATED_MPS_CLIENT", std::to_string(getpid()).c_str(), 1);
    }
    // This handler runs after the library's.
    if (how == "own_exit")
        on_exit([](int, void *shared) { static_cast<Record *>(shared)->call_returned = 1; },
                record);
    cudaStream_t stream = start_gpu_test();
    long *cell = gpu_array<long>(2);
    CUDA(cudaHostRegister(record, PAGE, cudaHostRegisterMapped));
    launch(set, 1, 1, stream, &record->stream_ran_on, 0); // a first launch may block
    EXPECT_EQ(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, cell, cell + 1, 1), 0);
    finish_all(stream);
    if (shmem_my_pe() == 1)
        fail_job(cause, cell, stream, record);
    else
        wait_until_aborted(how, cell, stream, record);
    sleep(5);
    return 99;
}

// Returns the job's exit status.
int run_job(char **argv, int record_file) {
    const string cause = argv[1], sharing = argv[3], self = std::to_string(getpid());
    if (cause == "timeout") setenv("FARSHMEM_TIMEOUT", scaled("2", "4"), 1);
    if (EMULATED) {
        setenv("EMULATED_MPS", sharing == "plain" ? "0" : "1", 1);
        setenv("EMULATED_MPS_SERVER", self.c_str(), 1);
        prctl(PR_SET_NAME, "nvidia-cuda-mps");
    }
    const string record = "/proc/" + self + "/fd/" + std::to_string(record_file);
    // The real daemon drops commands that come at once.
    const char *pes = !EMULATED && sharing == "mps" ? "8" : "2";
    std::vector<const char *> words = {getenv("OSHRUN"), "-n", pes};
    if (!EMULATED && sharing != "plain") words.push_back("--mps");
    words.insert(words.end(), {argv[0], argv[1], argv[2], argv[3], record.c_str(), nullptr});
    pid_t job;
    int status;
    EXPECT_EQ(
        posix_spawn(&job, words[0], nullptr, nullptr, const_cast<char **>(words.data()), environ),
        0);
    EXPECT_EQ(waitpid(job, &status, 0), job);
    return WEXITSTATUS(status);
}

} // namespace

int main(int argc, char **argv) {
    if (argc == 5) return run_pe(argv[1], argv[2], argv[3], argv[4]);
    EXPECT(argc == 4 && getenv("OSHRUN"));
    const int file = memfd_create("record", MFD_CLOEXEC);
    EXPECT_EQ(ftruncate(file, PAGE), 0);
    const Record *record = map_record(file);

    const int status = run_job(argv, file);
    if (status == EXIT_SKIP) return status;
    EXPECT(record->has_begun);
    EXPECT(!record->call_returned);
    EXPECT(!record->other_thread_returned);
    if (string(argv[3]) != "hidden_mps") EXPECT(!record->stream_ran_on);
    if (strstr(argv[1], "exit"))
        EXPECT_EQ(status, EXIT_STATUS);
    else
        EXPECT(status == 1 || status == 128 + SIGKILL);
    return 0;
}
