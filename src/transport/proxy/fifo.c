/* A slot is taken (posted to the network engine, or deferred), then completed (answered, if its
 * poster waits), then freed. Each of the three happens in the order of the slots' sequence numbers,
 * except that an answer does not wait for a stalled peer's. */
#include "transport/proxy/fifo.h"

#include <inttypes.h>

#include "base/waiting.h"
#include "transport/net/loopback.h"
#include "transport/net/post.h"
#include "transport/net/rdma.h"
#include "transport/net/send.h"
#include "transport/stats.h"

enum {
    /* Slots and staging units to take in one poll: one message, sent while it is still cached. */
    MAX_AT_ONCE = 2048,
    SIGNAL_GRACE_NS = 8000 /* how long a put waits for its signal, to travel in the same message */
};

static struct farshmem_slot *slot_at(const struct fsh_fifo *fifo, uint32_t sequence) {
    return &fifo->shared->slots[sequence % FARSHMEM_FIFO_SLOTS];
}

static struct fsh_slot_state *state_at(struct fsh_fifo *fifo, uint32_t sequence) {
    return &fifo->states[sequence % FARSHMEM_FIFO_SLOTS];
}

static unsigned type_of(uint32_t code) { return code & FARSHMEM_CODE_TYPE; }
static unsigned op_of(uint32_t code) { return code >> FARSHMEM_CODE_OP_SHIFT & 7; }
static size_t bytes_of(uint32_t code) { return code >> FARSHMEM_CODE_BYTES_SHIFT; }

static bool is_staged(uint32_t code) {
    return type_of(code) == FARSHMEM_SLOT_PUT || type_of(code) == FARSHMEM_SLOT_GET;
}

/* What the poster added to the position for this slot. */
static uint64_t extent_of(uint32_t code) {
    size_t bytes = is_staged(code) ? bytes_of(code) : 0;
    return (uint64_t)((bytes + FARSHMEM_UNIT_BYTES - 1) / FARSHMEM_UNIT_BYTES) << 32 | 1;
}

/* The acquire pairs with the poster's fence, where a slot has bytes outside its cells. */
static bool has_tag(const struct farshmem_cell *cell, uint32_t tag) {
    return __atomic_load_n(&cell->tag, __ATOMIC_ACQUIRE) == tag;
}

static bool is_posted(const struct farshmem_slot *slot, uint32_t sequence) {
    if (!has_tag(&slot->where, sequence + 1) || !has_tag(&slot->what, sequence + 1)) return false;
    return op_of(slot->what.small) != FARSHMEM_ATOMIC_COMPARE_SWAP ||
           has_tag(&slot->extra, FARSHMEM_TAG_COMPARAND);
}

/* ---- From a slot to a request ---- */

/* A module that the driver loaded knows only the heap's reservation, and not its size. */
static fsh_status check_range(const char *what, uint64_t offset, size_t bytes, size_t alignment) {
    const struct fsh_segment *heap = &fsh_segments[FSH_GPU_HEAP];
    size_t size = heap->size;
    if (offset < size && bytes <= size - offset && offset % alignment == 0) return FSH_OK;
    return fsh_error(FSH_ERR_ARGUMENT, "%s in a kernel: %zu bytes at 0x%" PRIx64 " are %s", what,
                     bytes, (uint64_t)(uintptr_t)heap->base + offset,
                     offset % alignment ? "not aligned" : "not in the GPU heap");
}

