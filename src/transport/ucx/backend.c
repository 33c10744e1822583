/* Messages and RDMA between nodes, through UCX. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/thread.h"
#include "transport/ucx/ucx.h"

static const char *version(void) {
    return fsh_ucx_load() == FSH_OK ? fsh_ucx.ucp_get_version_string() : NULL;
}

static struct fsh_ucx_backend *new_backend(const struct fsh_backend_user *user) {
    struct fsh_ucx_backend *ucx = calloc(1, sizeof *ucx);
    if (ucx)
        ucx->base =
            (struct fsh_backend){.ops = &fsh_inter_node_backend, .user = *user, .event_fd = -1};
    return ucx;
}

static fsh_status create(const struct fsh_backend_user *user, struct fsh_backend **backend) {
    FSH_TRY(fsh_ucx_load());
    fsh_ucx_filter_log();
    struct fsh_ucx_backend *ucx = new_backend(user);
    if (!ucx) return fsh_out_of_memory(sizeof *ucx);
    fsh_ucx_choose_devices(ucx);
    *backend = &ucx->base;
    return FSH_OK;
}

static struct fsh_backend *create_twin(const struct fsh_backend *first) {
    struct fsh_ucx_backend *twin = new_backend(&first->user);
    if (!twin) return NULL;
    memcpy(twin->devices, ((const struct fsh_ucx_backend *)first)->second_port, FSH_PORT_CHARS);
    if (*twin->devices) fsh_debug(NULL, "the second port: %s", twin->devices);
    return &twin->base;
}

static fsh_status open_devices(struct fsh_backend *backend, bool all_pes_are_tcp_only) {
    sigset_t mask = fsh_block_signals(); /* for UCX's own thread */
    fsh_status status = fsh_ucx_open_context(fsh_ucx_of(backend), all_pes_are_tcp_only);
    if (status == FSH_OK) status = fsh_ucx_open_worker(fsh_ucx_of(backend));
    fsh_restore_signals(&mask);
    fsh_ucx_of(backend)->is_open = status == FSH_OK;
    fsh_ucx.open_backends += status == FSH_OK;
    return status;
}

static void destroy(struct fsh_backend *backend) {
    struct fsh_ucx_backend *ucx = fsh_ucx_of(backend);
    FSH_UCX_MAY_CALL_CUDA(ucx);
    fsh_ucx.open_backends -= ucx->is_open;
    ucx->is_closing = true;
    for (struct fsh_connection *at = ucx->connections; at; at = at->next) fsh_ucx_abort(at);
    fsh_ucx_close_workers(ucx); /* may still complete operations, which name their connections */
    for (struct fsh_connection *at = ucx->connections, *next; at; at = next) {
        next = at->next;
        free(at);
    }
    if (ucx->context) fsh_ucx.ucp_cleanup(ucx->context);
    free(ucx);
}

const struct fsh_backend_ops fsh_inter_node_backend = {
    .name = "UCX",
    .devices_setting = "UCX_NET_DEVICES",
    .version = version,
    .create = create,
    .create_twin = create_twin,
    .open = open_devices,
    .destroy = destroy,
    .connect = fsh_ucx_connect,
    .send = fsh_ucx_send,
    .progress = fsh_ucx_progress,
    .arm = fsh_ucx_arm,
    .job_is_ending = fsh_ucx_job_is_ending,
    .register_memory = fsh_ucx_register,
    .deregister_memory = fsh_ucx_deregister,
    .packed_rkey = fsh_ucx_packed_rkey,
    .unpack_rkey = fsh_ucx_unpack_rkey,
    .destroy_rkey = fsh_ucx_destroy_rkey,
    .put = fsh_ucx_put,
    .get = fsh_ucx_get,
    .flush = fsh_ucx_flush,
    .fence = fsh_ucx_fence,
    .abort = fsh_ucx_abort,
    .check_gpudirect = fsh_ucx_check_gpudirect,
    .connect_loopback = fsh_ucx_connect_loopback,
    .use_cuda_context = fsh_ucx_use_cuda_context,
    .attach_thread = fsh_ucx_attach_thread,
};
