/* Batches records into messages, and sends each peer's in order. Only the calls that say so send:
 * the others may run inside UCX's callbacks. */
#pragma once

#include "transport/net/peer.h"
#include "transport/net/wire.h"

static inline bool fsh_has_credit(const struct fsh_peer *peer, const struct fsh_record *record) {
    return peer->out.spent - peer->out.refunded + fsh_record_cost(record) <= FSH_WINDOW_BYTES;
}

/* Adds a request to the peer's open batch, and spends credit. It will not leave until the first
 * `after_transfers` RDMA transfers to that peer are flushed. */
void fsh_append_request(struct fsh_peer *peer, const struct fsh_record *record, const void *body,
                        uint64_t after_transfers);

/* Adds a reply, which is always urgent. */
void fsh_append_reply(struct fsh_peer *peer, uint64_t ticket, const void *data, size_t bytes);

/* Has the peer's batch, even an empty one, leave with the next transmit. */
void fsh_hasten(struct fsh_peer *peer);
void fsh_hasten_all(void);
void fsh_ask_for_echo(struct fsh_peer *peer);

/* Sends the full and the hastened batches, as far as the links take them. True if any left. */
bool fsh_transmit(void);

/* Whether some batch is open, or some message has not been handed over yet. */
bool fsh_outgoing_is_busy(void);

void fsh_outgoing_close(void);
