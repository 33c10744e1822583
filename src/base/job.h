/* Who is in the job, and on which node. Fixed from init to finalize. */
#pragma once

#include <stdint.h>

struct fsh_job {
    int my_pe;
    int n_pes; /* 0 outside init..finalize, so that one range check covers both mistakes */
    int n_nodes;
    int node_size; /* the PEs of this node are its "mates", this PE among them */
    int node_rank;
    const int *mates;       /* node_size PEs, ascending */
    const int32_t *node_of; /* for each PE; nodes are numbered in the order of their first PEs */
    const uint16_t *seat;   /* for each PE: 1 + its rank in this node, or 0 on another node */
};

extern struct fsh_job fsh_job;
