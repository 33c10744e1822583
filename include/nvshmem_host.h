/* NVSHMEM's header for files without kernels. nvshmem.h serves those too. */
#pragma once

#include "nvshmem.h"
