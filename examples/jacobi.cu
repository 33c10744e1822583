// Jacobi's method on several PEs' GPUs. A step is one kernel, which also exchanges the halos by
// put-with-signal: the host only queues the steps, and no step needs a barrier.
//
//     oshcc jacobi.cu -o jacobi && oshrun -n 4 --mps ./jacobi [SIZE [STEPS]]
//
// test: pes=1,2,3,4 paths=mapped on=gpu says="8192 x 8192" says="agrees with the reference"
// test: pes=4 paths=network,mixed on=gpu says="agrees with the reference"
// test: pes=1,4 on=emulator args="300 20" says="agrees with the reference"
#include <shmem.h>
#include <shmemx.h>

#include <utility>
#include <vector>

#include "jacobi.h"

// A block updates a tile. The tiles above one another form a strip, which has its own signals.
constexpr int TILE_COLUMNS = 256, TILE_ROWS = 16;

enum Side { ABOVE, BELOW, SIDES };

struct Neighbour {
    int pe;   // -1 at the grid's border
    int halo; // the row of its slab that copies our edge
    Side sees_us;
};

struct Domain {
    int size;
    slab own;
    Neighbour above, below;
    uint64_t *signals; // for each strip, side and copy of the grid: the step whose halo is there
};

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "jacobi: %s\n", cudaGetErrorString(status));
    shmem_global_exit(1);
}

static dim3 tiles(int size, int rows) {
    return dim3((size + TILE_COLUMNS - 1) / TILE_COLUMNS, (rows + TILE_ROWS - 1) / TILE_ROWS);
}

__global__ void guess(float *grid, int size, int top) {
    int row = int(blockIdx.x);
    for (int column = int(threadIdx.x); column < size; column += int(blockDim.x))
        grid[size_t(row) * size + column] = first_guess(top + row, column);
}

__device__ void update_tile(float *next, const float *now, int size, int rows) {
    int column = int(blockIdx.x * TILE_COLUMNS + threadIdx.x), first = int(blockIdx.y * TILE_ROWS);
    if (column < 1 || column >= size - 1) return;
    for (int row = first + 1; row <= min(first + TILE_ROWS, rows); row++) {
        size_t at = size_t(row) * size + column;
        next[at] = mean_of_neighbours(now + at, size);
    }
}

// ---- On several PEs ----

__device__ uint64_t *signal_for(const Domain &domain, Side side, int step) {
    return domain.signals + (size_t{blockIdx.x} * SIDES + side) * 2 + step % 2;
}

__device__ void await_halo(const Domain &domain, Side side, int step) {
    if (threadIdx.x == 0)
        shmem_signal_wait_until(signal_for(domain, side, step), SHMEM_CMP_EQ, step);
    __syncthreads();
}

// The neighbour last read this halo a step ago, before it sent the edge that we have waited for.
__device__ void send_edge(const Domain &domain, float *next, int edge, Neighbour to, int step) {
    int left = int(blockIdx.x * TILE_COLUMNS);
    shmemx_float_put_signal_block(
        next + size_t(to.halo) * domain.size + left, next + size_t(edge) * domain.size + left,
        min(TILE_COLUMNS, domain.size - left), signal_for(domain, to.sees_us, step), step,
        SHMEM_SIGNAL_SET, to.pe);
}

__global__ void step_slab(float *next, const float *now, Domain domain, int step) {
    bool meets_above = blockIdx.y == 0 && domain.above.pe >= 0;
    bool meets_below = blockIdx.y == gridDim.y - 1 && domain.below.pe >= 0;

    if (meets_above) await_halo(domain, ABOVE, step);
    if (meets_below) await_halo(domain, BELOW, step);
    update_tile(next, now, domain.size, domain.own.rows);
    if (meets_above) send_edge(domain, next, 1, domain.above, step + 1);
    if (meets_below) send_edge(domain, next, domain.own.rows, domain.below, step + 1);
}

static std::vector<float> rows_of(const float *grid, int size, slab wanted) {
    std::vector<float> rows(size_t(wanted.rows) * size);
    check(cudaMemcpy(rows.data(), grid + size_t(wanted.top + 1) * size, rows.size() * sizeof(float),
                     cudaMemcpyDeviceToHost));
    return rows;
}

static Domain open_domain(problem problem) {
    int me = shmem_my_pe(), n_pes = shmem_n_pes();
    size_t signals = size_t{tiles(problem.size, 1).x} * SIDES * 2;
    return {problem.size,
            slab_of(problem, me, n_pes),
            {me - 1, slab_of(problem, me - 1, n_pes).rows + 1, BELOW},
            {me + 1 < n_pes ? me + 1 : -1, 0, ABOVE},
            static_cast<uint64_t *>(shmemx_gpu_calloc(signals, sizeof(uint64_t)))};
}

static std::vector<float> solve(problem problem, double *seconds) {
    Domain domain = open_domain(problem);
    auto *now = static_cast<float *>(shmemx_gpu_malloc(slab_bytes(problem, shmem_n_pes())));
    auto *next = static_cast<float *>(shmemx_gpu_malloc(slab_bytes(problem, shmem_n_pes())));
    if (!domain.signals || !now || !next) shmem_global_exit(1); // the library has said why

    for (float *grid : {now, next})
        guess<<<domain.own.rows + 2, 128>>>(grid, problem.size, domain.own.top);
    check(cudaDeviceSynchronize());
    shmem_barrier_all(); // no edge may arrive before the guess that it replaces

    double start = seconds_now();
    for (int step = 0; step < problem.steps; step++, std::swap(now, next))
        step_slab<<<tiles(problem.size, domain.own.rows), TILE_COLUMNS>>>(next, now, domain, step);
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    shmem_barrier_all();
    *seconds = seconds_now() - start;

    std::vector<float> result = rows_of(now, problem.size, {0, domain.own.rows});
    shmem_free(next);
    shmem_free(now);
    shmem_free(domain.signals);
    return result;
}

// ---- The reference: the whole grid on one GPU, without the library ----

__global__ void step_whole(float *next, const float *now, int size) {
    update_tile(next, now, size, size - 2);
}

static std::vector<float> solve_alone(problem problem, slab wanted) {
    float *now, *next;
    for (float **grid : {&now, &next}) {
        check(cudaMalloc(grid, sizeof(float) * problem.size * problem.size));
        guess<<<problem.size, 128>>>(*grid, problem.size, 0);
    }
    for (int step = 0; step < problem.steps; step++, std::swap(now, next))
        step_whole<<<tiles(problem.size, problem.size - 2), TILE_COLUMNS>>>(next, now,
                                                                            problem.size);
    check(cudaGetLastError());

    std::vector<float> result = rows_of(now, problem.size, wanted);
    check(cudaFree(next));
    check(cudaFree(now));
    return result;
}

int main(int argc, char **argv) {
    shmem_init();
    problem problem = read_problem(argc, argv, 8192, 500);

    double seconds;
    std::vector<float> result = solve(problem, &seconds);
    std::vector<float> reference =
        solve_alone(problem, slab_of(problem, shmem_my_pe(), shmem_n_pes()));
    int status =
        report("the GPU", problem, seconds, result.data(), reference.data(), result.size());

    shmem_finalize();
    return status;
}
