#include "platform/cuda/kernel.h"

#include <stdlib.h>
#include <string.h>

#include "base/report.h"
#include "platform/cuda/device.h"
#include "platform/cuda/driver.h"
#include "platform/kernel_images.h"

static CUmodule *modules;
static size_t n_modules;

bool fsh_cuda_load_kernels(const char **reason) {
    FSH_IN_CONTEXT;
    size_t n_images = 0;
    while (fsh_kernel_images[n_images].name) n_images++;
    modules = calloc(n_images + 1, sizeof(CUmodule));
    if (!modules) {
        *reason = "out of host memory";
        return false;
    }
    for (; n_modules < n_images; n_modules++) {
        CUresult result =
            fsh_driver.cuModuleLoadData(&modules[n_modules], fsh_kernel_images[n_modules].fatbin);
        if (!fsh_driver_succeeded(
                result, "loading the library's kernels (built for " CUDA_ARCHITECTURES ")", reason))
            return false;
    }
    return true;
}

void fsh_cuda_unload_kernels(void) {
    FSH_IN_CONTEXT;
    while (n_modules > 0) fsh_driver.cuModuleUnload(modules[--n_modules]);
    free(modules);
    modules = NULL;
}

fsh_module fsh_cuda_own_module(size_t index) { return index < n_modules ? modules[index] : NULL; }

fsh_kernel fsh_cuda_kernel(const char *call, const char *file, const char *name) {
    FSH_IN_CONTEXT;
    CUfunction kernel = NULL;
    CUresult result = CUDA_ERROR_NOT_FOUND;
    for (size_t i = 0; i < n_modules; i++)
        if (strcmp(fsh_kernel_images[i].name, file) == 0)
            result = fsh_driver.cuModuleGetFunction(&kernel, modules[i], name);
    fsh_driver_require(call, result, name);
    return kernel;
}

bool fsh_cuda_can_start_early(fsh_kernel kernel) {
    FSH_IN_CONTEXT;
    enum { FIRST_ARCHITECTURE = 90, FIRST_DRIVER = 12030 }; /* older ones cannot capture it */
    int compiled_for = 0;
    fsh_driver.cuFuncGetAttribute(&compiled_for, CU_FUNC_ATTRIBUTE_PTX_VERSION, kernel);
    return compiled_for >= FIRST_ARCHITECTURE && fsh_cuda_driver_version() >= FIRST_DRIVER;
}

void fsh_cuda_launch(const char *call, fsh_kernel kernel, struct fsh_launch launch,
                     void **arguments) {
    FSH_IN_CONTEXT;
    CUlaunchAttribute early = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                               .value.programmaticStreamSerializationAllowed = 1};
    CUlaunchConfig config = {
        launch.blocks,      1, 1, launch.threads, 1, 1, launch.shared_bytes, launch.stream, &early,
        launch.starts_early};
    CUresult result = fsh_driver.cuLaunchKernelEx(&config, kernel, arguments, NULL);
    fsh_driver_require_enqueued(call, result, "launching a kernel");
}

void *fsh_cuda_global(fsh_module module, const char *name) {
    FSH_IN_CONTEXT;
    CUdeviceptr address = 0;
    size_t bytes = 0;
    CUresult result = fsh_driver.cuModuleGetGlobal_v2(&address, &bytes, module, name);
    return result == CUDA_SUCCESS ? (void *)address : NULL;
}

fsh_module fsh_cuda_module_of(struct CUlib_st *library, const char **reason) {
    FSH_IN_CONTEXT;
    CUmodule module = NULL;
    CUresult result = fsh_driver.cuLibraryGetModule(&module, library);
    return fsh_driver_succeeded(result, "cuLibraryGetModule", reason) ? module : NULL;
}
