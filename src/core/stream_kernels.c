#include "core/stream_kernels.h"

#include <string.h>

#include "memory/gpu_heap.h"
#include "memory/segment.h"
#include "platform/cuda/kernel.h"

enum {
    THREADS = 256,
    ONE_BLOCK_BYTES = 64 << 10, /* beyond this, a copy and a second launch beat one block */
    ELEMENTS_PER_BLOCK = 8 * THREADS,
    MOST_BLOCKS = 256
};

static struct { fsh_kernel put, get, strided, put_value, wait_all, quiet; } kernels;

void fsh_stream_kernels_load(const char *call) {
    kernels.put = fsh_cuda_kernel(call, "farshmem_stream_put");
    kernels.get = fsh_cuda_kernel(call, "farshmem_stream_get");
    kernels.strided = fsh_cuda_kernel(call, "farshmem_stream_strided");
    kernels.put_value = fsh_cuda_kernel(call, "farshmem_stream_put_value");
    kernels.wait_all = fsh_cuda_kernel(call, "farshmem_stream_wait_all");
    kernels.quiet = fsh_cuda_kernel(call, "farshmem_stream_quiet");
}

static void launch(const char *call, fsh_kernel kernel, unsigned blocks, unsigned threads,
                   void *request, fsh_stream stream) {
    struct farshmem_call blame = {{0}};
    memcpy(blame.name, call, strnlen(call, sizeof blame.name - 1));
    fsh_cuda_launch(call, kernel,
                    (struct fsh_launch){.blocks = blocks, .threads = threads, .stream = stream},
                    (void *[]){&blame, request});
}

static bool is_mapped(int pe) { return fsh_gpu_routes[pe] & FARSHMEM_ROUTE_MAPPED; }

static char *mapped_copy(const char *call, const void *address, int pe) {
    size_t offset = (size_t)((const char *)address - fsh_segments[FSH_GPU_HEAP].base);
    return fsh_remote_at(call, FSH_GPU_HEAP, offset, pe).mapped;
}

bool fsh_stream_can_transfer(const void *local, int pe) {
    return is_mapped(pe) || fsh_kernels_reach(local);
}

static bool prefers_copy(const void *local, size_t bytes, int pe) {
    return bytes > 0 && is_mapped(pe) && (bytes > ONE_BLOCK_BYTES || !fsh_kernels_reach(local));
}

void fsh_enqueue_put(const char *call, struct farshmem_stream_transfer put, fsh_stream stream) {
    if (prefers_copy(put.source, put.bytes, put.pe)) {
        fsh_cuda_copy(call, mapped_copy(call, put.dest, put.pe), put.source, put.bytes, stream);
        put.bytes = 0;
    }
    if (put.bytes || put.sig_addr)
        launch(call, kernels.put, 1, put.bytes ? THREADS : 1, &put, stream);
}

void fsh_enqueue_get(const char *call, struct farshmem_stream_transfer get, fsh_stream stream) {
    if (prefers_copy(get.dest, get.bytes, get.pe))
        fsh_cuda_copy(call, get.dest, mapped_copy(call, get.source, get.pe), get.bytes, stream);
    else
        launch(call, kernels.get, 1, THREADS, &get, stream);
}

void fsh_enqueue_strided(const char *call, struct farshmem_stream_strides job, fsh_stream stream) {
    size_t blocks = is_mapped(job.pe) ? 1 + job.count / ELEMENTS_PER_BLOCK : 1;
    launch(call, kernels.strided, blocks < MOST_BLOCKS ? (unsigned)blocks : MOST_BLOCKS, THREADS,
           &job, stream);
}

void fsh_enqueue_value(const char *call, struct farshmem_stream_value put, fsh_stream stream) {
    launch(call, kernels.put_value, 1, 1, &put, stream);
}

void fsh_enqueue_wait(const char *call, struct farshmem_stream_wait wait, fsh_stream stream) {
    launch(call, kernels.wait_all, 1, 1, &wait, stream);
}

void fsh_enqueue_quiet(const char *call, fsh_stream stream) {
    launch(call, kernels.quiet, 1, 1, NULL, stream);
}
