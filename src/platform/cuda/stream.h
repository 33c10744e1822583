/* Streams, and the copies and stores that they carry out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "platform/cuda/optional.h"

typedef struct CUstream_st *fsh_stream; /* a cudaStream_t */

/* Of the highest priority, and not ordered with the default stream. */
FSH_NEEDS_CUDA fsh_stream fsh_cuda_stream_create(const char *call);
FSH_NEEDS_CUDA void fsh_cuda_stream_destroy(fsh_stream stream);

FSH_NEEDS_CUDA bool fsh_cuda_stream_is_idle(const char *call, fsh_stream stream);
FSH_NEEDS_CUDA bool fsh_cuda_stream_is_capturing(const char *call, fsh_stream stream);

/* Drives progress meanwhile, and obeys FARSHMEM_TIMEOUT. */
FSH_NEEDS_CUDA void fsh_cuda_stream_wait(const char *call, fsh_stream stream);

FSH_NEEDS_CUDA void fsh_cuda_copy(const char *call, void *to, const void *from, size_t bytes,
                                  fsh_stream stream);
FSH_NEEDS_CUDA void fsh_cuda_zero(const char *call, void *to, size_t bytes, fsh_stream stream);

struct fsh_cuda_store {
    void *to;
    uint64_t value;
    unsigned width; /* 4 or 8 */
};

/* Stores one or two aligned words, each as a release at system scope. Unlike a kernel or a copy,
 * this gets through while the GPU is full or another thread holds the driver's locks. */
FSH_NEEDS_CUDA void fsh_cuda_store(const char *call, const struct fsh_cuda_store *stores,
                                   unsigned count, fsh_stream stream);
