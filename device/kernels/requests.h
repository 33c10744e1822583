/* What the host passes to the library's kernels. Valid as C and as CUDA C++. */
#pragma once

#include "device/abi/state.h"
#include "device/abi/types.h"

/* The public call's name, for error messages, by value: a kernel cannot read the host's string. */
struct farshmem_call {
    char name[64];
};

/* The largest blocks of the kernels that run collectives. */
enum { FARSHMEM_SHORT_CALL_THREADS = 256, FARSHMEM_MAX_THREADS = 512 };

/* ---- For host calls. ---- */

struct farshmem_copy {
    void *to;
    const void *from;
    size_t bytes;
};

/* `count` pieces of `piece` bytes. Everything is a multiple of `unit`: 1, 2, 4 or 8 bytes. */
struct farshmem_strided_copy {
    char *to;
    const char *from;
    ptrdiff_t to_stride, from_stride;
    size_t piece, count;
    unsigned unit;
};

struct farshmem_word_update {
    void *target;
    uint64_t operand, compare;
    unsigned op, width;
};

/* Where a kernel or a stream tells the host how far it has come. In pinned memory. */
struct farshmem_completion {
    uint64_t sequence; /* stored last, as a release */
    uint64_t fetched;
};

/* ---- For calls on a user's stream. ---- */

/* A put or a get; a put may have a signal, and then perhaps no bytes. */
struct farshmem_stream_transfer {
    void *dest;
    const void *source;
    size_t bytes;
    uint64_t *sig_addr;
    uint64_t signal;
    int sig_op, pe;
    int is_blocking;
};

/* Strides are in elements, of 1, 2, 4, 8 or 16 bytes. */
struct farshmem_stream_strides {
    void *dest;
    const void *source;
    ptrdiff_t dst, sst;
    size_t count;
    unsigned width;
    int pe;
    int is_get;
};

struct farshmem_stream_value {
    void *dest;
    uint64_t value;
    unsigned width;
    int pe;
};

struct farshmem_stream_wait {
    const void *ivars;
    size_t count;
    const int *status;
    const void *values; /* NULL: `value` for all */
    uint64_t value;
    enum farshmem_type type;
    int cmp;
};
