/* A library built without CUDA defines only the calls that lack this mark. It never reaches the
 * others, since fsh_cuda_load fails there. */
#pragma once

#ifdef HAVE_CUDA
#define FSH_NEEDS_CUDA
#else
#define FSH_NEEDS_CUDA __attribute__((weak))
#endif
