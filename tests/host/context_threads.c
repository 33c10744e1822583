/* Threads make contexts, count through them, and destroy them, all at once. */
// test: pes=2
// test: pes=2 paths=mapped on=gpu,emulator
#include <pthread.h>

#include "support/expect.h"

enum { THREADS = 8, CONTEXTS = 2, ADDS = 100, EACH_PE = THREADS * CONTEXTS * ADDS };

static _Atomic int times_fetched[EACH_PE];

static void *count(void *counter) {
    for (int round = 0; round < CONTEXTS; round++) {
        shmem_ctx_t ctx = SHMEM_CTX_INVALID;
        EXPECT_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
        for (int i = 0; i < ADDS; i++) {
            long old = shmem_ctx_long_atomic_fetch_add(ctx, counter, 1, next_pe());
            EXPECT(old >= 0 && old < EACH_PE);
            times_fetched[old]++;
        }
        shmem_ctx_destroy(ctx);
    }
    return NULL;
}

int main(void) {
    int provided = 0;
    EXPECT_EQ(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided), 0);
    EXPECT_EQ(provided, SHMEM_THREAD_MULTIPLE);
    FOR_EACH_MEMORY(memory, sizeof(long)) {
        pthread_t threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            EXPECT_EQ(pthread_create(&threads[i], NULL, count, memory.base), 0);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        EXPECT_EQ(shmem_long_atomic_fetch((long *)memory.base, next_pe()), EACH_PE);
        for (int i = 0; i < EACH_PE; i++) EXPECT_EQ(times_fetched[i]--, 1);
    }
    shmem_finalize();
    return 0;
}
