/* The replies that this PE awaits. A request carries a ticket's number, never an address, so that
 * a reply can be checked before it touches memory. */
#pragma once

#include "transport/net/peer.h"

struct fsh_ticket {
    struct fsh_peer *peer;
    /* Takes the reply, and returns NULL or what is wrong with it. */
    const char *(*redeem)(const struct fsh_ticket *ticket, const void *data, size_t bytes);
    void *local;
    uint64_t number; /* for `redeem`: a length or a count */
    unsigned *pending;
};

/* Raises `pending`, which the reply lowers. */
uint64_t fsh_ticket_issue(struct fsh_ticket ticket);

/* Returns NULL, or what is wrong with the reply. */
const char *fsh_ticket_redeem(struct fsh_peer *from, uint64_t id, const void *data, size_t bytes);

void fsh_tickets_close(void);
