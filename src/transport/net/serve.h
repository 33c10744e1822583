/* Applies peers' requests: to host memory at once, and to the GPU heap through the inbox. */
#pragma once

#include "transport/net/peer.h"
#include "transport/net/wire.h"

/* False, with nothing done, if the request must wait. The record has been checked. */
bool fsh_serve(struct fsh_peer *peer, const struct fsh_record *record, const unsigned char *body);

/* Requests for the GPU heap wait until the inbox is open. */
void fsh_serve_set_inbox_open(bool is_open);
