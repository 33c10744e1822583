/* The out-of-band channel that starts a job: PMIx, a unique id, a caller's allgather, or none.
 * Functions that return bool have reported the reason when they return false. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Collective, and only inside init. `all` holds `bytes` for each PE. */
bool fsh_bootstrap_allgather(const void *mine, void *all, size_t bytes);

/* Collective, and only inside init. Makes this PE's network address, of any length, known. */
bool fsh_bootstrap_publish(const void *address, size_t bytes);

/* A malloc'd copy of what `pe` published, or NULL. Any thread, until finalize. */
void *fsh_bootstrap_lookup(int pe, size_t *bytes);

/* Collective; drives progress while it waits. Usable while the transports start and stop. */
bool fsh_bootstrap_barrier(void);
