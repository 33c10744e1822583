/* Each mistake in a point-to-point call ends the job with a line that names it. */
// clang-format off
// test: pes=2 paths=mapped args=pe status=1 says="shmem_long_p: PE 9 is outside 0..1"
// test: pes=0 args=negative-pe status=1 says="shmem_getmem: PE -1 is outside 0..0"
// test: pes=0 args=stack status=1 says="shmem_long_put: dest 0x" says="is not symmetric"
// test: pes=0 args=overrun status=1 says="shmem_getmem: source 0x" says="runs off the host heap; at most"
// test: pes=0 args=null status=1 says="shmem_putmem: source is NULL"
// test: pes=0 args=overflow status=1 says="shmem_long_put: 2305843009213693953 elements of 8 bytes overflow"
// test: pes=0 args=stride status=1 says="shmem_long_iput: dest 0x" says="runs off the static data"
// test: pes=0 args=negative-stride status=1 says="shmem_long_iget: source 0x" says="negative stride"
// test: pes=0 args=stride-overflow status=1 says="shmem_long_iput: 2 strides of" says="overflow"
// test: pes=0 args=misaligned status=1 says="shmem_long_atomic_add: dest 0x" says="must be a multiple of 8"
// test: pes=0 args=signal-op status=1 says="shmem_long_put_signal: sig_op is 77; it must be"
// test: pes=0 args=signal-address status=1 says="shmem_long_put_signal: sig_addr 0x" says="not symmetric"
// test: pes=0 args=comparison status=1 says="shmem_long_test: cmp is 77; it must be"
// test: pes=0 args=count status=1 says="shmem_long_sum_to_all: nreduce is -1"
// test: pes=0 args=dead-context status=1 says="shmem_ctx_long_p: ctx was destroyed"
// test: pes=0 args=dead-team status=1 says="shmem_ctx_quiet: ctx was destroyed"
// test: pes=0 args=invalid-context status=1 says="shmem_ctx_long_g: ctx is SHMEM_CTX_INVALID"
// test: pes=0 args=default-context status=1 says="shmem_ctx_destroy: ctx is SHMEM_CTX_DEFAULT"
// test: pes=0 args=context-pe status=1 says="shmem_ctx_long_p: PE 1 is outside 0..0, the context's team"
// test: pes=0 args=options status=1 says="shmem_ctx_create: options is 0x40"
// test: pes=0 args=early status=1 says="shmem_long_g: called before shmem_init"
// test: pes=0 args=late status=1 says="shmem_quiet: called before shmem_init or after shmem_finalize"
// test: pes=0 args=wait env=FARSHMEM_TIMEOUT=0.1 status=1 says="shmem_long_wait_until: timed out waiting for 0x" says="to be <= -5; it is 0"
// test: pes=0 args=wait-set env=FARSHMEM_TIMEOUT=0.1 status=1 says="(index 1 of 2) to be == 4; it is 0"
// clang-format on
#include "support/expect.h"

static long cells[SHMEM_SYNC_SIZE];
static uint64_t signal;
static const char *mistake;

static bool is(const char *name) { return strcmp(mistake, name) == 0; }

static void misuse_transfers(void) {
    long on_stack = 0;
    if (is("pe")) shmem_long_p(cells, 1, 9);
    if (is("negative-pe")) shmem_getmem(NULL, NULL, 0, -1);
    if (is("stack")) shmem_long_put(&on_stack, cells, 1, 0);
    if (is("overrun")) shmem_getmem(cells, shmem_malloc(8), 1UL << 40, 0);
    if (is("null")) shmem_putmem(cells, NULL, 1, 0);
    if (is("overflow")) shmem_long_put(cells, cells, (1UL << 61) + 1, 0);
    if (is("stride")) shmem_long_iput(cells, cells, 1L << 30, 1, 2, 0);
    if (is("negative-stride")) shmem_long_iget(cells, cells, 1, -(1L << 30), 2, 0);
    if (is("stride-overflow")) shmem_long_iput(cells, cells, 1L << 61, 1, 2, 0);
}

static void misuse_words(void) {
    uint64_t on_stack = 0;
    const long awaited[2] = {0, 4};
    if (is("misaligned")) shmem_long_atomic_add((long *)((char *)cells + 4), 1, 0);
    if (is("signal-op")) shmem_long_put_signal(cells, cells, 1, &signal, 1, 77, 0);
    if (is("signal-address"))
        shmem_long_put_signal(cells, cells, 1, &on_stack, 1, SHMEM_SIGNAL_SET, 0);
    if (is("comparison")) shmem_long_test(cells, 77, 0);
    if (is("count")) shmem_long_sum_to_all(cells, cells, -1, 0, 0, 1, cells, cells);
    if (is("wait")) shmem_long_wait_until(cells, SHMEM_CMP_LE, -5);
    if (is("wait-set")) shmem_long_wait_until_all_vector(cells, 2, NULL, SHMEM_CMP_EQ, awaited);
}

static void misuse_contexts(void) {
    shmem_team_t team = SHMEM_TEAM_INVALID;
    shmem_ctx_t dead = SHMEM_CTX_INVALID;
    shmem_ctx_t ctx = SHMEM_CTX_INVALID;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team);
    shmem_ctx_create(0, &dead);
    shmem_ctx_destroy(dead);
    shmem_team_create_ctx(team, 0, &ctx); /* takes the dead one's place */
    if (is("dead-context")) shmem_ctx_long_p(dead, cells, 1, 0);
    if (is("invalid-context")) shmem_ctx_long_g(SHMEM_CTX_INVALID, cells, 0);
    if (is("default-context")) shmem_ctx_destroy(SHMEM_CTX_DEFAULT);
    if (is("context-pe")) shmem_ctx_long_p(ctx, cells, 1, 1);
    if (is("options")) shmem_ctx_create(0x40, &dead);
    shmem_team_destroy(team);
    if (is("dead-team")) shmem_ctx_quiet(ctx);
}

int main(int argc, char **argv) {
    mistake = argc > 1 ? argv[1] : "";
    if (is("early")) shmem_long_g(cells, 0);
    shmem_init();
    misuse_transfers();
    misuse_words();
    misuse_contexts();
    shmem_finalize();
    if (is("late")) shmem_quiet();
    return 0;
}
