/* The UCX back end's object, and what the files of this folder share. backend.h describes the calls
 * that have no comment here. */
#pragma once

#include "platform/cuda/context.h"
#include "platform/rdma_ports.h"
#include "transport/backend.h"
#include "transport/ucx/library.h"

struct fsh_ucx_backend {
    struct fsh_backend base;
    char devices[512]; /* the RDMA port to use, then the user's IP interfaces; empty with no port */
    char second_port[FSH_PORT_CHARS];
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_worker_h loopback_worker; /* the far end of the loopback connection, or NULL */
    struct fsh_connection *connections;
    bool has_weak_fence; /* ucp_worker_fence orders each lane, and never waits */
    bool needs_cuda_context, is_open, is_closing;
};

struct fsh_connection {
    struct fsh_ucx_backend *ucx;
    ucp_ep_h ep; /* NULL once closed */
    int pe;
    struct fsh_connection *next;
};

static inline struct fsh_ucx_backend *fsh_ucx_of(struct fsh_backend *backend) {
    return (struct fsh_ucx_backend *)backend;
}

enum { FSH_UCX_ACTIVE_MESSAGE_ID = 0 };

/* ---- The CUDA context ---- */

struct fsh_ucx_cuda_scope {
    bool is_entered;
    struct fsh_cuda_scope saved;
};

static inline struct fsh_ucx_cuda_scope fsh_ucx_enter_cuda(const struct fsh_ucx_backend *ucx) {
    if (!ucx->needs_cuda_context) return (struct fsh_ucx_cuda_scope){0};
    return (struct fsh_ucx_cuda_scope){true, fsh_cuda_enter()};
}

static inline void fsh_ucx_leave_cuda(const struct fsh_ucx_cuda_scope *scope) {
    if (scope->is_entered) fsh_cuda_leave(scope->saved);
}

/* UCX's CUDA modules use whichever context is current. From here to the end of the block, that is
 * the library's. */
#define FSH_UCX_MAY_CALL_CUDA(ucx)                                                                 \
    __attribute__((cleanup(fsh_ucx_leave_cuda), unused)) struct fsh_ucx_cuda_scope cuda_scope =    \
        fsh_ucx_enter_cuda(ucx)

/* ---- log.c ---- */

void fsh_ucx_filter_log(void);

/* After an error: waits a moment for news that the job is ending, and says whether it came. If so,
 * sets fsh_ucx.is_halted: UCX can fail an assertion when it is called again after an error. */
bool fsh_ucx_job_is_ending(void);

/* ---- context.c ---- */

/* Chooses the NIC. */
void fsh_ucx_choose_devices(struct fsh_ucx_backend *ucx);
fsh_status fsh_ucx_open_context(struct fsh_ucx_backend *ucx, bool all_pes_are_tcp_only);

fsh_status fsh_ucx_check_gpudirect(struct fsh_backend *backend);
void fsh_ucx_use_cuda_context(struct fsh_backend *backend);
void fsh_ucx_attach_thread(struct fsh_backend *backend);

/* ---- worker.c ---- */

fsh_status fsh_ucx_open_worker(struct fsh_ucx_backend *ucx);
fsh_status fsh_ucx_open_loopback_worker(struct fsh_ucx_backend *ucx);
void fsh_ucx_close_workers(struct fsh_ucx_backend *ucx);

/* Around each call that starts an operation. If `begin` returns false, the operation has failed. */
bool fsh_ucx_begin(struct fsh_backend_op *op, struct fsh_connection *connection,
                   ucp_request_param_t *param);
void fsh_ucx_started(struct fsh_backend_op *op, ucs_status_ptr_t request);

void fsh_ucx_report_link_error(const struct fsh_connection *connection, ucs_status_t status);

bool fsh_ucx_send(struct fsh_backend *backend, struct fsh_connection *to, const void *message,
                  size_t bytes, struct fsh_backend_op *op);
bool fsh_ucx_progress(struct fsh_backend *backend);
bool fsh_ucx_arm(struct fsh_backend *backend);

/* ---- connection.c ---- */

fsh_status fsh_ucx_connect(struct fsh_backend *backend, int pe, const void *address,
                           struct fsh_connection **connection, struct fsh_link *link);
fsh_status fsh_ucx_connect_loopback(struct fsh_backend *backend,
                                    struct fsh_connection **connection);
void fsh_ucx_abort(struct fsh_connection *connection);

/* ---- rdma.c ---- */

fsh_status fsh_ucx_register(struct fsh_backend *backend, void *base, size_t bytes, bool on_gpu,
                            struct fsh_memh **memh);
void fsh_ucx_deregister(struct fsh_backend *backend, struct fsh_memh *memh);
const void *fsh_ucx_packed_rkey(const struct fsh_memh *memh, size_t *bytes);
struct fsh_rkey *fsh_ucx_unpack_rkey(struct fsh_connection *from, const void *packed);
void fsh_ucx_destroy_rkey(struct fsh_backend *backend, struct fsh_rkey *rkey);
void fsh_ucx_put(const struct fsh_transfer *transfer, struct fsh_backend_op *op);
void fsh_ucx_get(const struct fsh_transfer *transfer, struct fsh_backend_op *op);
void fsh_ucx_flush(struct fsh_connection *to, struct fsh_backend_op *op);
bool fsh_ucx_fence(const struct fsh_transfer *scratch);
