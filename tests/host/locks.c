// Locks exclude, complete the holder's puts, and serve in the order of arrival.
// test: pes=1,4
// test: pes=3 paths=mixed on=gpu,emulator
#include <stdint.h>

#include "support/expect.h"

enum { LOCKS = 2, TURNS = 20 };

struct shared {
    long locks[LOCKS], counts[LOCKS], served;
};

static void test_exclusion(struct shared *shared) {
    for (int round = 0; round < TURNS * LOCKS; round++) {
        int which = round % LOCKS, holder = shmem_n_pes() - 1;
        if (round % 3)
            shmem_set_lock(&shared->locks[which]);
        else
            while (shmem_test_lock(&shared->locks[which])) continue;
        long *count = &shared->counts[which];
        shmem_long_p(count, shmem_long_g(count, holder) + 1, holder);
        shmem_clear_lock(&shared->locks[which]);
    }
    shmem_barrier_all();
    for (int which = 0; which < LOCKS; which++) {
        EXPECT_EQ(shmem_long_g(&shared->counts[which], shmem_n_pes() - 1), TURNS * shmem_n_pes());
        EXPECT_EQ(shmem_long_g(&shared->locks[which], shmem_my_pe()), 0);
    }
    shmem_barrier_all();
}

/* Looks inside the lock, as no program may: a PE's upper half gains bits when another queues
 * behind it. */
static void await_follower(const long *lock, int pe) {
    while (!(shmem_uint32_atomic_fetch((const uint32_t *)lock + 1, pe) & 0xffff)) continue;
}

/* PE 0 holds the lock while the others queue, from the last down. */
static void test_order(struct shared *shared) {
    long *lock = &shared->locks[0];
    int me = shmem_my_pe(), n_pes = shmem_n_pes();
    if (me == 0) EXPECT_EQ(shmem_test_lock(lock), 0);
    shmem_barrier_all();
    if (me != 0) EXPECT_EQ(shmem_test_lock(lock), 1);
    if (n_pes > 1 && me != n_pes - 1) await_follower(lock, (me + 2) % n_pes);
    if (me != 0) shmem_set_lock(lock);
    EXPECT_EQ(shmem_long_atomic_fetch_inc(&shared->served, 0), (n_pes - me) % n_pes);
    shmem_clear_lock(lock);
}

int main(void) {
    shmem_init();
    FOR_EACH_MEMORY(memory, sizeof(struct shared)) {
        test_exclusion((struct shared *)(void *)memory.base);
        test_order((struct shared *)(void *)memory.base);
    }
    shmem_finalize();
    return 0;
}
