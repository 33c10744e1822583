/* The chunks of this PE's memory that its NIC has registered. */
#pragma once

#include "memory/segment.h"
#include "transport/ucx/ucx.h"

/* The answer to a key request. UCX's packed key follows it. */
struct fsh_key_header {
    uint64_t offset, bytes, address; /* of the chunk */
    uint64_t needs_read_back;        /* before its GPU is sure to see what a NIC wrote there */
};

/* A chunk is remembered until a NIC can take it: host memory once UCX is open, and the GPU heap
 * once it has passed the probe. */
bool fsh_region_add(enum fsh_kind kind, size_t offset, size_t bytes, const char **reason);
void fsh_region_remove(enum fsh_kind kind, size_t offset);
bool fsh_regions_offer_host_memory(const char **reason);
bool fsh_regions_offer_gpu_heap(bool needs_read_back, const char **reason);
void fsh_regions_close(void);

/* The key of the chunk that holds `offset`; NULL and no bytes if the NIC has no such chunk. */
const void *fsh_region_key(enum fsh_kind kind, size_t offset, size_t *bytes);

/* The same chunk's registration, or NULL; and how much of it lies from `offset` on. */
struct fsh_ucx_region *fsh_region_at(enum fsh_kind kind, size_t offset, size_t *left);
