/* Each mistake in an allocation ends the job with a line that names it. */
// test: pes=0 args=double_free status=1 says="shmem_free: ptr 0x" says="is already free"
// test: pes=0 args=inner_pointer status=1 says="lies 8 bytes inside a block"
// test: pes=0 args=private_pointer status=1 says="shmem_realloc: ptr 0x" says="was not allocated on a symmetric heap"
// test: pes=0 args=odd_alignment status=1 says="shmem_align: alignment is 24; it must be a power of two"
// test: pes=0 args=after_finalize status=1 says="shmem_malloc: called before shmem_init or after"
// test: pes=3 args=different_sizes status=1 says="shmem_malloc: PE 0 asks for 100 bytes, but PE 2 for 101"
// test: pes=2 paths=mapped args=different_alignments status=1 says="PE 0 allocates with alignment 128 on the host heap, but PE 1 allocates with alignment 256"
// test: pes=2 paths=mapped args=different_blocks status=1 says="PE 0 frees the block at offset 0 of the host heap, but PE 1 frees the block at offset 64"
// test: pes=2 paths=mapped args=different_heaps on=emulator status=1 says="on the host heap, but PE 1 allocates with alignment 512 on the GPU heap"
#include "support/scenario.h"

static void double_free(void) {
    void *block = shmem_malloc(64);
    shmem_free(block);
    shmem_free(block);
}

static void inner_pointer(void) { shmem_free((char *)shmem_malloc(64) + 8); }
static void private_pointer(void) { shmem_realloc(&(long){0}, 64); }
static void odd_alignment(void) { shmem_align(24, 64); }

static void after_finalize(void) {
    shmem_finalize();
    shmem_malloc(8);
}

static void different_sizes(void) { shmem_malloc(100 + (shmem_my_pe() == 2)); }
static void different_alignments(void) { shmem_align((size_t)128 << shmem_my_pe(), 8); }

static void different_blocks(void) {
    void *first = shmem_malloc(8), *second = shmem_malloc(8);
    shmem_free(shmem_my_pe() ? second : first);
}

static void different_heaps(void) {
    EXPECT_EQ(shmemx_gpu_start(), 0);
    (shmem_my_pe() ? shmemx_gpu_malloc : shmem_malloc)(8);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(double_free),          SCENARIO(inner_pointer),
        SCENARIO(private_pointer),      SCENARIO(odd_alignment),
        SCENARIO(after_finalize),       SCENARIO(different_sizes),
        SCENARIO(different_alignments), SCENARIO(different_blocks),
        SCENARIO(different_heaps),      {0}};
    shmem_init();
    play_scenario(scenarios, argc, argv);
    shmem_finalize();
    return 0;
}
