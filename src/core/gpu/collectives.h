/* Collectives on the GPU heap, which the host hands to the library's kernels. */
#pragma once

#include "core/collectives/collective.h"
#include "device/teams.h"
#include "platform/cuda/stream.h"

/* Finds the kernels, while the GPU side starts. */
void fsh_gpu_collectives_start(const char *call);

/* The request's arguments are checked; its team is filled in here. */
void fsh_gpu_collective_enqueue(const char *call, struct fsh_team *team,
                                struct farshmem_collective request, fsh_stream stream);

/* Each runs on the team's own stream, and waits. */
void fsh_gpu_collective_run(const char *call, struct fsh_team *team,
                            struct farshmem_collective request);
void fsh_gpu_collective(const struct fsh_collective *c);
