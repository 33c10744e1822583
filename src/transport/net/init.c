/* Starting and stopping the engine, and what it is told as memory and the proxy come and go. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "bootstrap/bootstrap.h"
#include "transport/net.h"
#include "transport/net/handlers.h"
#include "transport/net/host_staging.h"
#include "transport/net/keys.h"
#include "transport/net/poll.h"
#include "transport/net/progress_thread.h"
#include "transport/net/rdma.h"
#include "transport/net/receive.h"
#include "transport/net/registration.h"
#include "transport/net/replies.h"
#include "transport/net/send.h"
#include "transport/net/send_thread.h"
#include "transport/net/wait.h"
#include "transport/rails/rails.h"

/* ---- Starting ---- */

static void on_link_error(void *net, int pe, const char *error) {
    fsh_endpoint_set_broken(fsh_endpoint(net, pe), error);
}

static void on_failure(void *net, fsh_status status) { fsh_net_fail(net, status); }

static fsh_status explain(fsh_status status) {
    if (status == FSH_OK) return FSH_OK;
    return fsh_error(status, "a job on %d nodes needs the network, but %s", fsh_world.job.n_nodes,
                     fsh_error_message());
}

static fsh_status create_engine(void) {
    struct fsh_net *net = fsh_world.net = fsh_net_create();
    if (!net) return fsh_out_of_memory(sizeof *net);
    struct fsh_backend_user user = {net, FSH_MESSAGE_BYTES, fsh_on_intra_node_message,
                                    on_link_error, on_failure};
    FSH_TRY(fsh_intra_node_backend.create(&user, &net->intra_node));
    FSH_TRY(fsh_intra_node_backend.open(net->intra_node, false));
    if (fsh_world.job.n_nodes == 1) return FSH_OK;
    user.on_message = fsh_on_inter_node_message;
    return explain(fsh_inter_node_backend.create(&user, &net->inter_node));
}

static fsh_status open_inter_node(struct fsh_net *net, struct fsh_net_address **address) {
    struct fsh_backend *backend = net->inter_node;
    if (getrandom(&net->token, sizeof net->token, 0) != sizeof net->token)
        return fsh_error(FSH_ERR_SYSTEM, "the system gives no random bytes");
    FSH_TRY(backend->ops->open(backend, net->all_pes_are_tcp_only));
    if (backend->has_rdma) FSH_TRY(fsh_regions_enable_host_memory(net));
    *address = malloc(sizeof **address + backend->address_bytes);
    if (!*address) return fsh_out_of_memory(sizeof **address + backend->address_bytes);
    (*address)->token = net->token;
    memcpy((*address)->backend, backend->address, backend->address_bytes);
    return FSH_OK;
}

static fsh_status use_second_ports(struct fsh_net *net) {
    bool all_have_one;
    FSH_TRY(fsh_bootstrap_all_true(net->inter_node->has_second_port, &all_have_one));
    return all_have_one ? fsh_bootstrap_agree_on(fsh_rails_create(&net->inter_node)) : FSH_OK;
}

static fsh_status join_other_nodes(struct fsh_net *net) {
    FSH_TRY(fsh_bootstrap_all_true(net->inter_node->is_tcp_only, &net->all_pes_are_tcp_only));
    if (!net->all_pes_are_tcp_only) FSH_TRY(use_second_ports(net));
    struct fsh_net_address *address = NULL;
    fsh_status status = fsh_bootstrap_agree_on(explain(open_inter_node(net, &address)));
    if (status == FSH_OK)
        status = fsh_bootstrap_publish(address, sizeof *address + net->inter_node->address_bytes);
    free(address);
    return status;
}

static fsh_status start_engine(void) {
    FSH_TRY(fsh_bootstrap_agree_on(create_engine()));
    struct fsh_net *net = fsh_world.net;
    if (net->inter_node) FSH_TRY(join_other_nodes(net));
    net->is_in_use = net->inter_node != NULL;
    FSH_TRY(fsh_bootstrap_agree_on(fsh_progress_thread_start(net)));
    fsh_set_progress(fsh_poll_while_waiting);
    return FSH_OK;
}

static void destroy_engine(void) {
    struct fsh_net *net = fsh_world.net;
    if (!net) return;
    fsh_set_progress(NULL);
    fsh_progress_thread_stop(net);
    fsh_send_thread_stop(net);
    fsh_world.net = NULL;
    net->is_closing = true;
    fsh_keys_close(net);
    fsh_regions_close(net);
    if (net->inter_node) net->inter_node->ops->destroy(net->inter_node);
    if (net->intra_node) net->intra_node->ops->destroy(net->intra_node);
    fsh_receive_close(net);
    fsh_send_close(net);
    fsh_replies_close(net);
    fsh_counters_close(net);
    fsh_staging_close(net);
    fsh_net_destroy(net);
}

