/* Init and finalize: repeated, nested, left out, and without side effects on the program. */
// test: pes=3 args=rounds,nested,no_finalize,side_effects
// test: pes=0 args=rounds,queries,no_finalize
// test: pes=2 paths=mapped,network args=implicit_finalize,finalize_in_exit_handler
// test: pes=0 args=global_exit_in_exit_handler status=3
// test: pes=2 paths=mapped args=finalize_after_the_end status=3
// test: pes=2 paths=mapped args=nvshmem_names on=cpu,emulator
// test: pes=2 paths=mapped args=second_thread env=SHMEM_DEBUG=1 says="by messages, since the process had more than one thread"
// test: pes=0 args=queries env=SMA_INFO= env=FARSHMEM_TIMOUT=3 says="OpenSHMEM 1.6" says="FARSHMEM_PES_PER_NODE    0" says="FARSHMEM_TIMOUT is not a setting, and is ignored; did you mean FARSHMEM_TIMEOUT?"
// test: pes=2 paths=mapped args=nested env=SHMEM_SYMMETRIC_SIZE=abc status=1 says="shmem_init_thread: SHMEM_SYMMETRIC_SIZE=abc is not valid"
// test: pes=2 paths=mapped args=rounds env=SHMEM_SYMMETRIC_SIZE=9000T status=1 says="shmem_init: cannot grow the host heap"
// test: pes=3 paths=mixed args=retry env=FARSHMEM_REQUIRE=mapped says="shmem_init_thread: FARSHMEM_REQUIRE=mapped, but"
// test: pes=0 args=rounds env=PMI_SIZE=2 status=1 says="shmem_init: PMI_SIZE=2, but the launcher offers no PMIx server"
// test: pes=0 args=rounds env=PMI_FD=999 env=PMI_RANK=0 env=PMI_SIZE=2 status=1 says="shmem_init: PMI_FD=999 is not an open socket"
// test: pes=0 args=rounds env=PMI_FD=999 env=PMI_RANK=2 env=PMI_SIZE=2 status=1 says="with the rank below the size"
// test: pes=1 paths=mapped args=rounds env=WORLD_SIZE=3 env=RANK=1 status=1 says="WORLD_SIZE=3, but the PMIx job has 1 processes"
// test: pes=2 paths=mapped args=nested env=WORLD_SIZE=2 env=RANK=0
// test: pes=2 paths=mapped,network args=calls_in_a_child says="shmem_sync_all: this process is a fork" says="shmem_long_p: this process is a fork"
#include <dirent.h>
#include <nvshmem.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/scenario.h"

static long initialized = 11, zeroed, far_apart[1 << 20];

static void pass_around(long *cell, long value) {
    shmem_long_p(cell, value + shmem_my_pe(), next_pe());
    shmem_barrier_all();
    EXPECT_EQ(*cell, value + previous_pe());
    shmem_barrier_all();
}

static bool is_initialized(void) {
    int answer = -1;
    shmem_query_initialized(&answer);
    return answer;
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int count_mappings_of(const char *name) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);) count += strstr(line, name) != NULL;
    fclose(maps);
    return count;
}

static void rounds(void) {
    int descriptors = 0, threads = 0, mappings = 0;
    for (int round = 0; round < 20; round++) {
        shmem_init();
        pass_around(shmem_malloc(sizeof(long)), round);
        pass_around(&zeroed, round);
        shmem_finalize();
        EXPECT(!is_initialized() && count_mappings_of("memfd:farshmem") <= 1); /* static data */
        if (round != 2) continue;
        descriptors = count_entries("/proc/self/fd");
        threads = count_entries("/proc/self/task");
        mappings = count_mappings_of(" ");
    }
    EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
    /* A thread that was joined may be listed for a moment longer. */
    for (int tries = 0; tries < 1000 && count_entries("/proc/self/task") > threads; tries++)
        usleep(1000);
    EXPECT(count_entries("/proc/self/task") <= threads);
    /* malloc adds a few, but not one in each round. ASan's does, since it holds on to freed
     * blocks. */
    EXPECT(count_mappings_of(" ") < mappings + 17 || count_mappings_of("libasan") > 0);
}

