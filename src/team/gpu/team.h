/* Teams as kernels see them: a record and a scratch area for each, at the start of the GPU heap. */
#pragma once

#include "device/abi/teams.h"
#include "team/gpu/order.h"
#include "team/team.h"

struct fsh_gpu_team {
    struct farshmem_team record;   /* as first written: its counters stay zero here */
    struct farshmem_team *address; /* of the record that kernels use */
    struct fsh_call_order order;
};

/* The bytes at the start of the GPU heap that belong to teams; the same on every PE. */
size_t fsh_gpu_teams_bytes(void);

/* Needs only the routes. */
bool fsh_gpu_world_is_flat(void);

/* Local, once those bytes are mapped and the predefined teams have their members. Clears the bytes,
 * and describes every live team. All PEs must sync before any runs a collective. */
FSH_MUST_CHECK fsh_status fsh_gpu_teams_start(void);
void fsh_gpu_teams_stop(void);

/* The stream that carries changes to the teams' records. */
fsh_stream fsh_gpu_teams_stream(void);

/* These two are for shmemx_abort, and never wait for a lock. The first enqueues the stores that
 * keep collectives from signalling other PEs, or returns false. The second is
 * fsh_call_order_release for every team. */
bool fsh_gpu_teams_cut_off(fsh_stream stream);
void fsh_gpu_teams_release_streams(void);

/* Both local. A team whose slot kernels have no room for is left without `on_gpu`. */
FSH_MUST_CHECK fsh_status fsh_gpu_team_create(struct fsh_team *team);
FSH_MUST_CHECK fsh_status fsh_gpu_team_destroy(struct fsh_team *team);
