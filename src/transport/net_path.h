/* How the network reaches a PE, and whether a NIC may touch the GPU heap. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "memory/segment.h"

struct fsh_net_path {
    bool is_rdma;
    char transport[32]; /* "rc_mlx5", "tcp"; "shared memory" for a node mate */
    char device[32];    /* "mlx5_0:1", "lo"; empty for a node mate */
    const char *why;    /* a static sentence: why not RDMA. NULL when it is */
};

/* The path to memory of `kind` that is not mapped here. Local, but makes the endpoint to `pe`: do
 * not ask about every PE at start. Application threads. */
struct fsh_net_path fsh_net_path_to(const char *call, int pe, enum fsh_kind kind);

/* Local; call it once the GPU heap's first chunk is mapped and has had fsh_net_register.
 * Returns NULL if the NIC reads and writes that heap with no copy, else a static sentence that says
 * why not. `writes_need_flush`: the device does not order a NIC's writes for its own kernels. */
const char *fsh_net_probe_gpudirect(bool writes_need_flush);

/* A copy is kept of which routes have FARSHMEM_ROUTE_RDMA. Set that flag only between PEs of
 * different nodes that both passed the probe. Without this call every GPU heap is staged. */
void fsh_net_set_gpu_routes(const uint16_t *routes);

/* "1.13.1", or NULL when UCX cannot be loaded. Loads it: for farshmem-info. */
const char *fsh_net_ucx_version(void);
