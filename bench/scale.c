// What a PE costs as the job grows: one row of the table that bench/scale.sh prints. With a number
// of PEs as its argument it starts them itself, from a unique id, so that PMIx has no part in the
// figures.
// test: pes=4 paths=mapped
// test: pes=0 paths=mapped args=3
#include <malloc.h>
#include <shmem.h>
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BARRIERS = 100 };
enum { INIT_MS, INIT_CPU_MS, BARRIER_US, MALLOC_KIB, RESIDENT_KIB, FIGURES };

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "scale: %s failed\n", what);
    exit(1);
}

static double milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static double kib_in(const char *path, const char *field) {
    char line[256];
    double kib = 0;
    FILE *file = fopen(path, "r");
    require(file != NULL, path);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0) kib = strtod(line + strlen(field), NULL);
    fclose(file);
    return kib;
}

/* A shared page counts in equal parts for the processes that have touched it. */
static void add_memory(double *figures, int sign) {
    struct mallinfo2 heap = mallinfo2();
    figures[MALLOC_KIB] += sign * (double)(heap.uordblks + heap.hblkhd) / 1024;
    figures[RESIDENT_KIB] += sign * (kib_in("/proc/self/smaps_rollup", "Pss_Anon:") +
                                     kib_in("/proc/self/smaps_rollup", "Pss_Shmem:") +
                                     kib_in("/proc/self/status", "VmPTE:"));
}

/* Returns in each PE; the caller stays behind to serve the id, and to collect the statuses. */
static shmemx_init_attr_t fork_pes(int n_pes) {
    static shmemx_uniqueid_t id;
    int channel[2], failures = 0;
    require(n_pes > 0 && pipe(channel) == 0, "making a pipe for a positive number of PEs");
    for (int pe = 0; pe < n_pes; pe++) {
        pid_t child = fork();
        require(child >= 0, "fork");
        if (child > 0) continue;
        close(channel[1]);
        require(read(channel[0], &id, sizeof id) == sizeof id, "reading the id");
        return (shmemx_init_attr_t){.my_pe = pe, .n_pes = n_pes, .uniqueid = &id};
    }
    require(shmemx_get_uniqueid(&id) == 0, "shmemx_get_uniqueid");
    for (int pe = 0; pe < n_pes; pe++)
        require(write(channel[1], &id, sizeof id) == sizeof id, "writing the id");
    for (int status; wait(&status) > 0;) failures += status != 0;
    exit(failures != 0);
}

int main(int argc, char **argv) {
    static double figures[FIGURES], sums[FIGURES], least_init_ms;
    shmemx_init_attr_t attr = {0};
    if (argc > 1) attr = fork_pes((int)strtol(argv[1], NULL, 10));

    add_memory(figures, -1);
    double start = milliseconds(CLOCK_MONOTONIC), cpu = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    require(shmemx_init_attr(argc > 1 ? SHMEMX_INIT_WITH_UNIQUEID : 0, &attr) == 0, "init");
    figures[INIT_MS] = milliseconds(CLOCK_MONOTONIC) - start;
    figures[INIT_CPU_MS] = milliseconds(CLOCK_PROCESS_CPUTIME_ID) - cpu;

    shmem_free(shmem_malloc(1));
    start = milliseconds(CLOCK_MONOTONIC);
    for (int i = 0; i < BARRIERS; i++) shmem_barrier_all();
    figures[BARRIER_US] = (milliseconds(CLOCK_MONOTONIC) - start) * 1e3 / BARRIERS;
    add_memory(figures, 1);

    /* The last PE to start spends the least time in init: none of it waiting for the launcher. */
    shmem_double_min_reduce(SHMEM_TEAM_WORLD, &least_init_ms, &figures[INIT_MS], 1);
    shmem_double_sum_reduce(SHMEM_TEAM_WORLD, sums, figures, FIGURES);
    int n_pes = shmem_n_pes();
    if (shmem_my_pe() == 0)
        printf("| %s | %d | %d | %.0f | %.1f | %.1f | %.1f | %.0f |\n",
               argc > 1 ? "unique id" : "PMIx", n_pes, shmem_team_n_pes(SHMEMX_TEAM_SAME_MYPE_NODE),
               least_init_ms, sums[INIT_CPU_MS] / n_pes, sums[BARRIER_US] / n_pes,
               sums[MALLOC_KIB] / n_pes, sums[RESIDENT_KIB] / n_pes);
    shmem_finalize();
    return 0;
}
