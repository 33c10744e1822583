/* Batches records into messages, and sends each endpoint's in order. Only fsh_transmit calls a back
 * end, so the others may run inside a back end's callbacks. */
#pragma once

#include "transport/net/counter.h"
#include "transport/net/endpoint.h"
#include "transport/net/wire.h"

static inline bool fsh_has_credit(const struct fsh_endpoint *ep, const struct fsh_record *record) {
    return ep->out.spent - ep->out.returned + fsh_record_cost(record) <= FSH_WINDOW_BYTES;
}

/* Adds a request to the open batch, and spends credit. It will not leave until the first
 * `after_transfers` RDMA transfers to that PE have landed. */
void fsh_append_request(struct fsh_endpoint *ep, const struct fsh_record *record, const void *body,
                        uint64_t after_transfers);

/* The same for a put whose body comes later: returns its place, or NULL after failing the engine.
 * The batch does not leave while `*unfilled` is above zero. */
void *fsh_append_unfilled_put(struct fsh_endpoint *ep, const struct fsh_record *record,
                              uint64_t after_transfers, struct fsh_counter **unfilled);

/* The same for a put whose body may be copied later, by the send thread. It keeps `counter` above
 * zero until then, however slow the peer is. */
void fsh_append_lent_put(struct fsh_endpoint *ep, const struct fsh_record *record, const void *body,
                         uint64_t after_transfers, struct fsh_counter *counter);
void fsh_end_all_loans(struct fsh_net *net);

/* Adds a reply, and flushes the batch. */
void fsh_append_reply(struct fsh_endpoint *ep, uint64_t request_id, const void *data, size_t bytes);

/* Has the batch, even an empty one, leave with the next fsh_transmit. */
void fsh_flush_batch(struct fsh_endpoint *ep);
void fsh_flush_all_batches(struct fsh_net *net);
void fsh_send_ping(struct fsh_endpoint *ep);

/* Sends the full and the flushed batches, as far as the back ends take them. True if any left. */
bool fsh_transmit(struct fsh_net *net);

/* Whether some batch is open, or some message has not been sent yet. */
static inline bool fsh_has_unsent_messages(const struct fsh_net *net) {
    return net->send.unsent_count != 0;
}

void fsh_send_close(struct fsh_net *net);
