/* Puts and gets: tails, strides, empty transfers, the growth of a heap, and pointers. */
// test: pes=1,3
// test: pes=2 paths=mapped,network on=gpu,emulator
#include "support/expect.h"

enum { BYTES = 1 << 20, GUARD = 0x5a };

static unsigned char sent[BYTES], expected[BYTES], received[BYTES];

static void fill(unsigned char *bytes, size_t count, size_t seed) {
    for (size_t i = 0; i < count; i++) bytes[i] = (unsigned char)(seed + i * 7 + i / 251);
}

/* `span` covers the transfer and guard bytes on both sides. */
static void round_trip(char *base, size_t offset, size_t length) {
    size_t span = offset + length + 16;
    size_t skew = (offset + length) % 5;
    memset(expected, GUARD, span);
    shmem_putmem(base, expected, span, next_pe());
    shmem_fence();
    fill(sent + skew, length, length);
    memcpy(expected + offset, sent + skew, length);
    shmem_putmem(base + offset, sent + skew, length, next_pe());
    memset(sent + skew, 0, length); /* a blocking put has let go of its source */
    shmem_quiet();

    received[skew + span] = GUARD;
    shmem_getmem(received + skew, base, span, next_pe());
    EXPECT(memcmp(received + skew, expected, span) == 0);
    EXPECT_EQ(received[skew + span], GUARD);
}

static void test_lengths(char *base) {
    for (size_t length = 1; length <= 70; length++) round_trip(base, length * 3 % 16, length);
    for (size_t length = 128; length < BYTES; length *= 2) {
        round_trip(base, 0, length);
        round_trip(base, 3, length + 1);
    }
}

static void test_many_nonblocking(char *base) {
    enum { PIECE = 100, PIECES = 1000, TOTAL = PIECE * PIECES };
    fill(sent, TOTAL, 1);
    for (size_t at = 0; at < TOTAL; at += PIECE)
        shmem_putmem_nbi(base + at, sent + at, PIECE, next_pe());
    int target = next_pe();
    shmem_pe_quiet(&target, 1);
    for (size_t at = 0; at < TOTAL; at += PIECE)
        shmem_getmem_nbi(received + at, base + at, PIECE, next_pe());
    shmem_quiet();
    EXPECT(memcmp(received, sent, TOTAL) == 0);
}

static void test_strides(int *array) {
    enum { COUNT = 1500, BLOCK = 700 };
    static int local[3 * COUNT];
    static int back[3 * COUNT];
    for (int i = 0; i < 3 * COUNT; i++) local[i] = i;

    shmem_int_iput(array, local, 2, 3, COUNT, next_pe());
    shmem_int_iput(array + 2 * (ptrdiff_t)COUNT - 1, local, -2, 1, COUNT, next_pe());
    shmem_quiet();
    shmem_int_get(back, array, 2 * (size_t)COUNT, next_pe());
    for (ptrdiff_t i = 0; i < COUNT; i++)
        EXPECT(back[2 * i] == 3 * i && back[2 * i + 1] == COUNT - 1 - i);

    shmem_int_iget(back + COUNT - 1, array, -1, 2, COUNT, next_pe());
    for (int i = 0; i < COUNT; i++) EXPECT_EQ(back[COUNT - 1 - i], 3 * i);

    shmem_int_ibput(array, local, BLOCK + 1, BLOCK + 3, BLOCK, 3, next_pe());
    shmem_quiet();
    shmem_int_ibget(back, array, BLOCK, BLOCK + 1, BLOCK, 3, next_pe());
    for (int i = 0; i < 3 * BLOCK; i++) EXPECT_EQ(back[i], i + i / BLOCK * 3);
}

