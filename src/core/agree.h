/* Small exchanges among all PEs, on private memory, for the library's own use. Each is a sync of
 * the world team, with no quiet. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The least and the greatest of one value, and the lowest PE that gave each. */
struct fsh_spread {
    uint64_t least, greatest;
    int least_pe, greatest_pe;
};

/* `count` is at most 4. */
void fsh_world_spread(const char *call, const uint64_t *values, struct fsh_spread *spreads,
                      int count);

void fsh_world_allgather(const char *call, const void *mine, void *all, size_t bytes);
void fsh_world_sync(const char *call);