static fsh_status decode(const struct fsh_fifo *fifo, const struct farshmem_slot *slot,
                         struct fsh_slot_state *state, struct fsh_request *request) {
    unsigned type = type_of(state->code);
    *request = (struct fsh_request){
        .pe = (int)slot->where.small,
        .offset = slot->where.large,
        .local = &state->value,
        .bytes = bytes_of(state->code),
        .is_signal = state->code & FARSHMEM_CODE_SIGNAL,
        .counter = &state->counter,
    };

    if (type == FARSHMEM_SLOT_ATOMIC || type == FARSHMEM_SLOT_FETCH) {
        request->type = type == FARSHMEM_SLOT_FETCH ? FSH_REQUEST_FETCH : FSH_REQUEST_ATOMIC;
        request->atomic = (struct fsh_atomic){op_of(state->code), (unsigned)request->bytes,
                                              slot->what.large, slot->extra.large};
        return check_range("an atomic", request->offset, request->bytes, request->bytes);
    }

    bool is_get = type == FARSHMEM_SLOT_GET || type == FARSHMEM_SLOT_RDMA_GET;
    const char *what = is_get ? "a get" : "a put";
    request->type = is_get ? FSH_REQUEST_GET : FSH_REQUEST_PUT;
    FSH_TRY(check_range(what, request->offset, request->bytes, 1));
    if (type == FARSHMEM_SLOT_VALUE) {
        state->value = slot->what.large;
    } else if (is_staged(state->code)) {
        size_t unit = (fifo->taken >> 32) % FARSHMEM_STAGING_UNITS;
        request->local = fifo->shared->staging + unit * FARSHMEM_UNIT_BYTES;
    } else {
        FSH_TRY(check_range(what, slot->what.large, request->bytes, 1));
        request->local = fsh_segments[FSH_GPU_HEAP].base + slot->what.large;
    }
    return FSH_OK;
}

static void count_in_stats(const struct fsh_request *request) {
    struct fsh_remote remote = fsh_remote_at(FSH_GPU_HEAP, request->offset, request->pe);
    enum fsh_traffic traffic = request->type == FSH_REQUEST_PUT   ? FSH_PUTS
                               : request->type == FSH_REQUEST_GET ? FSH_GETS
                                                                  : FSH_ATOMICS;
    fsh_stats_count(&remote, false, traffic, request->bytes);
}

bool fsh_fifo_try_post(struct fsh_net *net, struct fsh_kernel_op *op) {
    struct fsh_request *request = &op->request;
    bool moves_data = request->type == FSH_REQUEST_PUT || request->type == FSH_REQUEST_GET;
    if (moves_data && request->bytes == 0) return true;
    struct fsh_endpoint *ep = fsh_connected_endpoint(net, request->pe);
    struct fsh_post post = {.request = *request,
                            .kind = FSH_GPU_HEAP,
                            .local_is_gpu_heap = moves_data && fsh_rdma_has_gpudirect(net) &&
                                                 fsh_kind_of(request->local) == FSH_GPU_HEAP,
                            .prefers_message = request->bytes <= FSH_SMALL_BYTES,
                            .lends_source = request->type == FSH_REQUEST_PUT,
                            .later_fences = net->fence_number - op->fence_number,
                            .after = op->after};
    if (ep->link_error) return false;
    if (post.local_is_gpu_heap && !fsh_rdma_reaches(ep, FSH_GPU_HEAP)) {
        fsh_net_fail(
            net, fsh_error(FSH_ERR_NETWORK,
                           "this PE and PE %d both have RDMA devices, but %s joins them by %s; set "
                           "%s to devices on one fabric",
                           ep->pe, ep->backend->ops->name, ep->link.transport,
                           ep->backend->ops->devices_setting));
        return false;
    }
    size_t taken;
    while ((taken = fsh_post(ep, &post)) > 0 && taken < post.request.bytes)
        fsh_request_advance(&post.request, taken);
    op->after = post.after;
    *request = post.request;
    if (!taken) return false;
    if (request->is_signal || request->type == FSH_REQUEST_FETCH) fsh_flush_batch(ep);
    return true;
}

/* Without RDMA only credit can be lacking. That is usual in a long transfer, which goes best if the
 * slot waits in the FIFO for a while. */
static bool should_defer(struct fsh_fifo *fifo, struct fsh_net *net, int pe) {
    if (net->failure != FSH_OK) return false;
    if (fsh_endpoint(net, pe)->link.is_rdma) return true;
    uint64_t now = fsh_now_ns();
    if (!fifo->blocked_ns) fifo->blocked_ns = now;
    return now - fifo->blocked_ns >= FSH_STALLED_NS;
}

static bool post_or_defer(struct fsh_fifo *fifo, struct fsh_net *net, struct fsh_kernel_op *op,
                          struct fsh_slot_state *state) {
    if (!fifo->deferred.active || !fsh_deferred_blocks(&fifo->deferred, op->request.pe)) {
        if (fsh_fifo_try_post(net, op)) return true;
        if (!should_defer(fifo, net, op->request.pe)) return false;
    }
    return fsh_deferred_add(&fifo->deferred, net, op, &state->deferred);
}

/* ---- Quiets: each is posted after the operations before it, and later ones pass it. ---- */

