#include "transport/net/post.h"

#include "memory/gpu_domain.h"
#include "transport/net/copy.h"
#include "transport/net/loopback.h"
#include "transport/net/rdma.h"
#include "transport/net/replies.h"
#include "transport/net/send.h"

enum {
    /* After a fence, copying this much through messages is quicker than a round trip. */
    COPIED_BYTES_PER_FENCE = 32 << 10
};

static void apply_fence(struct fsh_endpoint *ep, uint64_t fence_number) {
    ep->messages.fence_number = fence_number;
    ep->messages.needs_fence = true;
    ep->messages.bytes_since_fence = 0;
    ep->messages.fenced = ep->messages.posted;
    ep->rdma.fenced = ep->rdma.posted;
}

/* ---- Confirming each channel ---- */

static fsh_status on_sync_reply(const struct fsh_awaited_reply *reply, const void *data,
                                size_t bytes) {
    (void)data;
    if (bytes) return fsh_malformed("a reply of the wrong length");
    reply->ep->messages.confirmed = reply->argument;
    return FSH_OK;
}

static void sync_messages(struct fsh_endpoint *ep, struct fsh_counter *counter) {
    ep->messages.syncing = ep->messages.posted;
    uint64_t id = fsh_reply_expect((struct fsh_awaited_reply){
        .ep = ep, .handler = on_sync_reply, .argument = ep->messages.posted, .counter = counter});
    fsh_append_request(ep, &(struct fsh_record){.type = FSH_RECORD_SYNC}, &id, 0);
    fsh_flush_batch(ep);
}

static void ensure_flush(struct fsh_endpoint *ep, uint64_t transfers) {
    if (ep->rdma.flushing < transfers) fsh_rdma_flush(ep, NULL);
}

static bool is_unconfirmed(const struct fsh_endpoint *ep) {
    return ep->messages.confirmed < ep->messages.posted || ep->rdma.flushed < ep->rdma.posted;
}

/* An endpoint stays listed until it has confirmed, since another thread's quiet must wait for it
 * too. */
static bool confirm(struct fsh_endpoint *ep, void *counter) {
    if (ep->messages.confirmed < ep->messages.posted) sync_messages(ep, counter);
    if (ep->rdma.flushed < ep->rdma.posted) fsh_rdma_flush(ep, counter);
    return is_unconfirmed(ep);
}

static bool confirm_if_mapped(struct fsh_endpoint *ep, void *counter) {
    bool is_mapped = ep->is_local_peer || (fsh_gpu_has_started() && fsh_gpu_maps_heap_of(ep->pe));
    return is_mapped ? confirm(ep, counter) : is_unconfirmed(ep);
}

void fsh_post_quiet(struct fsh_net *net, struct fsh_counter *counter) {
    fsh_endpoints_filter(net, FSH_ENDPOINTS_UNCONFIRMED, confirm, counter);
}

void fsh_post_quiet_for_mapped_pes(struct fsh_net *net, struct fsh_counter *counter) {
    fsh_endpoints_filter(net, FSH_ENDPOINTS_UNCONFIRMED, confirm_if_mapped, counter);
}

int fsh_unconfirmed_pe(const struct fsh_net *net) {
    const struct fsh_endpoint *ep = net->lists[FSH_ENDPOINTS_UNCONFIRMED];
    while (ep && !is_unconfirmed(ep)) ep = ep->next[FSH_ENDPOINTS_UNCONFIRMED];
    return ep ? ep->pe : -1;
}

/* ---- By message ---- */

static fsh_status on_data_reply(const struct fsh_awaited_reply *reply, const void *data,
                                size_t bytes) {
    if (bytes != reply->argument) return fsh_malformed("a reply of the wrong length");
    if (!reply->counter || !reply->counter->is_cancelled) fsh_copy_in(reply->local, data, bytes);
    return FSH_OK;
}