static void test_nothing_to_do(uint64_t *signal) {
    int pe = next_pe();
    shmem_putmem(NULL, NULL, 0, pe);
    shmem_getmem(NULL, NULL, 0, pe);
    shmem_long_put_nbi(NULL, NULL, 0, pe);
    shmem_long_get_nbi(NULL, NULL, 0, pe);
    shmem_long_iput(NULL, NULL, 1, 1, 0, pe);
    shmem_long_iget(NULL, NULL, 1, 1, 0, pe);
    shmem_long_ibput(NULL, NULL, 1, 1, 0, 5, pe);
    shmem_long_ibget(NULL, NULL, 1, 1, 1, 0, pe);
    shmem_pe_quiet(NULL, 0);
    shmem_putmem_signal(NULL, NULL, 0, signal, 40, SHMEM_SIGNAL_ADD, pe);
    shmem_putmem_signal_nbi(NULL, NULL, 0, signal, 2, SHMEM_SIGNAL_ADD, pe);
    EXPECT_EQ(shmem_signal_wait_until(signal, SHMEM_CMP_GE, 42), 42);
    shmem_barrier_all();
}

static void test_pointers(struct memory memory) {
    int on_stack = 0;
    int n = shmem_n_pes();
    EXPECT(shmem_ptr(memory.base + 5, shmem_my_pe()) == memory.base + 5);
    EXPECT(!shmem_ptr(&on_stack, 0) && !shmem_ptr(memory.base, n) && !shmem_ptr(memory.base, -1));
    EXPECT(shmem_addr_accessible(memory.base, n - 1) && !shmem_addr_accessible(&on_stack, 0));
    EXPECT(shmem_pe_accessible(n - 1) && !shmem_pe_accessible(n) && !shmem_pe_accessible(-1));

    char *peer = shmem_ptr(memory.base, next_pe());
    EXPECT_EQ(peer != NULL, shmemx_path(memory.base, next_pe()) == SHMEMX_PATH_MAPPED);
    shmem_char_p(memory.base, 'p', next_pe());
    shmem_quiet();
    if (peer && memory.kind != GPU_HEAP) EXPECT_EQ(*peer, 'p');
}

/* Each block is too large for what the heap has so far. Chunks are multiples of 2 MiB. */
static void test_growth(void *(*allocate)(size_t)) {
    const size_t step = 2 << 20;
    for (size_t bytes = 24 << 20; bytes < 100 << 20; bytes *= 2) {
        char *block = allocate(bytes);
        EXPECT(block != NULL);
        for (size_t at = step - (uintptr_t)block % step; at + step < bytes; at += step)
            if (at >= 64) round_trip(block + at - 64, 31, 70);
        shmem_barrier_all();
        shmem_free(block);
    }
}

/* The local side of a call is GPU memory, and the remote side host memory. */
static void test_local_gpu_memory(long *on_gpu) {
    static long on_host[6];
    long values[4] = {1, 2, 3, 4};
    write_own(on_gpu, values, sizeof values);
    shmem_long_put(on_host, on_gpu, 2, next_pe());
    shmem_long_iput(on_host + 2, on_gpu + 2, 2, 1, 2, next_pe());
    shmem_quiet();
    shmem_long_iget(on_gpu, on_host + 2, 1, 2, 2, next_pe());
    shmem_long_get(on_gpu + 2, on_host, 1, next_pe());
    shmem_long_atomic_fetch_add_nbi(on_gpu + 3, on_host + 1, 1, next_pe());
    shmem_quiet();
    read_own(values, on_gpu, sizeof values);
    EXPECT(values[0] == 3 && values[1] == 4 && values[2] == 1 && values[3] == 2);
}

int main(void) {
    shmem_init();
    FOR_EACH_MEMORY(memory, BYTES) {
        test_nothing_to_do((uint64_t *)memory.base);
        test_lengths(memory.base);
        test_many_nonblocking(memory.base);
        test_strides((int *)memory.base);
        test_pointers(memory);
        shmem_barrier_all();
        if (memory.kind == GPU_HEAP) test_local_gpu_memory((long *)memory.base);
        if (memory.kind != STATIC_DATA)
            test_growth(memory.kind == GPU_HEAP ? shmemx_gpu_malloc : shmem_malloc);
    }
    shmem_finalize();
    return 0;
}