static void nested(void) {
    int level = -1;
    EXPECT_EQ(shmem_init_thread(SHMEM_THREAD_FUNNELED, &level), 0);
    EXPECT_EQ(level, SHMEM_THREAD_FUNNELED);
    long *cell = shmem_malloc(sizeof *cell);
    shmem_init();
    shmem_query_thread(&level);
    EXPECT_EQ(level, SHMEM_THREAD_MULTIPLE);
    shmem_long_p(cell, 5, next_pe());
    shmem_finalize();
    EXPECT(is_initialized() && *cell == 5);
    shmem_barrier_all();
    pass_around(cell, 6);
    shmem_finalize();
    EXPECT(!is_initialized());
}

static void retry(void) {
    EXPECT(shmem_init_thread(SHMEM_THREAD_SINGLE, NULL) != 0 && !is_initialized());
    unsetenv("FARSHMEM_REQUIRE");
    nested();
}

static void queries(void) {
    char name[SHMEM_MAX_NAME_LEN];
    int major = 0, minor = 0;
    EXPECT(!is_initialized() && shmem_init_thread(17, &major) != 0 && !is_initialized());
    shmem_query_thread(&major);
    EXPECT_EQ(major, SHMEM_THREAD_SINGLE);
    shmem_init();
    shmem_info_get_version(&major, &minor);
    shmem_info_get_name(name);
    EXPECT(major == 1 && minor == 6 && strcmp(name, SHMEM_VENDOR_STRING) == 0);
    EXPECT(shmem_my_pe() == 0 && shmem_n_pes() == 1);
    shmem_finalize();
}

static void no_finalize(void) {
    shmem_init();
    for (int i = 0; i < 10000; i++) shmem_long_p(&far_apart[i], i, next_pe());
    shmem_long_put_nbi(far_apart + (1 << 19), far_apart + (1 << 18), 1 << 18, next_pe());
    if (shmem_my_pe() != 0) return;
    usleep(100000); /* the others have left main, and must still answer */
    EXPECT_EQ(shmem_long_g(&initialized, next_pe()), 11);
}

static void implicit_finalize(void) {
    start_pes(0);
    start_pes(0);
    pass_around(&zeroed, 1);
}

static void clean_up(void) {
    pass_around(&zeroed, 2);
    shmem_finalize();
}

static void finalize_in_exit_handler(void) {
    atexit(clean_up);
    shmem_init();
}

static void end_with_3(void) { shmem_global_exit(3); }

static void global_exit_in_exit_handler(void) {
    atexit(end_with_3);
    shmem_init();
}

static void delay_exit(void) { usleep(600000); }

static void finalize_after_the_end(void) {
    shmem_init();
    if (shmem_my_pe() == 0) {
        atexit(delay_exit);
        end_with_3();
    }
    usleep(200000);
    shmem_finalize();
    _exit(4);
}

static void nvshmem_names(void) {
    int level = -1;
    EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_NOT_INITIALIZED);
    EXPECT_EQ(nvshmem_init_thread(NVSHMEM_THREAD_SERIALIZED, &level), 0);
    nvshmem_query_thread(&level);
    EXPECT_EQ(level, NVSHMEM_THREAD_SERIALIZED);
    EXPECT_EQ(nvshmemx_init_status(), NVSHMEM_STATUS_IS_BOOTSTRAPPED);
    int status = nvshmem_malloc(8) ? NVSHMEM_STATUS_IS_INITIALIZED : NVSHMEM_STATUS_IS_BOOTSTRAPPED;
    EXPECT_EQ(status == NVSHMEM_STATUS_IS_INITIALIZED, start_gpu_if_present());
    EXPECT_EQ(nvshmemx_hostlib_init_attr(NVSHMEMX_INIT_WITH_SHMEM, NULL), 0);
    nvshmemx_hostlib_finalize();
    EXPECT_EQ(nvshmemx_init_status(), status);
    nvshmem_finalize();
    nvshmem_init(); /* a PE that has used a GPU has now chosen one */
    EXPECT_EQ(nvshmemx_init_status(), status);
    nvshmem_finalize();
}

