/* The host's end of the ring, in which kernels post what they cannot do by loads and stores.
 * Call these with the network's lock held. None calls CUDA or waits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "device/queues.h"

/* `shared` is zeroed pinned memory. */
void fsh_ring_open(struct farshmem_ring *shared);

/* Passes new slots to the network and answers finished ones. Returns whether anything moved; the
 * caller sends its open batches once no more slots come. */
bool fsh_ring_progress(void);

/* A mark that lies beyond every slot of every finished kernel, and whether the network has been
 * given all slots before it. */
uint32_t fsh_ring_mark(void);
bool fsh_ring_has_passed(uint32_t mark);
