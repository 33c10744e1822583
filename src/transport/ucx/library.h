/* UCX 1.13 or later, loaded at run time, once for the process. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <ucp/api/ucp.h>
#include <ucs/debug/log_def.h>
#include <uct/api/uct.h>

#include "base/status.h"

#define FSH_UCX_FUNCTIONS(F)                                                                       \
    F(ucp_get_version)                                                                             \
    F(ucp_get_version_string)                                                                      \
    F(ucp_config_read)                                                                             \
    F(ucp_config_modify)                                                                           \
    F(ucp_config_release)                                                                          \
    F(ucp_init_version)                                                                            \
    F(ucp_cleanup)                                                                                 \
    F(ucp_context_query)                                                                           \
    F(ucp_context_print_info)                                                                      \
    F(ucp_worker_create)                                                                           \
    F(ucp_worker_destroy)                                                                          \
    F(ucp_worker_get_address)                                                                      \
    F(ucp_worker_release_address)                                                                  \
    F(ucp_worker_set_am_recv_handler)                                                              \
    F(ucp_worker_progress)                                                                         \
    F(ucp_worker_fence)                                                                            \
    F(ucp_worker_get_efd)                                                                          \
    F(ucp_worker_arm)                                                                              \
    F(ucp_ep_create)                                                                               \
    F(ucp_ep_close_nbx)                                                                            \
    F(ucp_ep_query)                                                                                \
    F(ucp_ep_print_info)                                                                           \
    F(ucp_ep_flush_nbx)                                                                            \
    F(ucp_ep_rkey_unpack)                                                                          \
    F(ucp_am_send_nbx)                                                                             \
    F(ucp_put_nbx)                                                                                 \
    F(ucp_get_nbx)                                                                                 \
    F(ucp_mem_map)                                                                                 \
    F(ucp_mem_unmap)                                                                               \
    F(ucp_rkey_pack)                                                                               \
    F(ucp_rkey_buffer_release)                                                                     \
    F(ucp_rkey_destroy)                                                                            \
    F(ucp_request_check_status)                                                                    \
    F(ucp_request_free)                                                                            \
    F(uct_query_components)                                                                        \
    F(uct_release_component_list)                                                                  \
    F(uct_component_query)                                                                         \
    F(uct_md_config_read)                                                                          \
    F(uct_config_release)                                                                          \
    F(uct_md_open)                                                                                 \
    F(uct_md_close)                                                                                \
    F(uct_md_query_tl_resources)                                                                   \
    F(uct_release_tl_resource_list)                                                                \
    F(uct_worker_create)                                                                           \
    F(uct_worker_destroy)                                                                          \
    F(uct_md_iface_config_read)                                                                    \
    F(uct_iface_open)                                                                              \
    F(uct_iface_query)                                                                             \
    F(uct_iface_close)                                                                             \
    F(ucs_async_context_create)                                                                    \
    F(ucs_async_context_destroy)                                                                   \
    F(ucs_log_push_handler)                                                                        \
    F(ucs_status_string)

struct fsh_ucx_library {
#define FSH_UCX_POINTER(name) __typeof__(name) *(name);
    FSH_UCX_FUNCTIONS(FSH_UCX_POINTER)
#undef FSH_UCX_POINTER
    void *handle; /* never closed: UCX leaves hooks in the C library */
    bool was_loaded_by_others, is_usable;
    unsigned minor_version;

    /* For log.c, whose handler serves the whole process. */
    bool has_log_filter;
    atomic_int open_backends;
    atomic_bool is_halted;
    _Atomic uint64_t grace_end_ns;
};

extern struct fsh_ucx_library fsh_ucx;

fsh_status fsh_ucx_load(void);

/* Keeps UCX from loading its GPU modules, unless something else in the process may want them. */
void fsh_ucx_disable_gpu_modules(void);

/* Records "`what`: UCX's text for `status`". */
#define fsh_ucx_error(what, status)                                                                \
    fsh_error(FSH_ERR_NETWORK, "%s: %s", what, fsh_ucx.ucs_status_string(status))
