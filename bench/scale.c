// What a PE costs as the job grows: time in init, and memory. Prints one row of a table;
// bench/scale.sh prints the table.
// test: pes=4 paths=mapped,mixed
#include <shmem.h>
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BARRIERS = 100 };
enum { INIT_MS, INIT_CPU_MS, BARRIER_US, PRIVATE_KIB, SHARED_KIB, PAGE_TABLE_KIB, FIGURES };

static double milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static double kib_in(const char *path, const char *field) {
    char line[256];
    double kib = 0;
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0) kib = strtod(line + strlen(field), NULL);
    if (file) fclose(file);
    return kib;
}

/* A shared page counts in equal parts for the processes that have touched it. */
static void add_memory(double *figures, int sign) {
    figures[PRIVATE_KIB] += sign * kib_in("/proc/self/smaps_rollup", "Pss_Anon:");
    figures[SHARED_KIB] += sign * kib_in("/proc/self/smaps_rollup", "Pss_Shmem:");
    figures[PAGE_TABLE_KIB] += sign * kib_in("/proc/self/status", "VmPTE:");
}

int main(void) {
    static double figures[FIGURES], sums[FIGURES], least_init_ms;
    add_memory(figures, -1);
    double start = milliseconds(CLOCK_MONOTONIC), cpu = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
    shmem_init();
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
        printf("| %3d | %5d | %7.1f | %11.1f | %10.1f | %11.0f | %10.0f | %15.0f |\n", n_pes,
               shmem_team_n_pes(SHMEMX_TEAM_SAME_MYPE_NODE), least_init_ms,
               sums[INIT_CPU_MS] / n_pes, sums[BARRIER_US] / n_pes, sums[PRIVATE_KIB] / n_pes,
               sums[SHARED_KIB] / n_pes, sums[PAGE_TABLE_KIB] / n_pes);
    shmem_finalize();
    return 0;
}
