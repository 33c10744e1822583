/* Unix sockets between all PEs of a node, over which they pass descriptors of their memory. */
#pragma once

#include <stdbool.h>

struct fsh_meeting;

/* Each PE calls its lower mates, which does not wait for them; when all have, it admits the higher
 * ones. */
bool fsh_mates_call(const struct fsh_meeting *meeting);
bool fsh_mates_admit(struct fsh_meeting *meeting);
void fsh_mates_close(void);

/* Takes a mate's descriptor, which is closed afterwards. */
typedef bool fsh_descriptor_taker(int node_rank, int descriptor, void *context,
                                  const char **reason);

/* Collective over the node. Gives `descriptor` to every mate, unless it is -1, and passes each that
 * a mate gives to `take`. After a failure it still finishes the exchange, so the job can go on. */
bool fsh_mates_exchange(const char *call, int descriptor, fsh_descriptor_taker *take, void *context,
                        const char **reason);
