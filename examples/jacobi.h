/* The problem that jacobi.cu and jacobi_host.c solve: Laplace's equation on a square grid with a
 * fixed border, by Jacobi's method. Each PE has a slab of rows. */
#pragma once

#include <limits.h>
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __CUDACC__
#define HOST_AND_DEVICE static inline __host__ __device__
#else
#define HOST_AND_DEVICE static inline
#endif

struct problem {
    int size, steps;
};

/* Row 0 of a slab is row `top` of the grid. Rows 1 to `rows` are the slab's own, and the one on
 * either side is a halo: the grid's border, or a copy of a neighbour's edge. */
struct slab {
    int top, rows;
};

/* Rough everywhere, so that one stale halo changes the result. */
HOST_AND_DEVICE float first_guess(int row, int column) {
    uint32_t noise = ((uint32_t)row * 40503U + (uint32_t)column) * 2654435761U;
    return (float)((noise ^ noise >> 15) % 1024) / 1024;
}

HOST_AND_DEVICE float mean_of_neighbours(const float *point, int size) {
    return 0.25F * (point[-size] + point[size] + point[-1] + point[1]);
}

static inline struct slab slab_of(struct problem problem, int pe, int n_pes) {
    long inner = problem.size - 2;
    int top = (int)(inner * pe / n_pes);
    struct slab slab = {top, (int)(inner * (pe + 1) / n_pes) - top};
    return slab;
}

/* A symmetric allocation has the same size on every PE, and the last slab is the largest. */
static inline size_t slab_bytes(struct problem problem, int n_pes) {
    return (slab_of(problem, n_pes - 1, n_pes).rows + 2) * sizeof(float) * problem.size;
}

/* -1 for what is not a number. */
static inline int read_count(const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    return end == text || *end || count < 0 || count > INT_MAX ? -1 : (int)count;
}

static inline struct problem read_problem(int argc, char **argv, int size, int steps) {
    struct problem problem = {argc > 1 ? read_count(argv[1]) : size,
                              argc > 2 ? read_count(argv[2]) : steps};
    int least = shmem_n_pes() + 2, most = 1 << 18;
    if (argc <= 3 && problem.size >= least && problem.size <= most && problem.steps > 0)
        return problem;
    if (shmem_my_pe() == 0)
        fprintf(stderr, "usage: %s [SIZE [STEPS]], with SIZE in %d..%d and STEPS at least 1\n",
                argv[0], least, most);
    shmem_finalize();
    exit(2);
}

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Collective. Compares each PE's own rows with the reference's, bit for bit, and gives the exit
 * status. The checksum does not depend on the number of PEs. */
static inline int report(const char *where, struct problem problem, double seconds,
                         const float *result, const float *reference, size_t points) {
    enum { WRONG, CHECKSUM, TOTALS };
    static uint64_t totals[TOTALS];
    for (size_t i = 0; i < points; i++) {
        uint32_t bits;
        memcpy(&bits, &result[i], sizeof bits);
        totals[WRONG] += result[i] != reference[i];
        totals[CHECKSUM] += bits;
    }
    shmem_barrier_all();
    shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, totals, totals, TOTALS);
    if (shmem_my_pe() == 0) {
        printf("Jacobi on %s: %d x %d, %d PEs, %d steps of %.3f ms, checksum %llx\n", where,
               problem.size, problem.size, shmem_n_pes(), problem.steps,
               1e3 * seconds / problem.steps, (unsigned long long)totals[CHECKSUM]);
        if (totals[WRONG])
            printf("%llu points differ from the reference\n", (unsigned long long)totals[WRONG]);
        else
            puts("Every point agrees with the reference.");
    }
    return totals[WRONG] != 0;
}
