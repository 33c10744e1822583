/* A long wait prints one line, and goes on. PE 1 holds PE 0 up until that line has come. */
// test: pes=2 args=variable,barrier,sum,allocation,split,active_set,lock,finalize paths=mapped env=FARSHMEM_WARN_AFTER=0.1
// test: pes=2 args=variable,barrier,lock paths=network env=FARSHMEM_WARN_AFTER=0.1
// test: pes=2 args=get,quiet paths=network env=FARSHMEM_WARN_AFTER=0.1
// test: pes=2 args=init paths=mapped env=FARSHMEM_WARN_AFTER=0.1
#include "support/expect.h"
#include "support/polling_barrier.h"
#include "support/stop_process.h"
#include "support/warnings.h"

enum { LATE_PE = 1 };

static long flag, lock, sum, sync_words[SHMEM_SYNC_SIZE];
static int late_process;

static void wait_for_variable(void) { shmem_long_wait_until(&flag, SHMEM_CMP_GE, 7); }
static void add_up(void) { shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &flag, 1); }
static void allocate(void) { shmem_free(shmem_malloc(8)); }
static void sync_active_set(void) { shmem_barrier(0, 0, shmem_n_pes(), sync_words); }
static void get(void) { EXPECT_EQ(shmem_long_g(&sum, LATE_PE), 0); }

static void split(void) {
    shmem_team_t team;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team);
}

static void take_lock(void) {
    if (shmem_my_pe() != LATE_PE) shmem_set_lock(&lock);
    shmem_clear_lock(&lock);
}

static void put_and_quiet(void) {
    shmem_long_p(&sum, 0, LATE_PE);
    shmem_quiet();
}

static const struct wait {
    const char *name;
    void (*call)(void);
    const char *line; /* a regular expression */
    bool stops_late_pe;
} waits[] = {
    {"variable", wait_for_variable,
     "shmem_long_wait_until" STILL "0x[0-9a-f]+ to be >= 7; it is 0$", false},
    {"barrier", shmem_barrier_all, "shmem_barrier_all" STILL "PE 1: 1 of 2 have not arrived",
     false},
    {"sum", add_up, "shmem_long_sum_reduce" STILL "PE 1: 1 of 2 have not arrived$", false},
    {"allocation", allocate, "shmem_malloc" STILL "PE 1: 1 of 2", false},
    {"split", split, "shmem_team_split_strided" STILL "PE 1: 1 of 2", false},
    {"active_set", sync_active_set, "shmem_barrier" STILL "PE 1 to join the active set", false},
    {"lock", take_lock, "shmem_set_lock" STILL "lock 0x[0-9a-f]+, behind PE 1$", false},
    {"finalize", shmem_finalize, "shmem_finalize" STILL "PE 1: 1 of 2", false},
    {"get", get, "shmem_long_g" STILL "an answer from PE 1$", true},
    {"quiet", put_and_quiet, "shmem_quiet" STILL "PE 1 to complete this PE's operations$", true}};

static void hold_up_init(void) {
    const char *rank = getenv("PMIX_RANK");
    if (rank && strcmp(rank, "1") == 0) await_warning(0, "shmem_init" STILL "all 2 PEs to start$");
    shmem_init();
}

/* The waiting PE reads its own line, in a thread, and then wakes the other. */
static void *wake_late_pe(void *line) {
    await_warning(0, line);
    kill(late_process, SIGCONT);
    return NULL;
}

static void wait_for_stopped_pe(const struct wait *wait) {
    if (shmem_my_pe() == LATE_PE) return;
    pthread_t thread;
    late_process = shmem_int_g(&late_process, LATE_PE);
    stop_process(late_process);
    EXPECT_EQ(pthread_create(&thread, NULL, wake_late_pe, (void *)wait->line), 0);
    wait->call();
    pthread_join(thread, NULL);
}

static void wait_for_late_pe(const struct wait *wait) {
    if (shmem_my_pe() == LATE_PE) {
        await_warning(0, wait->line);
        usleep(200000); /* time for a second line, which must not come */
        EXPECT_EQ(count_warnings(0, wait->line), 1);
        for (int pe = 0; pe <= LATE_PE; pe++) shmem_long_atomic_set(&flag, 7, pe);
    }
    wait->call();
}

int main(int argc, char **argv) {
    EXPECT_EQ(argc, 2);
    capture_warnings();
    if (strcmp(argv[1], "init") == 0) {
        hold_up_init();
        shmem_finalize();
        return 0;
    }
    const struct wait *wait = waits;
    while (strcmp(wait->name, argv[1]) != 0) EXPECT(++wait < waits + sizeof waits / sizeof *waits);

    shmem_init();
    late_process = getpid();
    if (wait->call == take_lock && shmem_my_pe() == LATE_PE) shmem_set_lock(&lock);
    polling_barrier();
    (wait->stops_late_pe ? wait_for_stopped_pe : wait_for_late_pe)(wait);
    shmem_finalize();
    return 0;
}
