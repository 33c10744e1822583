#include "platform/cuda/stream.h"

#include "base/report.h"
#include "base/waiting.h"
#include "platform/cuda/driver.h"

fsh_stream fsh_cuda_stream_create(const char *call) {
    FSH_IN_CONTEXT;
    int lowest = 0, highest = 0;
    fsh_driver.cuCtxGetStreamPriorityRange(&lowest, &highest);
    CUstream stream = NULL;
    CUresult result =
        fsh_driver.cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, highest);
    fsh_driver_require(call, result, "making a stream");
    return stream;
}

void fsh_cuda_stream_destroy(fsh_stream stream) {
    FSH_IN_CONTEXT;
    if (stream) fsh_driver.cuStreamDestroy_v2(stream);
}

bool fsh_cuda_stream_is_idle(const char *call, fsh_stream stream) {
    FSH_IN_CONTEXT;
    CUresult result = fsh_driver.cuStreamQuery(stream);
    if (result == CUDA_ERROR_NOT_READY) return false;
    fsh_driver_require(call, result, "work on the GPU");
    return true;
}

bool fsh_cuda_stream_is_capturing(const char *call, fsh_stream stream) {
    FSH_IN_CONTEXT;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    fsh_driver_require(call, fsh_driver.cuStreamIsCapturing(stream, &status),
                       "querying the stream");
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void fsh_cuda_stream_wait(const char *call, fsh_stream stream) {
    struct fsh_waiter waiter = {0};
    while (!fsh_cuda_stream_is_idle(call, stream)) {
        if (!fsh_pause(&waiter)) continue;
        /* A waiting kernel times out a little later, and can say what it lacks. */
        fsh_sleep_ns(FSH_SECOND);
        fsh_fatal(call, "timed out waiting for stream %p", (void *)stream);
    }
}

void fsh_cuda_copy(const char *call, void *to, const void *from, size_t bytes, fsh_stream stream) {
    FSH_IN_CONTEXT;
    CUresult result = fsh_driver.cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream);
    fsh_driver_require_enqueued(call, result, "a copy");
}

void fsh_cuda_zero(const char *call, void *to, size_t bytes, fsh_stream stream) {
    FSH_IN_CONTEXT;
    CUresult result = fsh_driver.cuMemsetD8Async((CUdeviceptr)to, 0, bytes, stream);
    fsh_driver_require(call, result, "clearing GPU memory");
}

static CUstreamBatchMemOpParams operation_for(struct fsh_cuda_store store) {
    CUstreamBatchMemOpParams operation = {.pad = {0}};
    operation.writeValue.address = (CUdeviceptr)store.to;
    if (store.width == sizeof(uint64_t)) {
        operation.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
        operation.writeValue.value64 = store.value;
    } else {
        operation.operation = CU_STREAM_MEM_OP_WRITE_VALUE_32;
        operation.writeValue.value = (uint32_t)store.value;
    }
    return operation;
}

void fsh_cuda_store(const char *call, const struct fsh_cuda_store *stores, unsigned count,
                    fsh_stream stream) {
    FSH_IN_CONTEXT;
    CUstreamBatchMemOpParams operations[2];
    for (unsigned i = 0; i < count; i++) operations[i] = operation_for(stores[i]);
    CUresult result = fsh_driver.cuStreamBatchMemOp_v2(stream, count, operations, 0);
    fsh_driver_require(call, result, "a store by a stream");
}
