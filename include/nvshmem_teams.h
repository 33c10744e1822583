/* NVSHMEM's teams: a part of nvshmem.h. */
#pragma once

#include "shmemx.h"

typedef shmem_team_t nvshmem_team_t;
typedef shmem_team_t nvshmemx_team_t;

typedef enum {
    NVSHMEM_TEAM_INVALID = SHMEM_TEAM_INVALID,
    NVSHMEM_TEAM_WORLD = SHMEM_TEAM_WORLD,
    NVSHMEM_TEAM_SHARED = SHMEMX_TEAM_GPU_SHARED,
    NVSHMEMX_TEAM_NODE = SHMEMX_TEAM_NODE,
    NVSHMEMX_TEAM_SAME_MYPE_NODE = SHMEMX_TEAM_SAME_MYPE_NODE,
    NVSHMEMI_TEAM_SAME_GPU = SHMEMX_TEAM_SAME_GPU,
    NVSHMEMI_TEAM_GPU_LEADERS = SHMEMX_TEAM_GPU_LEADERS
} nvshmem_team_id_t;

typedef uint64_t nvshmemx_team_uniqueid_t;

typedef struct {
    int version; /* not read: a call's mask says which fields are */
    int num_contexts;
    nvshmemx_team_uniqueid_t uniqueid;
} nvshmem_team_config_t;

#define NVSHMEM_TEAM_CONFIG_INITIALIZER                                                            \
    { 0, 0, 0 }
#define NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS 1L
#define NVSHMEM_TEAM_CONFIG_MASK_UNIQUEID 2L
#define NVSHMEM_TEAM_NUM_CONTEXTS NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS

#if FARSHMEM_HAS_HOST

static inline shmem_team_config_t farshmem_team_config(const nvshmem_team_config_t *config,
                                                       long mask) {
    shmem_team_config_t ours = {0};
    if (config && (mask & NVSHMEM_TEAM_NUM_CONTEXTS)) ours.num_contexts = config->num_contexts;
    return ours;
}

static inline void nvshmem_team_get_config(nvshmem_team_t team, nvshmem_team_config_t *config) {
    shmem_team_config_t ours;
    if (shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &ours) == 0)
        config->num_contexts = ours.num_contexts;
}

static inline int nvshmem_team_split_strided(nvshmem_team_t parent_team, int start, int stride,
                                             int size, const nvshmem_team_config_t *config,
                                             long config_mask, nvshmem_team_t *new_team) {
    shmem_team_config_t ours = farshmem_team_config(config, config_mask);
    return shmem_team_split_strided(parent_team, start, stride, size, &ours,
                                    SHMEM_TEAM_NUM_CONTEXTS, new_team);
}

static inline int nvshmem_team_split_2d(nvshmem_team_t parent_team, int xrange,
                                        const nvshmem_team_config_t *xaxis_config, long xaxis_mask,
                                        nvshmem_team_t *xaxis_team,
                                        const nvshmem_team_config_t *yaxis_config, long yaxis_mask,
                                        nvshmem_team_t *yaxis_team) {
    shmem_team_config_t x = farshmem_team_config(xaxis_config, xaxis_mask);
    shmem_team_config_t y = farshmem_team_config(yaxis_config, yaxis_mask);
    return shmem_team_split_2d(parent_team, xrange, &x, SHMEM_TEAM_NUM_CONTEXTS, xaxis_team, &y,
                               SHMEM_TEAM_NUM_CONTEXTS, yaxis_team);
}

static inline int nvshmemx_team_get_uniqueid(nvshmemx_team_uniqueid_t *uniqueid) {
    return shmemx_team_get_uniqueid(uniqueid);
}

static inline int nvshmemx_team_init(nvshmem_team_t *team, const nvshmem_team_config_t *config,
                                     long config_mask, int npes, int pe_idx_in_team) {
    shmem_team_config_t ours = farshmem_team_config(config, config_mask);
    return shmemx_team_init(config ? config->uniqueid : 0, npes, pe_idx_in_team, &ours,
                            SHMEM_TEAM_NUM_CONTEXTS, team);
}

#endif
