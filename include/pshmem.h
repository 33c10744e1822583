/* The profiling interface. A tool defines shmem_x itself, and calls pshmem_x for the real work. */
#pragma once

#include "shmem.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "generated/pshmem_names.h"

#ifdef __cplusplus
}
#endif
