/* The GPU heap: one range of addresses, in which each mapped mate's heap lies a stride from the
 * last. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "memory/backing.h"

/* Valid between open and close. */
extern struct fsh_backing fsh_gpu_backing;

/* Reserves addresses and fills in the segment, which is still empty. `capacity` is also the stride;
 * `mapped` says, by node rank, whose heaps to map. */
bool fsh_gpu_heap_open(size_t capacity, size_t reserved, const bool *mapped, const char **reason);
void fsh_gpu_heap_close(void);

/* The next chunk will be the program's own memory at `buffer`, rather than new. NULL cancels. */
void fsh_gpu_heap_alias_next(void *buffer);
