/* Host calls whose local side is GPU memory that the NIC cannot reach. The bytes pass through two
 * pinned buffers: the GPU copies one while the network moves the other. All block, and all are for
 * application threads, without the network's lock. */
#pragma once

#include "memory/segment.h"
#include "transport/operation.h"

/* Pins the buffers; until then they are pageable. This calls CUDA. */
void fsh_staging_open(void);
void fsh_staging_close(void);

void fsh_staged_put(const struct fsh_remote *to, const void *local, size_t bytes);
void fsh_staged_put_signal(const struct fsh_remote *to, const void *local, size_t bytes,
                           const struct fsh_remote *signal, struct fsh_atomic update);
void fsh_staged_get(void *local, const struct fsh_remote *from, size_t bytes);
void fsh_staged_put_strided(const struct fsh_remote *to, const void *local,
                            struct fsh_strides strides);
void fsh_staged_get_strided(void *local, const struct fsh_remote *from, struct fsh_strides strides);
