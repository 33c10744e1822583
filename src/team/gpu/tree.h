/* The tree along which kernels run the collectives of a team that is not flat. */
#pragma once

#include "device/abi/teams.h"
#include "team/team.h"

/* Fills in the links of member `record->head.rank`, and where its subtree ends. Members that follow
 * each other in one node hang below the first of them, which alone has links to other nodes. */
void fsh_gpu_tree_links(const struct fsh_members *members, struct farshmem_team *record);

/* The length of the runs of ranks that share a GPU domain, if there are several and all are equally
 * long; else 1. */
uint32_t fsh_gpu_local_size(const struct fsh_members *members);

/* Whether a new node starts every `run_size` ranks, and nowhere else. Each link then lies within a
 * run, or joins the first members of two. */
bool fsh_gpu_runs_are_nodes(const struct fsh_members *members, uint32_t run_size);