fsh_status fsh_net_start(void) {
    if (fsh_world.job.n_pes == 1) return FSH_OK;
    fsh_status status = start_engine();
    if (status != FSH_OK) destroy_engine();
    return status;
}

bool fsh_net_is_tcp_only(void) {
    const struct fsh_net *net = fsh_world.net;
    return net && net->inter_node && net->inter_node->is_tcp_only;
}

/* ---- Stopping ---- */

static fsh_status send_last_messages(struct fsh_net *net) {
    FSH_WAITER(waiter);
    fsh_status status = FSH_OK;
    fsh_net_lock(net);
    while (status == FSH_OK && (fsh_has_unsent_messages(net) || fsh_rdma_is_busy(net)))
        status = fsh_net_pause(net, &waiter, -1, "the last messages to leave");
    net->is_closing = true;
    fsh_net_unlock(net);
    return status;
}

/* This PE has left the last barrier, so it is owed nothing; but others may still be waiting for its
 * part in that barrier. Delivering that may need this end's progress, hence one barrier more. */
fsh_status fsh_net_stop(void) {
    struct fsh_net *net = fsh_world.net;
    if (!net) return FSH_OK;
    FSH_TRY(send_last_messages(net));
    if (net->inter_node) FSH_TRY(fsh_bootstrap_barrier());
    destroy_engine();
    return FSH_OK;
}

/* Closing a connection cancels its transfers, which must come before their keys and memory go. */
void fsh_net_abandon(void) {
    struct fsh_net *net = fsh_world.net;
    if (!net) return;
    fsh_progress_thread_stop(net);
    net->is_closing = true;
    FSH_FOR_EACH_ENDPOINT(ep, net) {
        if (ep->connection && !ep->is_local_peer) ep->backend->ops->abort(ep->connection);
    }
    if (net->rdma.loopback) net->inter_node->ops->abort(net->rdma.loopback->connection);
    destroy_engine();
}

/* ---- Memory and the proxy ---- */

fsh_status fsh_net_register(enum fsh_kind kind, size_t offset, size_t bytes) {
    struct fsh_net *net = fsh_world.net;
    if (!net || !net->inter_node) return FSH_OK;
#ifdef MADV_POPULATE_WRITE
    /* Faulting in a large chunk can take so long that, with the lock held, peers would give this PE
     * up. What this leaves undone, the registration does. */
    if (kind == FSH_HOST_HEAP && net->inter_node->has_rdma)
        madvise(fsh_segments[kind].base + offset, bytes, MADV_POPULATE_WRITE);
#endif
    fsh_net_lock(net);
    if (kind == FSH_GPU_HEAP) net->inter_node->ops->use_cuda_context(net->inter_node);
    fsh_status status = fsh_region_add(net, kind, offset, bytes);
    fsh_net_unlock(net);
    return status;
}

void fsh_net_unregister(enum fsh_kind kind, size_t offset) {
    struct fsh_net *net = fsh_world.net;
    if (!net) return;
    fsh_net_lock(net);
    fsh_region_remove(net, kind, offset);
    fsh_net_unlock(net);
}

/* UCX keeps a registration, which holds the memory, until the next one after the unmapping. */
void fsh_net_release_unmapped(void) {
    struct fsh_net *net = fsh_world.net;
    if (!net || !net->inter_node || !net->inter_node->has_rdma) return;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return;
    struct fsh_backend *backend = net->inter_node;
    struct fsh_memh *memh = NULL;
    fsh_net_lock(net);
    if (backend->ops->register_memory(backend, page, 1, false, &memh) == FSH_OK)
        backend->ops->deregister_memory(backend, memh);
    fsh_net_unlock(net);
    munmap(page, 1);
}

void fsh_net_forget_keys(enum fsh_kind kind, size_t offset) {
    struct fsh_net *net = fsh_world.net;
    if (!net) return;
    fsh_net_lock(net);
    fsh_keys_forget(net, kind, offset);
    fsh_net_unlock(net);
}

static void set_proxy(struct fsh_net *net, struct fsh_proxy *proxy) {
    fsh_net_lock(net);
    if (proxy)
        fsh_send_thread_start(net);
    else
        fsh_end_all_loans(net);
    fsh_handlers_set_proxy(net, proxy);
    fsh_net_unlock(net);
}

void fsh_net_attach_proxy(void) {
    if (!fsh_world.net) return;
    fsh_staging_open(fsh_world.net);
    set_proxy(fsh_world.net, fsh_world.proxy);
}

void fsh_net_detach_proxy(void) {
    if (!fsh_world.net) return;
    set_proxy(fsh_world.net, NULL);
    fsh_staging_close(fsh_world.net);
}
