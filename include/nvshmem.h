/* NVSHMEM 3.4's names, as a thin layer over shmem.h and shmemx.h. docs/nvshmem.md lists what
 * differs. */
#pragma once

/* NVSHMEM's headers include these, and programs have come to rely on that. */
#ifndef __CUDACC_RTC__
#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
#endif
#if __has_include(<cuda.h>)
#include <cuda.h>
#endif
#if defined(__cplusplus) && __has_include(<cuda_fp16.h>) && __has_include(<cuda_bf16.h>)
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#endif

#include "shmemx.h"

#include "generated/nvshmem_names.h"

#define NVSHMEM_MAJOR_VERSION SHMEM_MAJOR_VERSION
#define NVSHMEM_MINOR_VERSION SHMEM_MINOR_VERSION
#define NVSHMEM_MAX_NAME_LEN SHMEM_MAX_NAME_LEN
#define NVSHMEM_VENDOR_STRING SHMEM_VENDOR_STRING

/* The release whose interface this is. */
#define NVSHMEM_VENDOR_MAJOR_VERSION 3
#define NVSHMEM_VENDOR_MINOR_VERSION 4
#define NVSHMEM_VENDOR_PATCH_VERSION 5
#define NVSHMEM_VENDOR_VERSION 30405

typedef enum {
    NVSHMEM_CMP_EQ = SHMEM_CMP_EQ,
    NVSHMEM_CMP_NE = SHMEM_CMP_NE,
    NVSHMEM_CMP_GT = SHMEM_CMP_GT,
    NVSHMEM_CMP_LE = SHMEM_CMP_LE,
    NVSHMEM_CMP_LT = SHMEM_CMP_LT,
    NVSHMEM_CMP_GE = SHMEM_CMP_GE
} nvshmemx_cmp_type_t;

typedef enum {
    NVSHMEM_SIGNAL_SET = SHMEM_SIGNAL_SET,
    NVSHMEM_SIGNAL_ADD = SHMEM_SIGNAL_ADD
} nvshmemx_signal_op_t;

enum {
    NVSHMEM_THREAD_SINGLE = SHMEM_THREAD_SINGLE,
    NVSHMEM_THREAD_FUNNELED = SHMEM_THREAD_FUNNELED,
    NVSHMEM_THREAD_SERIALIZED = SHMEM_THREAD_SERIALIZED,
    NVSHMEM_THREAD_MULTIPLE = SHMEM_THREAD_MULTIPLE
};

/* A call that fails returns some value other than the first. */
enum nvshmemx_status {
    NVSHMEMX_SUCCESS,
    NVSHMEMX_ERROR_INVALID_VALUE,
    NVSHMEMX_ERROR_OUT_OF_MEMORY,
    NVSHMEMX_ERROR_NOT_SUPPORTED,
    NVSHMEMX_ERROR_SYMMETRY,
    NVSHMEMX_ERROR_GPU_NOT_SELECTED,
    NVSHMEMX_ERROR_COLLECTIVE_LAUNCH_FAILED,
    NVSHMEMX_ERROR_INTERNAL
};

#include "nvshmem_teams.h"

#define nvshmem_malloc shmemx_gpu_malloc
#define nvshmem_calloc shmemx_gpu_calloc
#define nvshmem_align shmemx_gpu_align
#define nvshmem_free shmem_free

#define nvshmem_sync shmem_team_sync
#define nvshmemx_sync_warp shmemx_team_sync_warp
#define nvshmemx_sync_block shmemx_team_sync_block
#define nvshmemx_sync_on_stream shmemx_team_sync_on_stream

#define nvshmemx_buffer_register shmemx_buffer_register
#define nvshmemx_buffer_unregister shmemx_buffer_unregister
#define nvshmemx_buffer_unregister_all shmemx_buffer_unregister_all
#define nvshmemx_buffer_register_symmetric shmemx_buffer_register_symmetric
#define nvshmemx_buffer_unregister_symmetric shmemx_buffer_unregister_symmetric
#define nvshmemx_cumodule_init shmemx_cumodule_init
#define nvshmemx_cumodule_finalize shmemx_cumodule_finalize
#define nvshmemx_culibrary_init shmemx_culibrary_init
#define nvshmemx_culibrary_finalize shmemx_culibrary_finalize
#define nvshmemx_collective_launch shmemx_collective_launch
#define nvshmemx_collective_launch_query_gridsize shmemx_collective_launch_query_gridsize

/* Programs count on this barrier to finish an init that came before the choice of a device. */
FARSHMEM_WRAPPER void nvshmem_barrier_all(void) {
#if !FARSHMEM_DEVICE_PASS
    (void)shmemx_gpu_start();
#endif
    shmem_barrier_all();
}

/* There is no multicast mapping. */
FARSHMEM_WRAPPER void *nvshmemx_mc_ptr(nvshmem_team_t team, const void *ptr) {
    (void)team, (void)ptr;
    return 0;
}

FARSHMEM_WRAPPER void nvshmem_info_get_version(int *major, int *minor) {
    *major = NVSHMEM_MAJOR_VERSION;
    *minor = NVSHMEM_MINOR_VERSION;
}

FARSHMEM_WRAPPER void nvshmem_info_get_name(char *name) {
    for (size_t i = 0; i < sizeof NVSHMEM_VENDOR_STRING; i++) name[i] = NVSHMEM_VENDOR_STRING[i];
}

FARSHMEM_WRAPPER void nvshmemx_vendor_get_version_info(int *major, int *minor, int *patch) {
    *major = NVSHMEM_VENDOR_MAJOR_VERSION;
    *minor = NVSHMEM_VENDOR_MINOR_VERSION;
    *patch = NVSHMEM_VENDOR_PATCH_VERSION;
}

#if FARSHMEM_HAS_HOST
#include "nvshmemx_init.h"

static inline void *nvshmem_realloc(void *ptr, size_t size) {
    return ptr ? shmem_realloc(ptr, size) : shmemx_gpu_malloc(size);
}
#endif
