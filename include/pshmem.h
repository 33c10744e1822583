/* The profiling interface. A tool defines shmem_x itself, and calls pshmem_x for the real work. */
#pragma once

#include "shmem.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "generated/pshmem_names.h"

void pshmem_wait_until(long *ivar, int cmp, long cmp_value);

#ifdef __cplusplus
}
#endif
