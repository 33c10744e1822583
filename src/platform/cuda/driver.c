#include "platform/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "base/report.h"
#include "platform/cuda/device.h"

struct fsh_driver fsh_driver;

static CUcontext adopted;
static char load_failure[256];

static const char *text_of(CUresult result) {
    const char *text = NULL;
    fsh_driver.cuGetErrorString(result, &text);
    return text ? text : "unknown error";
}

bool fsh_driver_succeeded(CUresult result, const char *what, const char **reason) {
    if (result != CUDA_SUCCESS) *reason = fsh_reason("%s: %s", what, text_of(result));
    return result == CUDA_SUCCESS;
}

void fsh_driver_require_enqueued(const char *call, CUresult result, const char *what) {
    if (result != CUDA_ERROR_DEINITIALIZED) fsh_driver_require(call, result, what);
}

void fsh_driver_require(const char *call, CUresult result, const char *what) {
    if (FSH_UNLIKELY(result != CUDA_SUCCESS))
        fsh_fatal(call, "%s failed with CUDA error %d: %s", what, (int)result, text_of(result));
}

static void *resolve(void *library, const char *name) {
    void *function = dlsym(library, name);
    if (!function)
        snprintf(load_failure, sizeof load_failure,
                 "the CUDA driver lacks %s; it must support CUDA 12 or later", name);
    return function;
}

static void start(void *library) {
#define RESOLVE(name) fsh_driver.name = resolve(library, #name);
    FSH_DRIVER_FUNCTIONS(RESOLVE)
    if (load_failure[0]) return;

    CUresult result = fsh_driver.cuInit(0);
    if (result != CUDA_SUCCESS)
        snprintf(load_failure, sizeof load_failure, "cuInit: %s", text_of(result));
    else if (fsh_cuda_device_count() == 0)
        snprintf(load_failure, sizeof load_failure, "the CUDA driver finds no GPU");
}

/* dlopen is tried again, since it may have lacked only a descriptor. cuInit's verdict is final. */
bool fsh_cuda_load(const char **reason) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *library;
    pthread_mutex_lock(&lock);
    if (!library) {
        library = dlopen(FSH_DRIVER_FILE, RTLD_NOW);
        if (library) start(library);
    }
    bool is_loaded = library && !load_failure[0];
    if (!is_loaded) *reason = library ? load_failure : fsh_reason("no CUDA driver: %s", dlerror());
    pthread_mutex_unlock(&lock);
    return is_loaded;
}

static bool open_primary_context(int ordinal, const char **reason) {
    CUdevice device = 0;
    return fsh_driver_succeeded(fsh_driver.cuDeviceGet(&device, ordinal), "cuDeviceGet", reason) &&
           fsh_driver_succeeded(fsh_driver.cuDevicePrimaryCtxRetain(&adopted, device),
                                "making a context", reason) &&
           fsh_driver_succeeded(fsh_driver.cuCtxSetCurrent(adopted), "cuCtxSetCurrent", reason);
}

/* The CUDA runtime drops its reference at exit, while the library's threads still read the
 * context's pinned memory. Ours is never dropped: the program may go on using it after finalize. */
static void keep_primary_context(CUdevice device) {
    unsigned flags = 0;
    int is_active = 0;
    CUcontext primary = NULL;
    fsh_driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
    if (is_active) fsh_driver.cuDevicePrimaryCtxRetain(&primary, device);
}

bool fsh_cuda_adopt_context(int local_rank, const char **reason) {
    if (!fsh_driver_succeeded(fsh_driver.cuCtxGetCurrent(&adopted), "cuCtxGetCurrent", reason))
        return false;
    if (!adopted && !open_primary_context(local_rank % fsh_cuda_device_count(), reason))
        return false;

    CUdevice device = 0;
    if (!fsh_driver_succeeded(fsh_driver.cuCtxGetDevice(&device), "cuCtxGetDevice", reason))
        return false;
    keep_primary_context(device);
    fsh_cuda_describe(device, &fsh_cuda_device);
    return true;
}

struct fsh_driver_scope fsh_driver_enter(void) {
    struct fsh_driver_scope scope = {NULL, CU_STREAM_CAPTURE_MODE_RELAXED};
    fsh_driver.cuCtxGetCurrent(&scope.context);
    if (scope.context != adopted) fsh_driver.cuCtxSetCurrent(adopted);
    fsh_driver.cuThreadExchangeStreamCaptureMode(&scope.capture_mode);
    return scope;
}

void fsh_driver_leave(struct fsh_driver_scope *scope) {
    fsh_driver.cuThreadExchangeStreamCaptureMode(&scope->capture_mode);
    if (scope->context != adopted) fsh_driver.cuCtxSetCurrent(scope->context);
}

bool fsh_cuda_finish_all(void) {
    FSH_IN_CONTEXT;
    return fsh_driver.cuCtxSynchronize() == CUDA_SUCCESS;
}

void fsh_cuda_with_context(void (*work)(void *), void *argument) {
    FSH_IN_CONTEXT;
    work(argument);
}
