/* NVSHMEM's extensions. nvshmem.h declares them along with the rest. */
#pragma once

#include "nvshmem.h"
