#include "team/gpu/tree.h"

#include "base/world.h"
#include "memory/gpu_domain.h"

struct span {
    int first, end;
};

static bool starts_run(const struct fsh_members *members, int rank) {
    return fsh_world.job.node_of[fsh_member_pe(members, rank)] !=
           fsh_world.job.node_of[fsh_member_pe(members, rank - 1)];
}

/* The end of the run of PEs on one node that holds `rank`, or `limit`. */
static int run_end(const struct fsh_members *members, int rank, int limit) {
    int end = rank + 1;
    while (end < limit && !starts_run(members, end)) end++;
    return end;
}

/* The length of the first of `parts` near-equal parts. */
static int first_part(struct span span, int parts) {
    return (span.end - span.first + parts - 1) / parts;
}

/* Divides the ranks below `subtree.first` among its children: those on its own node, then the
 * others. */
static int find_children(const struct fsh_members *members, struct span subtree,
                         struct span *children) {
    int count = 0;
    struct span rest = {subtree.first + 1, run_end(members, subtree.first, subtree.end)};
    for (int parts = FARSHMEM_LOCAL_CHILDREN; rest.first < rest.end; parts--) {
        children[count] = (struct span){rest.first, rest.first + first_part(rest, parts)};
        rest.first = children[count++].end;
    }
    rest.end = subtree.end;
    for (int parts = FARSHMEM_NODE_CHILDREN; rest.first < rest.end; parts--) {
        int last = rest.first + first_part(rest, parts) - 1;
        children[count] = (struct span){rest.first, run_end(members, last, rest.end)};
        rest.first = children[count++].end;
    }
    return count;
}

void fsh_gpu_tree_links(const struct fsh_members *members, struct farshmem_team *record) {
    struct span subtree = {0, members->size};
    struct span children[FARSHMEM_LINKS] = {{0}};
    int count = find_children(members, subtree, children);
    record->links[0] = (struct farshmem_link){.pe = -1, .rank = -1};
    while (subtree.first != record->head.rank) {
        int child = 0;
        while (child < count - 1 && children[child].end <= record->head.rank) child++;
        record->links[0] =
            (struct farshmem_link){fsh_member_pe(members, subtree.first), subtree.first, 1 + child};
        subtree = children[child];
        count = find_children(members, subtree, children);
    }
    record->subtree_end = subtree.end;
    record->n_links = 1 + count;
    for (int child = 0; child < count; child++) {
        int rank = children[child].first;
        record->links[1 + child] = (struct farshmem_link){fsh_member_pe(members, rank), rank, 0};
    }
}

static int32_t domain_of(const struct fsh_members *members, int rank) {
    return fsh_world.gpu.domain->leader_of[fsh_member_pe(members, rank)];
}

uint32_t fsh_gpu_local_size(const struct fsh_members *members) {
    int size = 1;
    while (size < members->size && domain_of(members, size) == domain_of(members, 0)) size++;
    if (size == members->size || members->size % size) return 1;
    for (int rank = size; rank < members->size; rank++)
        if (domain_of(members, rank) != domain_of(members, rank - rank % size)) return 1;
    return (uint32_t)size;
}

bool fsh_gpu_runs_are_nodes(const struct fsh_members *members, uint32_t run_size) {
    for (int rank = 1; rank < members->size; rank++)
        if (starts_run(members, rank) != (rank % run_size == 0)) return false;
    return true;
}
