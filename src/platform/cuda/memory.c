#include "platform/cuda/memory.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>

#include "platform/cuda/device.h"
#include "platform/cuda/driver.h"

#define DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

void *fsh_cuda_allocate(size_t bytes, const char **reason) {
    FSH_IN_CONTEXT;
    CUdeviceptr memory = 0;
    CUresult result = fsh_driver.cuMemAlloc_v2(&memory, bytes);
    return fsh_driver_succeeded(result, "allocating GPU memory", reason) ? (void *)memory : NULL;
}

void fsh_cuda_free(void *memory) {
    FSH_IN_CONTEXT;
    if (memory) fsh_driver.cuMemFree_v2((CUdeviceptr)memory);
}

void *fsh_cuda_allocate_pinned(size_t bytes, const char **reason) {
    FSH_IN_CONTEXT;
    void *memory = NULL;
    CUresult result = fsh_driver.cuMemHostAlloc(&memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    if (!fsh_driver_succeeded(result, "allocating pinned memory", reason)) return NULL;
    return memset(memory, 0, bytes);
}

void fsh_cuda_free_pinned(void *memory) {
    FSH_IN_CONTEXT;
    if (memory) fsh_driver.cuMemFreeHost(memory);
}

bool fsh_cuda_pin(void *memory, size_t bytes, const char **reason) {
    FSH_IN_CONTEXT;
    CUresult result = fsh_driver.cuMemHostRegister_v2(memory, bytes, CU_MEMHOSTREGISTER_DEVICEMAP);
    return fsh_driver_succeeded(result, "pinning host memory", reason);
}

void fsh_cuda_unpin(void *memory) {
    FSH_IN_CONTEXT;
    fsh_driver.cuMemHostUnregister(memory);
}

enum fsh_cuda_place fsh_cuda_place_of(const void *address) {
    FSH_IN_CONTEXT;
    unsigned type = 0, is_managed = 0;
    int ordinal = 0;
    CUdeviceptr for_kernels = 0;
    CUpointer_attribute questions[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
    void *answers[] = {&type, &is_managed, &ordinal, &for_kernels};
    fsh_driver.cuPointerGetAttributes(4, questions, answers, (CUdeviceptr)address);

    if (is_managed) return FSH_CUDA_THIS_GPU;
    if (type == CU_MEMORYTYPE_DEVICE)
        return ordinal == fsh_cuda_device.ordinal ? FSH_CUDA_THIS_GPU : FSH_CUDA_OTHER_GPU;
    bool is_pinned = type == CU_MEMORYTYPE_HOST && for_kernels == (CUdeviceptr)address;
    return is_pinned ? FSH_CUDA_PINNED : FSH_CUDA_PAGEABLE;
}

static CUmemLocation this_gpu(void) {
    return (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = fsh_cuda_device.ordinal};
}

static CUmemAllocationProp chunk_properties(void) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .requestedHandleTypes = DESCRIPTOR,
                                 .location = this_gpu(),
                                 .allocFlags.gpuDirectRDMACapable = fsh_cuda_device.rdma_capable};
}

size_t fsh_cuda_granularity(void) {
    CUmemAllocationProp properties = chunk_properties();
    size_t granularity = 0;
    fsh_driver.cuMemGetAllocationGranularity(&granularity, &properties,
                                             CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    return granularity;
}

char *fsh_cuda_reserve(size_t bytes, size_t alignment, const char **reason) {
    FSH_IN_CONTEXT;
    CUdeviceptr range = 0;
    CUresult result = fsh_driver.cuMemAddressReserve(&range, bytes, alignment, 0, 0);
    return fsh_driver_succeeded(result, "reserving GPU addresses", reason) ? (char *)range : NULL;
}

void fsh_cuda_unreserve(char *range, size_t bytes) {
    FSH_IN_CONTEXT;
    fsh_driver.cuMemAddressFree((CUdeviceptr)range, bytes);
}

void fsh_cuda_unmap(char *at, size_t bytes) {
    FSH_IN_CONTEXT;
    fsh_driver.cuMemUnmap((CUdeviceptr)at, bytes);
}

/* The mapping holds a reference of its own, so the caller releases the handle. */
static bool map(char *at, size_t bytes, CUmemGenericAllocationHandle chunk, const char **reason) {
    CUresult result = fsh_driver.cuMemMap((CUdeviceptr)at, bytes, 0, chunk, 0);
    if (!fsh_driver_succeeded(result, "mapping GPU memory", reason)) return false;

    CUmemAccessDesc access = {this_gpu(), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    result = fsh_driver.cuMemSetAccess((CUdeviceptr)at, bytes, &access, 1);
    if (result != CUDA_SUCCESS) fsh_cuda_unmap(at, bytes);
    return fsh_driver_succeeded(result, "giving the GPU access to a chunk", reason);
}

static int map_and_export(char *at, size_t bytes, CUmemGenericAllocationHandle chunk,
                          const char **reason) {
    int descriptor = -1;
    if (map(at, bytes, chunk, reason)) {
        CUresult result =
            fsh_driver.cuMemExportToShareableHandle(&descriptor, chunk, DESCRIPTOR, 0);
        if (fsh_driver_succeeded(result, "exporting GPU memory as a descriptor", reason)) {
            fcntl(descriptor, F_SETFD, FD_CLOEXEC);
        } else {
            fsh_cuda_unmap(at, bytes);
            descriptor = -1;
        }
    }
    fsh_driver.cuMemRelease(chunk);
    return descriptor;
}

int fsh_cuda_map_new(char *at, size_t bytes, const char **reason) {
    FSH_IN_CONTEXT;
    CUmemAllocationProp properties = chunk_properties();
    CUmemGenericAllocationHandle chunk = 0;
    CUresult result = fsh_driver.cuMemCreate(&chunk, bytes, &properties, 0);
    if (!fsh_driver_succeeded(result, "allocating GPU memory", reason)) return -1;
    return map_and_export(at, bytes, chunk, reason);
}

int fsh_cuda_map_alias(char *at, void *buffer, size_t bytes, const char **reason) {
    FSH_IN_CONTEXT;
    CUmemGenericAllocationHandle chunk = 0;
    CUresult result = fsh_driver.cuMemRetainAllocationHandle(&chunk, buffer);
    if (!fsh_driver_succeeded(result, "the buffer is not from cuMemCreate", reason)) return -1;
    return map_and_export(at, bytes, chunk, reason);
}

bool fsh_cuda_map_shared(char *at, int descriptor, size_t bytes, const char **reason) {
    FSH_IN_CONTEXT;
    CUmemGenericAllocationHandle chunk = 0;
    CUresult result =
        fsh_driver.cuMemImportFromShareableHandle(&chunk, (void *)(intptr_t)descriptor, DESCRIPTOR);
    if (!fsh_driver_succeeded(result, "importing another PE's GPU memory", reason)) return false;
    bool is_mapped = map(at, bytes, chunk, reason);
    fsh_driver.cuMemRelease(chunk);
    return is_mapped;
}
