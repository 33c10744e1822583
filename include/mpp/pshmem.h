/* Deprecated: include <pshmem.h>. */
#pragma once

#include "../pshmem.h"
