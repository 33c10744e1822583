/* Host memory that node mates map. It is an anonymous file, so even a kill leaves nothing behind.
 */
#pragma once

#include "memory/segment.h"

/* A sparse, zeroed file; or -1 and a reason. `name` shows in /proc/PID/maps. */
int fsh_shared_create(const char *name, size_t bytes, const char **reason);

/* Maps the whole file, which must have that size: at `address`, or anywhere if that is NULL. */
void *fsh_shared_map(void *address, int descriptor, size_t bytes, const char **reason);

/* Collective over the node. Makes a segment of `base`, and maps each mate's `descriptor`, unless it
 * gives -1. The segment keeps its size until it is closed, which is right after a failure too. */
bool fsh_shared_segment_open(const char *call, enum fsh_kind kind, char *base, size_t bytes,
                             int descriptor, const char **reason);

/* Unmaps the mates' copies, but not this PE's own. */
void fsh_shared_segment_close(enum fsh_kind kind);

/* The same pair for FSH_CONTROL, whose own copy they make and unmap too. */
bool fsh_control_open(const char *call, size_t bytes, const char **reason);
void fsh_control_close(void);
