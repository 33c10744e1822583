// Threads that split parents of their own compete for slots, in no fixed order; and threads may use
// one active set at once, with different pSync arrays.
// test: pes=4 paths=mapped args=3000
// test: pes=3 paths=network,mixed args=50
#include <pthread.h>

#include "support/expect.h"

enum { THREADS = 4, ROUNDS = 10, LOW_SLOTS = 500, LONG_SUM = 500 };

static struct worker {
    pthread_t thread;
    shmem_team_t parent;
    long values[LONG_SUM], sync[SHMEM_SYNC_SIZE], work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
} workers[THREADS];

static long splits;

static shmem_team_t copy_of(shmem_team_t parent) {
    shmem_team_t team;
    EXPECT_EQ(shmem_team_split_strided(parent, 0, 1, shmem_n_pes(), NULL, 0, &team), 0);
    return team;
}

static void *churn(void *argument) {
    struct worker *worker = argument;
    long *values = worker->values, n_pes = shmem_n_pes();
    for (long i = 0; i < splits; i++) {
        shmem_team_t team = copy_of(worker->parent);
        EXPECT((team & 0xffff) < LOW_SLOTS); /* the competition has not driven the slot up */
        shmem_team_destroy(team);
    }
    for (long round = 0; round < ROUNDS; round++) {
        long mine = round * THREADS + (worker - workers);
        shmem_team_t team = copy_of(worker->parent);
        for (int i = 0; i < LONG_SUM; i++) values[i] = mine;
        shmem_long_sum_reduce(team, values, values, LONG_SUM);
        EXPECT_EQ(values[LONG_SUM - 1], mine * n_pes);
        shmem_team_destroy(team);
        shmem_long_sum_to_all(values, values, 1, 0, 0, (int)n_pes, worker->work, worker->sync);
        EXPECT_EQ(values[0], mine * n_pes * n_pes);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    EXPECT_EQ(argc, 2);
    splits = strtol(argv[1], NULL, 10);
    EXPECT_EQ(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided), 0);
    for (int i = 0; i < THREADS; i++) {
        workers[i].parent = copy_of(SHMEM_TEAM_WORLD);
        EXPECT_EQ(pthread_create(&workers[i].thread, NULL, churn, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(workers[i].thread, NULL);
    shmem_finalize();
    return 0;
}
