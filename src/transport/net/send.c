#include "transport/net/send.h"

#include <stdlib.h>
#include <string.h>

#include "transport/net/copy.h"
#include "transport/net/send_thread.h"

enum {
    /* While a link is this busy, urgent records gather in one batch, not in a buffer each. */
    MAX_IN_FLIGHT = 8,
    MAX_SPARE_MESSAGES = 24
};

/* One that failed counts as unsent for good, so that finalize does not take it for delivered. */
static void on_sent(struct fsh_backend_op *op, bool has_succeeded) {
    struct fsh_message *message = (struct fsh_message *)op;
    struct fsh_net *net = message->ep->net;
    message->ep->out.in_flight--;
    net->send.unsent_count -= has_succeeded;
    if (net->send.spare_count == MAX_SPARE_MESSAGES) {
        free(message);
        return;
    }
    message->next = net->send.spare;
    net->send.spare = message;
    net->send.spare_count++;
}

/* Returns NULL after failing the engine. */
static struct fsh_message *open_batch(struct fsh_endpoint *ep) {
    if (ep->out.open) return ep->out.open;
    struct fsh_net *net = ep->net;
    struct fsh_message *message = net->send.spare;
    if (message) {
        net->send.spare = message->next;
        net->send.spare_count--;
    } else if (!(message = fsh_net_allocate(net, sizeof *message))) {
        return NULL;
    }
    net->send.unsent_count++;
    message->op = (struct fsh_backend_op){.on_complete = on_sent};
    message->ep = ep;
    message->next = NULL;
    message->after_transfers = 0;
    message->unfilled.pending = message->loan_count = 0;
    message->bytes = sizeof message->envelope;
    message->envelope = (struct fsh_envelope){.source = (uint32_t)fsh_world.job.my_pe};
    fsh_endpoint_enlist(ep, FSH_ENDPOINTS_BATCHING);
    return ep->out.open = message;
}

/* Credit is written here, not at sending, so that it cannot overtake the replies it pays for. */
static void close_batch(struct fsh_endpoint *ep) {
    struct fsh_message *message = ep->out.open;
    message->envelope.sequence = ep->out.sequence++;
    message->envelope.consumed = ep->out.reported = ep->in.consumed;
    *(ep->out.first ? &ep->out.last->next : &ep->out.first) = message;
    ep->out.last = message;
    ep->out.open = NULL;
    ep->out.is_urgent = false;
    fsh_endpoint_enlist(ep, FSH_ENDPOINTS_SENDING);
}

/* Returns the place of the record's body; or NULL, after failing the engine. */
static inline unsigned char *append_header(struct fsh_endpoint *ep, const struct fsh_record *record,
                                           uint64_t after_transfers) {
    size_t size = fsh_record_size(record);
    if (ep->out.open && ep->out.open->bytes + size > FSH_MESSAGE_BYTES) close_batch(ep);
    struct fsh_message *message = open_batch(ep);
    if (FSH_UNLIKELY(!message)) return NULL;
    unsigned char *at = message->records + (message->bytes - sizeof message->envelope);
    message->bytes += size;
    if (after_transfers > message->after_transfers) message->after_transfers = after_transfers;

    memset(at + size - sizeof(uint64_t), 0, sizeof(uint64_t)); /* the padding */
    memcpy(at, record, sizeof *record);
    return at + sizeof *record;
}

static void append(struct fsh_endpoint *ep, const struct fsh_record *record, const void *body,
                   uint64_t after_transfers) {
    unsigned char *at = append_header(ep, record, after_transfers);
    if (FSH_UNLIKELY(!at)) return;
    if (record->type == FSH_RECORD_PUT || record->type == FSH_RECORD_REPLY)
        fsh_copy_out(at, body, record->bytes);
    else if (body)
        memcpy(at, body, fsh_record_body_bytes(record));
}

void fsh_append_request(struct fsh_endpoint *ep, const struct fsh_record *record, const void *body,
                        uint64_t after_transfers) {
    append(ep, record, body, after_transfers);
    ep->out.spent += fsh_record_cost(record);
}

void *fsh_append_unfilled_put(struct fsh_endpoint *ep, const struct fsh_record *record,
                              uint64_t after_transfers, struct fsh_counter **unfilled) {
    void *body = append_header(ep, record, after_transfers);
    if (body) *unfilled = &ep->out.open->unfilled;
    ep->out.spent += fsh_record_cost(record);
    return body;
}