static void take_quiet(struct fsh_fifo *fifo, struct fsh_net *net, struct fsh_slot_state *state) {
    if (!fifo->deferred.active && !fifo->waiting_quiets) {
        fsh_post_quiet(net, &state->counter);
        return;
    }
    if (fifo->waiting_quiets++ == 0) fifo->next_quiet = fifo->taken_count;
    fsh_counter_increment(&state->counter);
}

static void post_waiting_quiets(struct fsh_fifo *fifo, struct fsh_net *net) {
    uint64_t oldest = fsh_deferred_oldest(&fifo->deferred);
    for (; fifo->waiting_quiets; fifo->next_quiet++) {
        struct fsh_slot_state *state = state_at(fifo, (uint32_t)fifo->next_quiet);
        if (type_of(state->code) != FARSHMEM_SLOT_QUIET) continue;
        if (fifo->next_quiet > oldest) return;
        fsh_post_quiet(net, &state->counter);
        fsh_counter_decrement(&state->counter);
        fifo->waiting_quiets--;
    }
}

/* ---- The three steps ---- */

static bool take_slot(struct fsh_fifo *fifo, struct fsh_net *net) {
    uint32_t sequence = (uint32_t)fifo->taken;
    const struct farshmem_slot *slot = slot_at(fifo, sequence);
    if (!is_posted(slot, sequence)) return false;
    struct fsh_slot_state *state = state_at(fifo, sequence);
    *state = (struct fsh_slot_state){.code = slot->what.small};

    if (type_of(state->code) == FARSHMEM_SLOT_FENCE) {
        fsh_post_fence(net);
    } else if (type_of(state->code) == FARSHMEM_SLOT_QUIET) {
        take_quiet(fifo, net, state);
    } else {
        struct fsh_kernel_op op = {.fence_number = net->fence_number, .number = fifo->taken_count};
        fsh_status status = decode(fifo, slot, state, &op.request);
        if (FSH_UNLIKELY(status != FSH_OK)) fsh_net_fail(net, status);
        const struct fsh_request whole = op.request;
        if (status != FSH_OK || !post_or_defer(fifo, net, &op, state)) return false;
        if (fsh_world.stats && whole.bytes) count_in_stats(&whole);
    }

    fifo->taken += extent_of(state->code);
    fifo->taken_count++;
    fifo->blocked_ns = 0;
    fifo->signal_due_ns = state->code & FARSHMEM_CODE_MORE ? fsh_now_ns() + SIGNAL_GRACE_NS : 0;
    return true;
}

static void answer(struct fsh_fifo *fifo, uint32_t sequence) {
    struct fsh_slot_state *state = state_at(fifo, sequence);
    if (!(state->code & FARSHMEM_CODE_ANSWERED) || state->is_answered) return;
    struct farshmem_cell *cell = &slot_at(fifo, sequence)->answer;
    __atomic_store_n(&cell->large, state->value, __ATOMIC_RELAXED);
    __atomic_store_n(&cell->tag, FARSHMEM_TAG_ANSWER, __ATOMIC_RELEASE); /* to await_answer */
    state->is_answered = true;
}

/* Where a stalled peer's operations would fill the FIFO, they move out of it. One whose poster
 * waits cannot, since that poster watches the slot. */
static void make_room(struct fsh_fifo *fifo, struct fsh_slot_state *state) {
    uint64_t used = fifo->taken - fifo->freed;
    if ((uint32_t)used < FARSHMEM_FIFO_SLOTS / 2 && used >> 32 < FARSHMEM_STAGING_UNITS / 2) return;
    unsigned type = type_of(state->code);
    if (state->code & FARSHMEM_CODE_ANSWERED) return;
    fsh_deferred_detach(&fifo->deferred, state->deferred,
                        type == FARSHMEM_SLOT_PUT || type == FARSHMEM_SLOT_VALUE);
}

/* Answering in order means that a quiet's answer also covers the gets before it. */
static bool complete_slot(struct fsh_fifo *fifo) {
    if (fifo->completed == (uint32_t)fifo->taken) return false;
    struct fsh_slot_state *state = state_at(fifo, fifo->completed);
    if (FSH_UNLIKELY(state->deferred)) make_room(fifo, state);
    if (state->counter.pending) return false;
    answer(fifo, fifo->completed++);
    return true;
}

