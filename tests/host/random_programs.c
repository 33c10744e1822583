// Runs a random program, and compares all that it reads with a sequential model.
//
//     random_programs SEED OPERATIONS [THREADS [SECONDS]]
//
// Every PE draws the whole program from the seed, plays all of it on a model of every PE's memory,
// and performs its own part. The program has no races, yet uses no more ordering than the standard
// demands. Each thread runs a program of its own, on its own team and memory.
//
// test: pes=4 paths=mapped args="1 200000 2"
// test: pes=3 paths=network args="2 15000 1"
// test: pes=4 paths=mixed args="3 20000 2"
// test: pes=3 paths=mixed args="4 3000 1" on=gpu,emulator
#include <pthread.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#include "support/expect.h"

enum { MOST_PES = 8, MOST_THREADS = 8, MOST_PENDING = 16, LANE = 512, STEPS = 200 };

/* The symmetric words of one kind of memory. In a phase, each lane belongs to one PE. */
enum { COUNTERS = MOST_PES * LANE, N_COUNTERS = 8, FLAG = COUNTERS + N_COUNTERS, WORDS };

/* A get that may be checked only after the next quiet. */
struct pending {
    size_t bytes;
    uint64_t actual[LANE], expected[LANE];
};

struct program {
    uint64_t random, operations;
    int thread, phase;
    shmem_team_t team;
    uint64_t *memory[MEMORY_KINDS];
    uint64_t model[MEMORY_KINDS][MOST_PES][WORDS];

    /* When this PE last touched each word, fenced, and quieted. */
    struct touch {
        uint64_t written, read_later;
    } touches[MEMORY_KINDS][MOST_PES][LANE];
    uint64_t fenced, quieted;
    struct pending pending[MOST_PENDING];
    int n_pending;
};

/* Bytes of one lane on one PE, as the acting PE and as the model see them. */
struct span {
    bool is_mine; /* this PE performs the operation */
    int pe;
    size_t bytes;
    void *address, *model;
};

static int me, n_pes, kinds;
static uint64_t wanted_operations;
static time_t deadline;
static uint64_t pool[2 * LANE]; /* what puts send; constant, so never in use too long */

static uint64_t draw(struct program *p) { /* xorshift64* */
    p->random ^= p->random >> 12;
    p->random ^= p->random << 25;
    p->random ^= p->random >> 27;
    return p->random * 0x2545f4914f6cdd1dULL;
}

static size_t below(struct program *p, size_t bound) { return (draw(p) >> 32) * bound >> 32; }
static int any(struct program *p, int bound) { return (int)below(p, (size_t)bound); }

/* From 1 to `most`, and usually short. */
static size_t length(struct program *p, size_t most) {
    return 1 + below(p, any(p, 8) ? most / 64 + 1 : most);
}

static void expect_same(const struct program *p, const char *what, const void *actual,
                        const void *expected, size_t bytes) {
    if (memcmp(actual, expected, bytes) == 0) return;
    fprintf(stderr, "PE %d, thread %d, phase %d: %s differs from the model\n", me, p->thread,
            p->phase, what);
    shmem_global_exit(1);
}

static void expect_memory(struct program *p, const char *what, int kind, size_t first,
                          size_t words) {
    uint64_t copy[WORDS];
    read_own(copy, p->memory[kind] + first, words * sizeof *copy);
    expect_same(p, what, copy, p->model[kind][me] + first, words * sizeof *copy);
}

static void quiet(struct program *p) {
    shmem_quiet();
    p->fenced = p->quieted = p->operations;
    for (; p->n_pending > 0; p->n_pending--) {
        const struct pending *get = &p->pending[p->n_pending - 1];
        expect_same(p, "a non-blocking get", get->actual, get->expected, get->bytes);
    }
}

static void barrier(struct program *p) {
    quiet(p);
    shmem_team_sync(p->team);
}

enum access { WRITE, READ, READ_LATER };

/* Picks a span, and puts the weakest call before it that orders it after this PE's earlier ones: a
 * fence orders updates, but only a quiet lets a get see them, or ends a non-blocking get. */
