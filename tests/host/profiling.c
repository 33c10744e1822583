/* A tool sees the program's calls, and none of the library's own. The old header folder and the
 * oldest names work too. */
// test: pes=2 paths=mapped
#include <mpp/pshmem.h>
#include <mpp/shmem.h>

#include "support/expect.h"

static int puts_seen, quiets_seen, level_seen;

void shmem_long_p(long *dest, long value, int pe) {
    puts_seen++;
    pshmem_long_p(dest, value, pe);
}

void shmem_quiet(void) {
    quiets_seen++;
    pshmem_quiet();
}

void shmem_pcontrol(int level, ...) {
    level_seen = level;
    pshmem_pcontrol(level);
}

int main(void) {
    start_pes(0);
    EXPECT(_my_pe() == shmem_my_pe() && _num_pes() == shmem_n_pes());
    long *cell = shmalloc(sizeof *cell);
    shmem_p(cell, 7, next_pe());
    shmem_quiet();
    shmem_pcontrol(2, "anything");
    cell = shrealloc(cell, 1 << 20);
    EXPECT_EQ(*cell, 7);
    shfree(cell);
    EXPECT_EQ((uintptr_t)shmemalign(4096, 8) % 4096, 0);
    EXPECT(puts_seen == 1 && quiets_seen == 1 && level_seen == 2);
    return 0; /* after start_pes, the library finalizes itself */
}
