/* The life of the GPU side. */
#pragma once

#include <stdbool.h>

/* Collective; cheap once it has succeeded. On failure every PE returns false, and says why. */
bool fsh_gpu_start(const char *call);
bool fsh_gpu_has_started(void);

/* Inside finalize, after the last barrier and before the network stops. */
void fsh_gpu_stop(void);
