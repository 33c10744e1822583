/* The CUDA driver, loaded at run time. Only this folder includes this header. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#define FSH_DRIVER_FILE "libcuda.so.1"

/* Each name is the exact symbol, so that a newer toolkit's renaming cannot change a signature. */
#define FSH_DRIVER_FUNCTIONS(X)                                                                    \
    X(cuInit)                                                                                      \
    X(cuDriverGetVersion)                                                                          \
    X(cuGetErrorString)                                                                            \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGet)                                                                                 \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuDeviceGetPCIBusId)                                                                         \
    X(cuDeviceTotalMem_v2)                                                                         \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDeviceCanAccessPeer)                                                                       \
    X(cuDeviceGetP2PAttribute)                                                                     \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuDevicePrimaryCtxGetState)                                                                  \
    X(cuCtxSynchronize)                                                                            \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetStreamPriorityRange)                                                                 \
    X(cuThreadExchangeStreamCaptureMode)                                                           \
    X(cuMemAddressReserve)                                                                         \
    X(cuMemAddressFree)                                                                            \
    X(cuMemGetAllocationGranularity)                                                               \
    X(cuMemCreate)                                                                                 \
    X(cuMemRelease)                                                                                \
    X(cuMemRetainAllocationHandle)                                                                 \
    X(cuMemExportToShareableHandle)                                                                \
    X(cuMemImportFromShareableHandle)                                                              \
    X(cuMemMap)                                                                                    \
    X(cuMemUnmap)                                                                                  \
    X(cuMemSetAccess)                                                                              \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemFree_v2)                                                                                \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuMemHostRegister_v2)                                                                        \
    X(cuMemHostUnregister)                                                                         \
    X(cuPointerGetAttributes)                                                                      \
    X(cuMemcpyAsync)                                                                               \
    X(cuMemsetD8Async)                                                                             \
    X(cuStreamCreateWithPriority)                                                                  \
    X(cuStreamDestroy_v2)                                                                          \
    X(cuStreamQuery)                                                                               \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamBatchMemOp_v2)                                                                       \
    X(cuModuleLoadData)                                                                            \
    X(cuModuleUnload)                                                                              \
    X(cuModuleGetFunction)                                                                         \
    X(cuModuleGetGlobal_v2)                                                                        \
    X(cuLibraryGetModule)                                                                          \
    X(cuFuncGetAttribute)                                                                          \
    X(cuLaunchKernelEx)

#define FSH_DRIVER_FIELD(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
extern struct fsh_driver { FSH_DRIVER_FUNCTIONS(FSH_DRIVER_FIELD) } fsh_driver;

struct fsh_driver_scope {
    CUcontext context;
    CUstreamCaptureMode capture_mode;
};
struct fsh_driver_scope fsh_driver_enter(void);
void fsh_driver_leave(struct fsh_driver_scope *scope);

/* Any thread may call the library, with any context current or while it captures a graph. From here
 * to the end of the block it has the PE's context, and does not disturb other streams' captures. */
#define FSH_IN_CONTEXT                                                                             \
    __attribute__((cleanup(fsh_driver_leave), unused)) struct fsh_driver_scope scope =             \
        fsh_driver_enter()

/* Whether `result` is a success; if not, gives "what: the driver's text" as the reason. */
bool fsh_driver_succeeded(CUresult result, const char *what, const char **reason);

/* Ends the job unless `result` is a success. */
void fsh_driver_require(const char *call, CUresult result, const char *what);

/* The same, unless the driver has shut down: the library's threads run on while a program exits. */
void fsh_driver_require_enqueued(const char *call, CUresult result, const char *what);