static void answer_out_of_turn(struct fsh_fifo *fifo) {
    for (uint32_t sequence = fifo->completed; sequence != (uint32_t)fifo->taken; sequence++) {
        const struct fsh_slot_state *state = state_at(fifo, sequence);
        if (!state->counter.pending && type_of(state->code) != FARSHMEM_SLOT_QUIET)
            answer(fifo, sequence);
    }
}

/* A stalled peer's next slot is stalled too, so moving one out does not count as progress. */
static void complete_slots(struct fsh_fifo *fifo, const struct fsh_net *net, uint64_t now) {
    uint32_t completed_before = fifo->completed;
    size_t detached_before = fifo->deferred.detached_bytes;
    while (net->failure == FSH_OK && complete_slot(fifo)) continue;
    if (fifo->completed == (uint32_t)fifo->taken)
        fifo->completed_ns = 0;
    else if (!fifo->completed_ns || (fifo->completed != completed_before &&
                                     fifo->deferred.detached_bytes == detached_before))
        fifo->completed_ns = now;
    else if (net->failure == FSH_OK && now - fifo->completed_ns >= FSH_STALLED_NS)
        answer_out_of_turn(fifo);
}

static bool free_slot(struct fsh_fifo *fifo) {
    uint32_t sequence = (uint32_t)fifo->freed;
    if (sequence == fifo->completed) return false;
    uint32_t code = state_at(fifo, sequence)->code;
    if (code & FARSHMEM_CODE_ANSWERED) {
        struct farshmem_slot *slot = slot_at(fifo, sequence);
        if (!has_tag(&slot->extra, FARSHMEM_TAG_RETIRED)) return false;
        slot->extra.tag = 0;
        __atomic_store_n(&slot->answer.tag, 0, __ATOMIC_RELAXED); /* the watchdog reads it */
    }
    fifo->freed += extent_of(code);
    return true;
}

static uint64_t slots_and_units(uint64_t extent) { return (uint32_t)extent + (extent >> 32); }

bool fsh_fifo_progress(struct fsh_fifo *fifo, struct fsh_net *net, uint64_t now) {
    if (FSH_UNLIKELY(net->failure != FSH_OK)) return false;
    bool has_resumed = fsh_deferred_retry(&fifo->deferred, net, fsh_fifo_try_post);
    if (fifo->waiting_quiets) post_waiting_quiets(fifo, net);
    uint64_t taken_before = fifo->taken;
    while (slots_and_units(fifo->taken - taken_before) < MAX_AT_ONCE && take_slot(fifo, net))
        continue;
    complete_slots(fifo, net, now);

    uint64_t freed_before = fifo->freed;
    while (free_slot(fifo)) continue;
    if (fifo->freed != freed_before)
        __atomic_store_n(&fifo->shared->freed, fifo->freed, __ATOMIC_RELEASE); /* to reserve */

    if (fifo->signal_due_ns && fsh_now_ns() > fifo->signal_due_ns) fifo->signal_due_ns = 0;
    return has_resumed || fifo->taken != taken_before || fifo->signal_due_ns != 0;
}

uint32_t fsh_fifo_end(const struct fsh_fifo *fifo) {
    enum { GROUP = FARSHMEM_SLOTS_PER_GROUP, GROUPS = FARSHMEM_FIFO_SLOTS / GROUP };
    uint32_t next = (uint32_t)fifo->taken;

    /* No slot lies more than a lap ahead. Search backwards for the last one, in the groups that
     * kernels have touched. */
    for (int ahead = GROUPS; ahead >= 0; ahead--) {
        uint32_t first = next - next % GROUP + (uint32_t)ahead * GROUP, group = first / GROUP;
        const uint32_t *touched = &fifo->shared->touched[group % FARSHMEM_TOUCHED_GROUPS];
        if (__atomic_load_n(touched, __ATOMIC_RELAXED) != group) continue;
        for (uint32_t end = first + GROUP; end != first && end != next; end--)
            if (has_tag(&slot_at(fifo, end - 1)->where, end)) return end;
    }
    return next;
}

bool fsh_fifo_has_posted(const struct fsh_fifo *fifo, uint32_t end) {
    int32_t beyond = (int32_t)((uint32_t)fifo->taken - end);
    return beyond >= 0 &&
           fsh_deferred_oldest(&fifo->deferred) >= fifo->taken_count - (uint32_t)beyond;
}
