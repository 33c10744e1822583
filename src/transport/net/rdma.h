/* Puts and gets that the NIC performs, chunk by chunk, with keys that are asked for at first use.
 */
#pragma once

#include "transport/net/post.h"

/* Whether the NIC may reach that memory of a connected peer. */
bool fsh_rdma_serves(const struct fsh_peer *peer, enum fsh_kind kind);

/* Starts the whole transfer; or none of it, while a key is missing or the NIC has enough to do. */
bool fsh_rdma_start(struct fsh_peer *peer, const struct fsh_post *post);

/* Raises `pending` until every transfer so far has landed, and GPUs on both sides can see it. */
void fsh_rdma_flush(struct fsh_peer *peer, unsigned *pending);

bool fsh_rdma_is_busy(void);

/* Lets the NIC at this PE's GPU heap, and reads a word of it through the NIC: that raises `pending`
 * until the path has been seen to work. */
bool fsh_rdma_open_gpu_heap(bool needs_read_back, unsigned *pending, const char **reason);
bool fsh_rdma_gpu_heap_is_open(void);
void fsh_rdma_set_gpu_routes(const uint16_t *routes);

/* Drops the keys, which must go before their endpoints. */
void fsh_rdma_close(void);
