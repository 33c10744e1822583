/* The network's lock, and who moves the network along: an application thread while it waits in the
 * library, and the progress thread the rest of the time. These calls take the lock themselves. */
#pragma once

#include <stdbool.h>

/* Returns false with errno set. */
bool fsh_progress_start(void);
void fsh_progress_stop(void);

/* For application threads. Leaving sends what is urgent, and sees that the rest is not forgotten.
 */
void fsh_net_enter(void);
void fsh_net_leave(void);

/* False until the first message or RDMA transfer: a job whose PEs are all mapped never locks. */
bool fsh_net_is_in_use(void);

/* With the lock held. */
void fsh_progress_serve_gpu(bool serve);
bool fsh_progress_serves_gpu(void);

/* With the lock held. True for the first few calls since the network was last polled: a lone flag
 * should leave at once, but a stream of them should be batched. */
bool fsh_progress_allows_haste(void);
