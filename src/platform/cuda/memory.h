/* GPU memory, pinned host memory, and address ranges into which processes map shared chunks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "platform/cuda/optional.h"

/* Private GPU memory, not zeroed. Freeing waits for every running kernel, so only finalize may. */
FSH_NEEDS_CUDA void *fsh_cuda_allocate(size_t bytes, const char **reason);
FSH_NEEDS_CUDA void fsh_cuda_free(void *memory);

/* Zeroed host memory that kernels reach at the same address. Freeing waits, as above. */
FSH_NEEDS_CUDA void *fsh_cuda_allocate_pinned(size_t bytes, const char **reason);
FSH_NEEDS_CUDA void fsh_cuda_free_pinned(void *memory);

FSH_NEEDS_CUDA bool fsh_cuda_pin(void *memory, size_t bytes, const char **reason);
FSH_NEEDS_CUDA void fsh_cuda_unpin(void *memory);

enum fsh_cuda_place {
    FSH_CUDA_PAGEABLE, /* only the CPU and the driver's copies reach it */
    FSH_CUDA_PINNED,   /* the CPU and kernels, at the same address */
    FSH_CUDA_THIS_GPU, /* managed memory too */
    FSH_CUDA_OTHER_GPU /* only the driver's copies are sure to reach it */
};
FSH_NEEDS_CUDA enum fsh_cuda_place fsh_cuda_place_of(const void *address);

static inline bool fsh_cuda_is_on_host(enum fsh_cuda_place place) {
    return place == FSH_CUDA_PAGEABLE || place == FSH_CUDA_PINNED;
}

static inline bool fsh_cuda_is_for_kernels(enum fsh_cuda_place place) {
    return place == FSH_CUDA_PINNED || place == FSH_CUDA_THIS_GPU;
}

FSH_NEEDS_CUDA size_t fsh_cuda_granularity(void);
FSH_NEEDS_CUDA char *fsh_cuda_reserve(size_t bytes, size_t alignment, const char **reason);
FSH_NEEDS_CUDA void fsh_cuda_unreserve(char *range, size_t bytes);

/* These two map a chunk at `at`, and give a descriptor for other processes, or -1. The chunk is
 * new, or the one that the program has mapped at `buffer`. */
FSH_NEEDS_CUDA int fsh_cuda_map_new(char *at, size_t bytes, const char **reason);
FSH_NEEDS_CUDA int fsh_cuda_map_alias(char *at, void *buffer, size_t bytes, const char **reason);
FSH_NEEDS_CUDA bool fsh_cuda_map_shared(char *at, int descriptor, size_t bytes,
                                        const char **reason);
FSH_NEEDS_CUDA void fsh_cuda_unmap(char *at, size_t bytes);