static void *sleep_for_ever(void *unused) {
    for (;;) pause();
    return unused;
}

static void second_thread(void) {
    pthread_t thread;
    EXPECT_EQ(pthread_create(&thread, NULL, sleep_for_ever, NULL), 0);
    shmem_init();
    EXPECT(shmem_ptr(&zeroed, next_pe()) == NULL);
    pass_around(&zeroed, 3);
    shmem_finalize();
}

static void on_signal(int number) { (void)number; }

static void note_being_a_child(void) { far_apart[77] = 98; }

/* ASan's check at exit can wait for a lock of its own that another thread held at the fork. */
#ifdef __SANITIZE_ADDRESS__
#define leave_child _exit
#else
#define leave_child exit
#endif

static void fork_a_writer(void) {
    int go[2], status = -1;
    EXPECT_EQ(pipe(go), 0);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        bool is_as_at_fork = read(go[0], &(char){0}, 1) == 1 && initialized == 11 &&
                             far_apart[1 << 19] == 12 && zeroed == 0;
        initialized = far_apart[77] = 99;
        leave_child(is_as_at_fork && shmem_init_thread(SHMEM_THREAD_SINGLE, NULL) != 0 ? 0 : 1);
    }
    zeroed = 1;
    EXPECT(write(go[1], "", 1) == 1 && waitpid(child, &status, 0) == child && status == 0);
    EXPECT(initialized == 11 && far_apart[77] == 0);
}

static int status_of_child(void (*body)(long *), long *block) {
    int status = -1, me = shmem_my_pe();
    pid_t child = fork();
    if (child == 0) {
        body(block);
        _exit(shmem_my_pe() == me && shmem_n_pes() == 2 ? 0 : 2);
    }
    EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void free_block(long *block) { shmem_free(block); }
static void put_to_block(long *block) { shmem_long_p(block, 1, next_pe()); }

static void sync_before_writing(long *block) {
    shmem_sync_all();
    *block = 1;
}

/* A child shares its parent's heap and sync areas, so its calls would pass for the parent's. */
static void calls_in_a_child(void) {
    shmem_init();
    long *block = shmem_calloc(1, sizeof *block);
    EXPECT_EQ(status_of_child(free_block, block), 0);
    EXPECT_EQ(status_of_child(put_to_block, block), 1);
    EXPECT_EQ(status_of_child(sync_before_writing, block), 1);
    EXPECT_EQ(*block, 0);
    shmem_barrier_all();
    pass_around(block, 5);
    shmem_finalize();
}

static void side_effects(void) {
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGILL,  SIGABRT, SIGBUS, SIGFPE,
                                  SIGSEGV, SIGPIPE, SIGTERM, SIGUSR1, SIGALRM};
    enum { COUNT = sizeof numbers / sizeof *numbers };
    for (int i = 0; i < COUNT; i++) signal(numbers[i], on_signal);
    far_apart[1 << 19] = 12;
    pthread_atfork(NULL, NULL, note_being_a_child);
    shmem_init();
    for (int i = 0; i < COUNT; i++) {
        test_subject = strsignal(numbers[i]);
        EXPECT(signal(numbers[i], SIG_DFL) == on_signal);
    }
    test_subject = "fork";
    sigset_t blocked;
    EXPECT(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGUSR1));
    fork_a_writer();
    shmem_barrier_all();
    EXPECT_EQ(shmem_long_g(&far_apart[1 << 19], next_pe()), 12);
    pass_around(&zeroed, 4);
    shmem_finalize();
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(rounds),
                                                SCENARIO(nested),
                                                SCENARIO(retry),
                                                SCENARIO(queries),
                                                SCENARIO(no_finalize),
                                                SCENARIO(implicit_finalize),
                                                SCENARIO(finalize_in_exit_handler),
                                                SCENARIO(global_exit_in_exit_handler),
                                                SCENARIO(finalize_after_the_end),
                                                SCENARIO(nvshmem_names),
                                                SCENARIO(second_thread),
                                                SCENARIO(side_effects),
                                                SCENARIO(calls_in_a_child),
                                                {0}};
    play_scenario(scenarios, argc, argv);
    return 0;
}
