/* Offsets, strides and lengths around 2 and 4 GiB, where 32-bit arithmetic would wrap. */
// test: pes=2 paths=mapped args=offsets
// test: pes=2 paths=network args=lengths alone=yes timeout=180
// test: pes=2 paths=mapped,network args=gpu-heap alone=yes on=gpu
#include <sys/mman.h>

#include "support/expect.h"

static const size_t GIB = 1UL << 30;
static const size_t BYTES = (4UL << 30) + 4096;

static void test_offsets(char *block) {
    const char across[] = "across the line";
    char back[sizeof across];
    shmem_long_p((long *)(block + 64), 0, 1);
    shmem_quiet();
    for (size_t line = 2 * GIB; line <= 4 * GIB; line += 2 * GIB) {
        shmem_putmem(block + line - 8, across, sizeof across, 1);
        shmem_long_atomic_set((long *)(block + line + 64), (long)line, 1);
        shmem_quiet();
        shmem_getmem(back, block + line - 8, sizeof back, 1);
        EXPECT(strcmp(back, across) == 0);
    }
    long lines[2];
    shmem_long_iget(lines, (long *)(block + 2 * GIB + 64), 1, (ptrdiff_t)(GIB / 4), 2, 1);
    EXPECT(lines[0] == (long)(2 * GIB) && lines[1] == (long)(4 * GIB));
    EXPECT_EQ(shmem_long_g((long *)(block + 64), 1), 0);
}

/* The source is untouched but for its marks, so it takes no memory. */
static void test_length(char *block) {
    const size_t marks[] = {0, 2 * GIB - 1, 2 * GIB, 4 * GIB - 1, 4 * GIB, BYTES - 2};
    char *source = mmap(NULL, BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    EXPECT(source != MAP_FAILED);
    madvise(source, BYTES, MADV_HUGEPAGE);
    for (int i = 0; i < 6; i++) source[marks[i]] = (char)(1 + i);
    source[BYTES - 1] = 99;
    shmem_char_p(block + BYTES - 1, 0, 1);
    shmem_putmem(block, source, BYTES - 1, 1);
    shmem_quiet();
    for (int i = 0; i < 6; i++) EXPECT_EQ(shmem_char_g(block + marks[i], 1), 1 + i);
    EXPECT_EQ(shmem_char_g(block + BYTES - 1, 1), 0);
    munmap(source, BYTES);
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    shmem_init();
    char *block = strcmp(argv[1], "gpu-heap") == 0 ? shmemx_gpu_malloc(BYTES) : shmem_malloc(BYTES);
    if (block && shmem_my_pe() == 0) {
        test_offsets(block);
        if (strcmp(argv[1], "offsets") != 0) test_length(block);
    }
    if (!block) puts("no room for 4 GiB on each PE");
    shmem_finalize();
    return block ? 0 : EXIT_SKIP;
}
