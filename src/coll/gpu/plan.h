/* The host's share of a flat team's call: see device/kernels/plan.h. */
#pragma once

#include <stdbool.h>

#include "device/kernels/plan.h"
#include "team/gpu/team.h"

struct fsh_grid {
    unsigned blocks, threads;
};

/* Whether other members can reach all the buffers that they would in a direct call. */
bool fsh_call_is_on_heap(const struct farshmem_collective *request);

/* Members may differ in `max_blocks`, which is at least 1. */
struct fsh_grid fsh_plan_call(const struct fsh_gpu_team *on_gpu,
                              const struct farshmem_collective *request, unsigned max_blocks,
                              struct farshmem_plan *plan);
