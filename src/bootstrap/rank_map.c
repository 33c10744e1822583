#include "bootstrap/rank_map.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/waiting.h"
#include "base/world.h"

enum { MAX_LOCAL_SIZE = 4095 }; /* a kernel's route has 12 bits for a local rank */

/* Numbers nodes in the order of their first PEs, with a hash table of those PEs, plus one. */
static int number_nodes(const struct fsh_peer_info *info, int n_pes, int32_t *node_of) {
    size_t slots = 2 * (size_t)n_pes;
    int *firsts = calloc(slots, sizeof *firsts), n_nodes = 0;
    for (int pe = 0; firsts && pe < n_pes; pe++) {
        size_t slot = info[pe].node % slots;
        while (firsts[slot] && info[firsts[slot] - 1].node != info[pe].node)
            slot = (slot + 1) % slots;
        node_of[pe] = firsts[slot] ? node_of[firsts[slot] - 1] : n_nodes++;
        if (!firsts[slot]) firsts[slot] = pe + 1;
    }
    free(firsts);
    return n_nodes;
}

/* Rounded down, so 0 on a machine that is oversubscribed. */
static int count_cpus_per_pe(const struct fsh_peer_info *info, int my_pe, int n_pes) {
    uint64_t cores = info[my_pe].cores;
    long sharers = 1;
    for (int pe = 0; pe < n_pes; pe++) {
        if (pe == my_pe || info[pe].machine != info[my_pe].machine) continue;
        cores |= info[pe].cores;
        sharers++;
    }
    return (int)((~cores ? __builtin_popcountll(cores) : sysconf(_SC_NPROCESSORS_ONLN)) / sharers);
}

fsh_status fsh_rank_map_fill(const struct fsh_peer_info *info, int my_pe, int n_pes) {
    int local_size = 1;
    for (int pe = 0; pe < n_pes; pe++)
        local_size += pe != my_pe && info[pe].node == info[my_pe].node;
    if (local_size > MAX_LOCAL_SIZE)
        return fsh_error(FSH_ERR_UNAVAILABLE, "this node has %d PEs; at most %d fit", local_size,
                         MAX_LOCAL_SIZE);

    int32_t *node_of = calloc((size_t)n_pes, sizeof *node_of);
    int16_t *local_rank_of = calloc((size_t)n_pes, sizeof *local_rank_of);
    int *local_peers = calloc((size_t)local_size, sizeof *local_peers);
    fsh_world.job = (struct fsh_job){.my_pe = my_pe,
                                     .local_peers = local_peers,
                                     .node_of = node_of,
                                     .local_rank_of = local_rank_of};
    if (node_of && local_rank_of && local_peers)
        fsh_world.job.n_nodes = number_nodes(info, n_pes, node_of);
    if (!node_of || !local_rank_of || !local_peers || !fsh_world.job.n_nodes)
        return fsh_out_of_memory((size_t)n_pes * sizeof *node_of);

    for (int pe = 0; pe < n_pes; pe++) {
        local_rank_of[pe] =
            (int16_t)(node_of[pe] == node_of[my_pe] ? fsh_world.job.local_size : -1);
        if (local_rank_of[pe] >= 0) local_peers[fsh_world.job.local_size++] = pe;
    }
    fsh_world.job.local_rank = local_rank_of[my_pe];
    fsh_world.job.n_pes = n_pes;
    fsh_world.job.cpus_per_pe = count_cpus_per_pe(info, my_pe, n_pes);
    fsh_set_oversubscribed(fsh_world.job.cpus_per_pe == 0);
    return FSH_OK;
}

void fsh_rank_map_clear(void) {
    struct fsh_job past = fsh_world.job;
    fsh_world.job = (struct fsh_job){0};
    free((void *)past.local_peers);
    free((void *)past.node_of);
    free((void *)past.runs_other_program);
    free((void *)past.local_rank_of);
}