static struct fsh_record record_for(const struct fsh_post *post) {
    static const uint8_t types[] = {[FSH_REQUEST_PUT] = FSH_RECORD_PUT,
                                    [FSH_REQUEST_GET] = FSH_RECORD_GET,
                                    [FSH_REQUEST_ATOMIC] = FSH_RECORD_ATOMIC,
                                    [FSH_REQUEST_FETCH] = FSH_RECORD_FETCH};
    const struct fsh_request *request = &post->request;
    struct fsh_record record = {
        .offset = request->offset, .type = types[request->type], .kind = post->kind};
    if (request->type == FSH_REQUEST_ATOMIC || request->type == FSH_REQUEST_FETCH) {
        record.bytes = request->atomic.width;
        record.op = request->atomic.op;
    } else {
        record.bytes =
            request->bytes < FARSHMEM_PIECE_BYTES ? request->bytes : FARSHMEM_PIECE_BYTES;
    }
    return record;
}

/* Keeps later messages from taking effect before the first `count` transfers; the caller need not
 * wait. Where the link allows, they leave at once and the peer waits for the transfers. Otherwise
 * this returns `count`, and they wait here. Either way the peer does any read-back. */
static uint64_t follow_transfers(struct fsh_endpoint *ep, uint64_t count) {
    uint64_t settled = ep->rdma.followed > ep->rdma.flushed ? ep->rdma.followed : ep->rdma.flushed;
    if (count <= settled) return 0;
    ep->rdma.followed = count;
    struct fsh_record await = {.offset = count, .type = FSH_RECORD_AWAIT};
    if (ep->rdma.last_unordered_put > settled) await.op = FSH_AWAIT_READ_BACK;
    if (ep->rdma.landed < count && (ep->rdma.announced >= count || fsh_rdma_announce(ep))) {
        await.op |= FSH_AWAIT_ARRIVAL;
        count = 0;
    }
    ensure_flush(ep, count);
    if (await.op) fsh_append_request(ep, &await, NULL, count);
    return count;
}

static size_t post_message(struct fsh_endpoint *ep, const struct fsh_post *post) {
    const struct fsh_request *request = &post->request;
    struct fsh_record record = record_for(post);
    if (!fsh_has_credit(ep, &record)) return 0;
    record.is_fenced = request->is_signal || ep->messages.needs_fence;
    ep->messages.needs_fence = false;

    uint64_t words[3] = {request->atomic.operand, request->atomic.compare};
    if (request->type == FSH_REQUEST_GET || request->type == FSH_REQUEST_FETCH)
        words[request->type == FSH_REQUEST_GET ? 0 : 2] =
            fsh_reply_expect((struct fsh_awaited_reply){ep, on_data_reply, request->local,
                                                        record.bytes, request->counter});

    uint64_t after_transfers =
        follow_transfers(ep, request->is_signal ? ep->rdma.posted : ep->rdma.fenced);
    if (post->local_is_gpu_heap)
        fsh_loopback_append_put(ep, &record, request, after_transfers);
    else if (post->lends_source)
        fsh_append_lent_put(ep, &record, request->local, after_transfers, request->counter);
    else
        fsh_append_request(ep, &record, request->type == FSH_REQUEST_PUT ? request->local : words,
                           after_transfers);
    if (!post->is_awaited) ep->messages.posted++;
    return record.bytes;
}

/* ---- By RDMA ---- */

static bool messages_precede(const struct fsh_endpoint *ep) {
    return ep->messages.confirmed < ep->messages.fenced;
}

/* Behind a fence, a message follows either channel with no wait here. */
static bool is_quicker_copied(const struct fsh_endpoint *ep, const struct fsh_request *request) {
    return request->type == FSH_REQUEST_PUT &&
           (request->bytes <= FSH_SMALL_BYTES ||
            ep->messages.bytes_since_fence + request->bytes <= COPIED_BYTES_PER_FENCE);
}

/* For a transfer that a fence holds up. */
static size_t copy_or_wait(struct fsh_endpoint *ep, const struct fsh_post *post) {
    if (is_quicker_copied(ep, &post->request)) return post_message(ep, post);
    if (ep->messages.confirmed < post->after.messages &&
        ep->messages.syncing < post->after.messages)
        sync_messages(ep, NULL);
    ensure_flush(ep, post->after.transfers);
    return 0;
}