static struct span pick(struct program *p, int origin, size_t bytes, size_t alignment,
                        enum access access) {
    int kind = any(p, kinds), pe = any(p, n_pes);
    size_t room = any(p, 4) && bytes < 256 ? 256 : LANE * sizeof(uint64_t); /* crowd them */
    size_t at = below(p, room - bytes + 1) / alignment * alignment;
    size_t offset = (size_t)((origin + p->phase) % n_pes) * LANE * sizeof(uint64_t) + at;
    struct touch *touches = p->touches[kind][pe];
    struct span span = {origin == me, pe, bytes, (char *)p->memory[kind] + offset,
                        (char *)p->model[kind][pe] + offset};
    for (size_t word = at / 8; span.is_mine && word <= (at + bytes - 1) / 8; word++) {
        struct touch *touch = &touches[word];
        if ((access == WRITE ? touch->read_later : touch->written) > p->quieted) quiet(p);
        if (access == WRITE && touch->written > p->fenced) {
            shmem_fence();
            p->fenced = p->operations;
        }
        if (access == WRITE) touch->written = p->operations + 1;
        if (access == READ_LATER) touch->read_later = p->operations + 1;
    }
    return span;
}

static void step_put(struct program *p, int origin) {
    size_t bytes = length(p, LANE * sizeof *pool);
    struct span to = pick(p, origin, bytes, 1, WRITE);
    const char *data = (const char *)pool + below(p, sizeof pool - bytes);
    bool blocks = any(p, 2);
    memcpy(to.model, data, bytes);
    if (to.is_mine) (blocks ? shmem_putmem : shmem_putmem_nbi)(to.address, data, bytes, to.pe);
}

static void step_strided_put(struct program *p, int origin) {
    size_t count = length(p, LANE / 3), stride = 1 + below(p, 3);
    struct span to = pick(p, origin, count * stride * sizeof *pool, 8, WRITE);
    const uint64_t *data = pool + below(p, LANE);
    for (size_t i = 0; i < count; i++) ((uint64_t *)to.model)[i * stride] = data[2 * i];
    if (to.is_mine) shmem_uint64_iput(to.address, data, (ptrdiff_t)stride, 2, count, to.pe);
}

static void step_scalar_put(struct program *p, int origin) {
    struct span to = pick(p, origin, 8, 8, WRITE);
    uint64_t value = *(uint64_t *)to.model = draw(p);
    if (to.is_mine) shmem_uint64_p(to.address, value, to.pe);
}

static void step_get(struct program *p, int origin) {
    bool blocks = any(p, 2);
    if (origin == me && p->n_pending == MOST_PENDING) quiet(p);
    struct span from = pick(p, origin, length(p, sizeof pool / 2), 1, blocks ? READ : READ_LATER);
    if (!from.is_mine) return;
    struct pending *get = &p->pending[p->n_pending];
    if (blocks) {
        shmem_getmem(get->actual, from.address, from.bytes, from.pe);
        expect_same(p, "a get", get->actual, from.model, from.bytes);
        return;
    }
    shmem_getmem_nbi(get->actual, from.address, from.bytes, from.pe);
    memcpy(get->expected, from.model, get->bytes = from.bytes);
    p->n_pending++;
}

static void step_atomic(struct program *p, int origin) {
    struct span at = pick(p, origin, 8, 8, WRITE);
    uint64_t *model = at.model, old = *model, fetched = old, value = draw(p);
    uint64_t guess = old + below(p, 2);
    switch (any(p, 5)) {
    case 0:
        *model ^= value;
        if (at.is_mine) shmem_uint64_atomic_xor(at.address, value, at.pe);
        break;
    case 1:
        *model += value;
        if (at.is_mine) fetched = shmem_uint64_atomic_fetch_add(at.address, value, at.pe);
        break;
    case 2:
        *model = value;
        if (at.is_mine) fetched = shmem_uint64_atomic_swap(at.address, value, at.pe);
        break;
    case 3:
        *model = value;
        if (at.is_mine) shmem_uint64_atomic_set(at.address, value, at.pe);
        break;
    default:
        if (guess == old) *model = value;
        if (at.is_mine) fetched = shmem_uint64_atomic_compare_swap(at.address, guess, value, at.pe);
    }
    expect_same(p, "a fetched value", &fetched, &old, sizeof old);
}

/* The one step in which PEs contend: sums do not depend on order. */
static void step_count(struct program *p, int origin) {
    int kind = any(p, kinds), pe = any(p, n_pes), word = COUNTERS + any(p, N_COUNTERS);
    uint64_t value = draw(p);
    p->model[kind][pe][word] += value;
    if (origin == me) shmem_uint64_atomic_add(&p->memory[kind][word], value, pe);
}

