/* Deprecated: include <shmem.h>. */
#pragma once

#include "../shmem.h"
