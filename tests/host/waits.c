/* Waits and tests: each comparison, waits that must block, empty sets, and fairness. */
// test: pes=2
// test: pes=2 paths=mapped,network on=gpu,emulator
#include <limits.h>
#include <unistd.h>

#include "support/expect.h"

enum { COUNT = 4 };

static void test_comparisons(long *ivar) {
    const long values[] = {LONG_MIN, -1, 0, 1L << 32, LONG_MAX};
    for (int i = 0; i < 5; i++) {
        write_own(ivar, &values[i], sizeof *ivar);
        for (int j = 0; j < 5; j++) {
            EXPECT_EQ(shmem_long_test(ivar, SHMEM_CMP_EQ, values[j]), i == j);
            EXPECT_EQ(shmem_long_test(ivar, SHMEM_CMP_NE, values[j]), i != j);
            EXPECT_EQ(shmem_long_test(ivar, SHMEM_CMP_GT, values[j]), i > j);
            EXPECT_EQ(shmem_long_test(ivar, SHMEM_CMP_GE, values[j]), i >= j);
            EXPECT_EQ(shmem_long_test(ivar, SHMEM_CMP_LT, values[j]), i < j);
            EXPECT_EQ(shmem_long_test(ivar, SHMEM_CMP_LE, values[j]), i <= j);
        }
    }
}

static void expect_empty(int *ivars, size_t count, const int *status) {
    size_t indices[COUNT];
    shmem_int_wait_until_all(ivars, count, status, SHMEM_CMP_EQ, 9);
    EXPECT_EQ(shmem_int_wait_until_any(ivars, count, status, SHMEM_CMP_EQ, 9), SIZE_MAX);
    EXPECT_EQ(shmem_int_wait_until_some(ivars, count, indices, status, SHMEM_CMP_EQ, 9), 0);
    EXPECT_EQ(shmem_int_test_all(ivars, count, status, SHMEM_CMP_EQ, 9), 1);
    EXPECT_EQ(shmem_int_test_any(ivars, count, status, SHMEM_CMP_NE, 9), SIZE_MAX);
    EXPECT_EQ(shmem_int_test_some(ivars, count, indices, status, SHMEM_CMP_NE, 9), 0);
}

static void test_empty_sets(int *ivars) {
    const int all_masked[COUNT] = {1, 2, -1, 1};
    expect_empty(ivars, COUNT, all_masked);
    expect_empty(NULL, 0, NULL);
    EXPECT_EQ(shmem_int_test_any_vector(NULL, 0, NULL, SHMEM_CMP_EQ, NULL), SIZE_MAX);
}

static void test_any_comes_to_each(int *ivars) {
    unsigned seen = 0;
    for (int i = 0; i < 200 && seen != (1U << COUNT) - 1; i++)
        seen |= 1U << shmem_int_wait_until_any(ivars, COUNT, NULL, SHMEM_CMP_EQ, 0);
    EXPECT_EQ(seen, (1U << COUNT) - 1);
}

/* PE 0 sets a variable on PE 1, late enough for PE 1 to be waiting. */
static bool set_late(int *ivar, int value) {
    shmem_barrier_all();
    if (shmem_my_pe() != 0) return false;
    usleep(3000);
    shmem_int_atomic_set(ivar, value, 1);
    return true;
}

static void test_blocking(int *ivars) {
    size_t indices[COUNT];
    if (!set_late(&ivars[0], 1)) {
        shmem_int_wait_until(ivars, SHMEM_CMP_GT, 0);
        EXPECT_EQ(shmem_int_g(ivars, 1), 1);
    }
    if (!set_late(&ivars[1], 2))
        EXPECT_EQ(shmem_int_wait_until_any(ivars, COUNT, NULL, SHMEM_CMP_EQ, 2), 1);
    if (!set_late(&ivars[2], 3)) {
        EXPECT_EQ(shmem_int_wait_until_some(ivars, COUNT, indices, NULL, SHMEM_CMP_GE, 3), 1);
        EXPECT_EQ(indices[0], 2);
    }
    if (!set_late(&ivars[3], 4)) {
        shmem_int_wait_until_all(ivars, COUNT, NULL, SHMEM_CMP_NE, 0);
        EXPECT_EQ(shmem_int_g(&ivars[3], 1), 4);
    }
    if (!set_late(&ivars[0], 5))
        while (!shmem_int_test(ivars, SHMEM_CMP_EQ, 5)) continue;
}

int main(void) {
    shmem_init();
    FOR_EACH_MEMORY(memory, 128) {
        test_comparisons((long *)(memory.base + 64));
        test_empty_sets((int *)memory.base);
        test_any_comes_to_each((int *)memory.base);
        test_blocking((int *)memory.base);
    }
    shmem_finalize();
    return 0;
}