static void phase_one_sided(struct program *p) {
    static void (*const steps[])(struct program *, int) = {
        step_put, step_strided_put, step_scalar_put, step_get, step_atomic, step_count};
    for (int step = 0; step < STEPS; step++, p->operations++)
        steps[any(p, sizeof steps / sizeof *steps)](p, step % n_pes);
}

/* Each PE sends data and a flag to the one `shift` ahead, which reads as soon as it sees the flag.
 */
static void phase_signals(struct program *p) {
    int shift = any(p, n_pes), to = (me + shift) % n_pes, way = any(p, 4);
    int kind = any(p, kinds), flag_kind = any(p, kinds);
    uint64_t *flag = &p->memory[flag_kind][FLAG];
    for (size_t lane = 0; lane < MOST_PES; lane++, p->operations += 2 * (uint64_t)n_pes) {
        size_t words = length(p, LANE), first = lane * LANE;
        const uint64_t *data = pool + below(p, LANE - MOST_PES);
        for (int pe = 0; pe < n_pes; pe++) {
            memcpy(p->model[kind][(pe + shift) % n_pes] + first, data + pe, words * sizeof *data);
            p->model[flag_kind][pe][FLAG]++;
        }
        uint64_t *dest = p->memory[kind] + first, count = p->model[flag_kind][me][FLAG];
        if (way == 0) shmem_put64_signal(dest, data + me, words, flag, count, SHMEM_SIGNAL_SET, to);
        if (way == 1) shmem_put64_signal_nbi(dest, data + me, words, flag, 1, SHMEM_SIGNAL_ADD, to);
        if (way >= 2) {
            shmem_put64_nbi(dest, data + me, words, to);
            (way == 2 ? shmem_fence : shmem_quiet)();
            shmem_uint64_atomic_inc(flag, to);
        }
        shmem_fence(); /* signals, too, must arrive in order */
        shmem_signal_wait_until(flag, SHMEM_CMP_GE, count);
        expect_memory(p, "data behind a signal", kind, first, words);
    }
}

enum collective { BROADCAST, FCOLLECT, ALLTOALL, SUM, SCAN, COLLECTIVES };

static uint64_t outcome(enum collective which, uint64_t (*sources)[WORDS], size_t from, int root,
                        size_t count, int pe, size_t i) {
    if (which == BROADCAST) return sources[root][from + i];
    if (which == FCOLLECT) return sources[i / count][from + i % count];
    if (which == ALLTOALL) return sources[i / count][from + (size_t)pe * count + i % count];
    uint64_t sum = 0;
    for (int term = 0; term < (which == SUM ? n_pes : pe + 1); term++)
        sum += sources[term][from + i];
    return sum;
}

/* Each call reads the half of the lanes that the one before wrote. */
static void phase_collectives(struct program *p) {
    enum { HALF = COUNTERS / 2 };
    int kind = any(p, kinds);
    for (size_t call = 0; call < 4; call++, p->operations += (uint64_t)n_pes) {
        enum collective which = (enum collective)any(p, COLLECTIVES);
        size_t parts = which == FCOLLECT || which == ALLTOALL ? (size_t)n_pes : 1;
        size_t count = length(p, HALF / parts), words = count * parts;
        size_t from = call % 2 * HALF + below(p, HALF - words + 1);
        size_t to = (1 - call % 2) * HALF + below(p, HALF - words + 1);
        int root = any(p, n_pes);
        for (int pe = 0; pe < n_pes; pe++)
            for (size_t i = 0; i < words; i++)
                p->model[kind][pe][to + i] =
                    outcome(which, p->model[kind], from, root, count, pe, i);

        uint64_t *dest = p->memory[kind] + to, *source = p->memory[kind] + from;
        if (which == BROADCAST) shmem_uint64_broadcast(p->team, dest, source, count, root);
        if (which == FCOLLECT) shmem_uint64_fcollect(p->team, dest, source, count);
        if (which == ALLTOALL) shmem_uint64_alltoall(p->team, dest, source, count);
        if (which == SUM) shmem_uint64_sum_reduce(p->team, dest, source, count);
        if (which == SCAN) shmem_uint64_sum_inscan(p->team, dest, source, count);
        expect_memory(p, "a collective's result", kind, to, words);
    }
}

/* Moves a heap's words, and renews the team. Allocation involves the world, so only one thread may.
 */
