/* After traffic, an idle PE's threads go to sleep and stay there; UCX is loaded only between nodes;
 * and a PE may finalize with puts in flight to one that is late. */
// test: pes=2 paths=mapped,network
// test: pes=2 paths=network env=UCX_TLS=nonesuch status=1 says="needs the network, but UCX"
// test: pes=2 paths=network env=UCX_TLS=self status=1 says="cannot reach PE"
#include "support/expect.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

enum { PUTS = 10000, SETTLE_US = 600 * 1000, IDLE_US = 400 * 1000 };

static long words[PUTS];

/* A thread that spins is switched out, or uses the processor; one that naps is switched too. */
static void expect_to_idle(void) {
    struct rusage before, after;
    usleep(SETTLE_US);
    getrusage(RUSAGE_SELF, &before);
    usleep(IDLE_US);
    getrusage(RUSAGE_SELF, &after);
    long switches = after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw;
    long busy_us = (after.ru_utime.tv_sec - before.ru_utime.tv_sec) * 1000000 +
                   (after.ru_utime.tv_usec - before.ru_utime.tv_usec);
    EXPECT(switches < 100);
    EXPECT(busy_us < IDLE_US / 10);
}

int main(void) {
    shmem_init();
    bool is_remote = shmemx_path(words, next_pe()) != SHMEMX_PATH_MAPPED;
    shmem_long_p(words, 1, next_pe());
    shmem_barrier_all();
    EXPECT_EQ(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD) != NULL,
              is_remote && getenv("FARSHMEM_PES_PER_NODE"));
    expect_to_idle();

    int me = shmem_my_pe();
    if (me == 0)
        for (long i = 0; i < PUTS; i++) shmem_long_p(words + i, i, 1);
    else
        usleep(100 * 1000);
    shmem_finalize();
    for (long i = 0; me == 1 && i < PUTS; i++) EXPECT_EQ(words[i], i);
    return 0;
}
