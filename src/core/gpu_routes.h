/* How this PE reaches each PE's GPU heap. Valid while the GPU side runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For each PE, its seat and FARSHMEM_ROUTE_ flags: the host's copy of the kernels' table. A host
 * call may apply an atomic to a mapped heap itself only with FARSHMEM_ROUTE_ATOMICS. */
extern uint16_t *fsh_gpu_routes;

/* For each PE, the lowest PE that has the same GPU. */
extern int32_t *fsh_gpu_leaders;

/* For each PE, the lowest PE of its island: PEs that all map each other's heaps. */
extern int32_t *fsh_gpu_islands;
