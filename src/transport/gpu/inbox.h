/* The host's end of the inbox, through which messages reach this PE's GPU heap. Only GPU code
 * applies entries. Call these with the network's lock held. None calls CUDA or waits. */
#pragma once

#include "device/queues.h"
#include "transport/operation.h"

/* `shared` is zeroed pinned memory. `summon` gets the draining kernel launched, by another thread.
 */
void fsh_inbox_open(struct farshmem_inbox *shared, void (*summon)(void));

/* Called from fsh_inbox_progress, in the order of posting. `data` lasts only for the call. */
struct fsh_inbox_reply {
    void (*deliver)(void *context, uint64_t cookie, const void *data, size_t bytes);
    void *context;
    uint64_t cookie;
};

/* Each returns false, with nothing done, when there is no room yet. The caller has checked the
 * range, and `bytes` is in 1..FARSHMEM_PIECE_BYTES. `reply` is NULL for an atomic that fetches
 * nothing. */
bool fsh_inbox_write(size_t offset, const void *data, size_t bytes);
bool fsh_inbox_read(size_t offset, size_t bytes, const struct fsh_inbox_reply *reply);
bool fsh_inbox_atomic(size_t offset, struct fsh_atomic atomic, const struct fsh_inbox_reply *reply);

/* The next entry takes effect only after all earlier ones. */
void fsh_inbox_fence(void);

/* Counts of entries. What was posted has taken effect once `applied` reaches that count. */
uint64_t fsh_inbox_posted(void);
uint64_t fsh_inbox_applied(void);

/* Shows new entries to the GPU and delivers replies. True while any entry is outstanding: the
 * caller must then come back soon, and not sleep for long. */
bool fsh_inbox_progress(void);
