/* Deprecated: include <shmemx.h>. */
#pragma once

#include "../shmemx.h"
