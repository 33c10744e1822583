/* Launching a kernel whose blocks wait for each other, or for other PEs' blocks. Programs get this
 * through shmemx.h. It is inline because it needs the program's own CUDA runtime. */
#pragma once

#if defined(__CUDACC__) || defined(FARSHMEM_EMULATED) || defined(__CUDA_RUNTIME_API_H__)

#include <stdlib.h>

/* The most blocks of `func` that are sure to run at once on this PE, while the other PEs that share
 * its GPU run as many. `args` is unused. Returns 0, or a cudaError_t. */
static inline int shmemx_collective_launch_query_gridsize(const void *func, dim3 block, void **args,
                                                          size_t shared_bytes, int *gridsize) {
    int device = 0, multiprocessors = 0, blocks_each = 0;
    int sharers = shmem_team_n_pes(SHMEMX_TEAM_SAME_GPU);
    /* Where MPS confines each PE to a part of the GPU, CUDA already counts only that part. */
    const char *limit = getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    long percent = limit ? strtol(limit, NULL, 10) : 100;
    long claimed = sharers * (percent > 0 && percent < 100 ? percent : 100);
    cudaError_t status = cudaGetDevice(&device);
    (void)args;
    if (status == cudaSuccess)
        status = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
    if (status == cudaSuccess)
        status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks_each, func, (int)(block.x * block.y * block.z), shared_bytes);
    *gridsize = (int)(100L * blocks_each * multiprocessors / (claimed > 100 ? claimed : 100));
    return (int)status;
}

/* Launches `func` so that all its blocks run at once, or fails. A grid of no blocks stands for the
 * size that the query above gives. Returns 0, or a cudaError_t. */
static inline int shmemx_collective_launch(const void *func, dim3 grid, dim3 block, void **args,
                                           size_t shared_bytes, cudaStream_t stream) {
    if (grid.x == 0 || grid.y == 0 || grid.z == 0) {
        int blocks = 0;
        int status =
            shmemx_collective_launch_query_gridsize(func, block, args, shared_bytes, &blocks);
        if (status != 0) return status;
        grid.x = (unsigned)blocks;
        grid.y = grid.z = 1;
    }
    return (int)cudaLaunchCooperativeKernel(func, grid, block, args, shared_bytes, stream);
}

#endif