static void phase_move(struct program *p) {
    shmem_team_t old = p->team;
    EXPECT_EQ(shmem_team_split_strided(old, 0, 1, n_pes, NULL, 0, &p->team), 0);
    shmem_team_destroy(old);
    if (p->thread != 0) return;
    int kind = any(p, kinds) == GPU_HEAP ? GPU_HEAP : HOST_HEAP;
    size_t bytes = (WORDS + below(p, 100000)) * sizeof(uint64_t);
    void *obstacle = (kind == GPU_HEAP ? shmemx_gpu_malloc : shmem_malloc)(length(p, 100000));
    p->memory[kind] = shmem_realloc(p->memory[kind], bytes);
    EXPECT(obstacle != NULL && p->memory[kind] != NULL);
    shmem_free(obstacle);
    p->operations += 3 * (uint64_t)n_pes;
}

static long resident_kib(void) {
    char line[100] = "", *after_size;
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    EXPECT(strtol(line, &after_size, 10) > 0);
    return strtol(after_size, NULL, 10) * (sysconf(_SC_PAGESIZE) >> 10);
}

static bool is_over(const struct program *p) {
    static int late[MOST_THREADS];
    if (p->operations >= wanted_operations) return true;
    if (!deadline) return false;
    late[p->thread] = time(NULL) >= deadline;
    shmem_int_max_reduce(p->team, &late[p->thread], &late[p->thread], 1);
    return late[p->thread];
}

static void *run(void *argument) {
    enum { WARM_PHASES = 2000, MOST_GROWTH_KIB = 32 << 10 };
    static void (*const phases[])(struct program *) = {
        phase_one_sided, phase_one_sided, phase_one_sided,   phase_one_sided,
        phase_signals,   phase_signals,   phase_collectives, phase_move};
    struct program *p = argument;
    long warm_kib = 0;
    for (; !is_over(p); p->phase++) {
        phases[any(p, sizeof phases / sizeof *phases)](p);
        barrier(p);
        for (int kind = 0; kind < kinds; kind++) expect_memory(p, "memory", kind, 0, WORDS);
        barrier(p);
        if (p->phase == WARM_PHASES) warm_kib = resident_kib();
    }
    if (me == 0)
        printf("thread %d: %llu operations\n", p->thread, (unsigned long long)p->operations);
    if (warm_kib) {
        printf("PE %d: %ld KiB resident when warm, %ld at the end\n", me, warm_kib, resident_kib());
        EXPECT(resident_kib() - warm_kib < MOST_GROWTH_KIB);
    }
    return NULL;
}

static struct program *new_program(int thread, uint64_t seed) {
    static uint64_t static_words[MOST_THREADS][WORDS];
    struct program *p = calloc(1, sizeof *p);
    EXPECT(p != NULL);
    p->thread = thread;
    p->random = (seed * MOST_THREADS + (uint64_t)thread + 1) * 0x9e3779b97f4a7c15ULL;
    p->memory[STATIC_DATA] = static_words[thread];
    p->memory[HOST_HEAP] = shmem_calloc(WORDS, sizeof(uint64_t));
    if (kinds > GPU_HEAP) p->memory[GPU_HEAP] = shmemx_gpu_calloc(WORDS, sizeof(uint64_t));
    for (int kind = 0; kind < kinds; kind++) EXPECT(p->memory[kind] != NULL);
    EXPECT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes, NULL, 0, &p->team), 0);
    return p;
}

int main(int argc, char **argv) {
    int provided, threads = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 1;
    EXPECT(argc >= 3 && threads >= 1 && threads <= MOST_THREADS);
    EXPECT_EQ(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided), 0);
    me = shmem_my_pe();
    n_pes = shmem_n_pes();
    EXPECT(n_pes <= MOST_PES);
    kinds = shmemx_gpu_start() == 0 ? MEMORY_KINDS : GPU_HEAP;
    wanted_operations = strtoull(argv[2], NULL, 10) / (uint64_t)threads;
    if (argc > 4) deadline = time(NULL) + strtol(argv[4], NULL, 10);

    struct program *programs[MOST_THREADS];
    pthread_t ids[MOST_THREADS];
    for (int i = 0; i < threads; i++) programs[i] = new_program(i, strtoull(argv[1], NULL, 10));
    for (size_t i = 0; i < sizeof pool / sizeof *pool; i++) pool[i] = draw(programs[0]);
    for (int i = 0; i < threads; i++) EXPECT_EQ(pthread_create(&ids[i], NULL, run, programs[i]), 0);
    for (int i = 0; i < threads; i++) {
        pthread_join(ids[i], NULL);
        free(programs[i]);
    }
    shmem_finalize();
    return 0;
}