void fsh_append_lent_put(struct fsh_endpoint *ep, const struct fsh_record *record, const void *body,
                         uint64_t after_transfers, struct fsh_counter *counter) {
    if (!ep->net->send.thread || record->bytes < FSH_MIN_LOAN_BYTES) {
        fsh_append_request(ep, record, body, after_transfers);
        return;
    }
    void *place = append_header(ep, record, after_transfers);
    if (FSH_UNLIKELY(!place)) return;
    struct fsh_message *message = ep->out.open;
    message->loans[message->loan_count++] = (struct fsh_loan){place, body, record->bytes, counter};
    fsh_counter_increment(counter);
    ep->out.spent += fsh_record_cost(record);
}

static void end_loans(struct fsh_message *message) {
    fsh_copy_loans(message);
    fsh_return_loans(message);
}

static void end_queued_loans(const struct fsh_endpoint *ep) {
    for (struct fsh_message *at = ep->out.first; at; at = at->next) end_loans(at);
    if (ep->out.open) end_loans(ep->out.open);
}

void fsh_end_all_loans(struct fsh_net *net) {
    if (!net->send.thread) return;
    FSH_FOR_EACH_ENDPOINT(ep, net) { end_queued_loans(ep); }
    fsh_send_thread_return_loans(net->send.thread);
}

void fsh_append_reply(struct fsh_endpoint *ep, uint64_t request_id, const void *data,
                      size_t bytes) {
    struct fsh_record reply = {
        .offset = request_id, .bytes = (uint32_t)bytes, .type = FSH_RECORD_REPLY};
    append(ep, &reply, data, 0);
    fsh_flush_batch(ep);
}

void fsh_flush_batch(struct fsh_endpoint *ep) {
    if (!open_batch(ep)) return;
    ep->out.is_urgent = true;
    fsh_endpoint_enlist(ep, FSH_ENDPOINTS_SENDING);
}

static bool flush_if_open(struct fsh_endpoint *ep, void *unused) {
    (void)unused;
    if (ep->out.open) fsh_flush_batch(ep);
    return false;
}

void fsh_flush_all_batches(struct fsh_net *net) {
    fsh_endpoints_filter(net, FSH_ENDPOINTS_BATCHING, flush_if_open, NULL);
}

void fsh_send_ping(struct fsh_endpoint *ep) {
    fsh_flush_batch(ep);
    if (ep->out.open) ep->out.open->envelope.is_ping = true;
}

static bool start_sending(struct fsh_endpoint *ep, struct fsh_message *message) {
    struct fsh_send_thread *thread = ep->net->send.thread;
    if (thread && fsh_send_thread_take(thread, message)) return true;
    end_loans(message);
    return ep->backend->ops->send(ep->backend, ep->connection, &message->envelope, message->bytes,
                                  &message->op);
}

static bool send_first(struct fsh_endpoint *ep) {
    struct fsh_net *net = ep->net;
    struct fsh_message *message = ep->out.first, *next = message->next;
    if (message->after_transfers > ep->rdma.landed || message->unfilled.pending) return false;
    if (net->is_closing || net->failure != FSH_OK) return false;
    if (fsh_connected_endpoint(net, ep->pe)->link_error) return false;
    net->needs_keepalive |= !ep->is_local_peer;
    message->envelope.token = ep->token;
    ep->out.in_flight++;
    if (!start_sending(ep, message)) {
        ep->out.in_flight--;
        return false;
    }
    ep->out.first = next;
    return true;
}

static bool send_what_is_ready(struct fsh_endpoint *ep, void *has_sent) {
    while (ep->out.in_flight < MAX_IN_FLIGHT) {
        if (!ep->out.first && ep->out.is_urgent) close_batch(ep);
        if (!ep->out.first || !send_first(ep)) break;
        *(bool *)has_sent = true;
    }
    if (!ep->out.first && !ep->out.is_urgent) return false;
    if (ep->net->send.thread) end_queued_loans(ep); /* a slow peer must not hold up the FIFO */
    return true;
}

bool fsh_transmit(struct fsh_net *net) {
    bool has_sent = false;
    if (net->lists[FSH_ENDPOINTS_SENDING])
        fsh_endpoints_filter(net, FSH_ENDPOINTS_SENDING, send_what_is_ready, &has_sent);
    return has_sent;
}

static void free_messages(struct fsh_message *message) {
    for (struct fsh_message *next; message; message = next) {
        next = message->next;
        free(message);
    }
}

void fsh_send_close(struct fsh_net *net) {
    FSH_FOR_EACH_ENDPOINT(ep, net) {
        free(ep->out.open);
        free_messages(ep->out.first);
    }
    free_messages(net->send.spare);
}
