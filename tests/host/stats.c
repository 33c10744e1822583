/* FARSHMEM_STATS counts the program's operations, and not the library's own. */
// clang-format off
// test: pes=3 paths=mixed env=FARSHMEM_STATS=1 says="to PE 1, mapped: 3 puts of 48 bytes, 1 gets of 8 bytes, 2 atomics" says="to PE 2, staged: 3 puts of 48 bytes, 1 gets of 8 bytes, 2 atomics"
// clang-format on
#include "support/expect.h"

int main(void) {
    static uint64_t cells[8];
    const uint64_t values[3] = {1, 2, 3};
    shmem_init();
    for (int pe = 1; shmem_my_pe() == 0 && pe < shmem_n_pes(); pe++) {
        shmem_uint64_p(cells, 1, pe);
        shmem_uint64_iput(cells + 1, values, 2, 1, 2, pe);
        shmem_uint64_put_signal(cells + 4, values, 3, cells + 7, 1, SHMEM_SIGNAL_SET, pe);
        shmem_quiet();
        EXPECT_EQ(shmem_uint64_g(cells + 3, pe), 2);
        EXPECT_EQ(shmem_uint64_atomic_fetch(cells + 7, pe), 1);
    }
    shmem_finalize();
    return 0;
}