/* Whether the NIC will keep the transfer that starts next behind those that it must follow. */
static bool fence_transfer(struct fsh_endpoint *ep, struct fsh_post *post) {
    if (post->request.type != FSH_REQUEST_PUT || post->after.has_tried_fence ||
        !fsh_rdma_fence_suffices(ep, post->kind))
        return false;
    /* A fence holds one transfer. Many are better served by a flush, for which none need wait. */
    if (ep->messages.bytes_since_fence > COPIED_BYTES_PER_FENCE)
        ensure_flush(ep, post->after.transfers);
    post->after.has_tried_fence = !fsh_rdma_fence(ep);
    return !post->after.has_tried_fence;
}

static size_t post_short_gpu_put(struct fsh_endpoint *ep, const struct fsh_post *post,
                                 size_t bytes) {
    struct fsh_post piece = *post;
    piece.request.bytes = bytes;
    return post_message(ep, &piece);
}

static size_t post_transfer(struct fsh_endpoint *ep, struct fsh_post *post) {
    struct fsh_dependencies *after = &post->after;
    if (!after->are_counted)
        *after = (struct fsh_dependencies){
            .are_counted = true, .messages = ep->messages.fenced, .transfers = ep->rdma.fenced};
    if (ep->messages.confirmed < after->messages) return copy_or_wait(ep, post);

    struct fsh_transfer piece;
    if (!fsh_rdma_first_piece(ep, post, &piece)) return 0;
    bool is_short = post->local_is_gpu_heap && piece.bytes < FSH_MIN_GPU_TRANSFER_BYTES;
    if (is_short && post->request.type == FSH_REQUEST_PUT)
        return post_short_gpu_put(ep, post, piece.bytes);
    if (ep->rdma.flushed < after->transfers && !fence_transfer(ep, post))
        return copy_or_wait(ep, post);
    bool is_taken = is_short ? fsh_loopback_get(ep, post, piece) : fsh_rdma_start(ep, post, &piece);
    return is_taken ? piece.bytes : 0;
}

/* A flag that follows writes stays with them: the next write could not follow a message so soon. */
static bool is_flag_behind_writes(const struct fsh_endpoint *ep, const struct fsh_post *post) {
    return post->request.type == FSH_REQUEST_PUT && ep->messages.bytes_since_fence == 0 &&
           ep->rdma.flushed < ep->rdma.fenced && fsh_rdma_fence_suffices(ep, post->kind);
}

static bool goes_by_rdma(const struct fsh_endpoint *ep, const struct fsh_post *post) {
    if (post->local_is_gpu_heap) return true;
    if (!ep->link.is_rdma) return false;
    if (post->prefers_message && !is_flag_behind_writes(ep, post)) return false;
    if (post->request.type != FSH_REQUEST_PUT && post->request.type != FSH_REQUEST_GET)
        return false;
    /* Behind a fence, a message follows messages for free; a transfer waits for a round trip. */
    if (post->request.bytes <= FSH_SMALL_BYTES && messages_precede(ep)) return false;
    return fsh_rdma_reaches(ep, post->kind);
}

size_t fsh_post(struct fsh_endpoint *ep, struct fsh_post *post) {
    /* A deferred operation may set the number back, so that later fences still follow it. */
    uint64_t fence_number = ep->net->fence_number - post->later_fences;
    if (ep->messages.fence_number != fence_number) apply_fence(ep, fence_number);
    size_t bytes = goes_by_rdma(ep, post) ? post_transfer(ep, post) : post_message(ep, post);
    ep->messages.bytes_since_fence += bytes;
    if (!ep->is_listed[FSH_ENDPOINTS_UNCONFIRMED] && is_unconfirmed(ep))
        fsh_endpoint_enlist(ep, FSH_ENDPOINTS_UNCONFIRMED);
    return bytes;
}
