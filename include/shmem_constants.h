/* The constants and handle types of OpenSHMEM 1.6 and of our extensions. Programs get them through
 * shmem.h. Valid in C, C++ and NVRTC; where NVSHMEM has the same constant, the values agree. */
#pragma once

#ifndef __CUDACC_RTC__
#include <stddef.h>
#endif

#define SHMEM_MAJOR_VERSION 1
#define SHMEM_MINOR_VERSION 6
#define SHMEM_MAX_NAME_LEN 256
#define SHMEM_VENDOR_STRING "farshmem"

#define SHMEM_THREAD_SINGLE 0
#define SHMEM_THREAD_FUNNELED 1
#define SHMEM_THREAD_SERIALIZED 2
#define SHMEM_THREAD_MULTIPLE 3

#define SHMEM_CMP_EQ 0
#define SHMEM_CMP_NE 1
#define SHMEM_CMP_GT 2
#define SHMEM_CMP_LE 3
#define SHMEM_CMP_LT 4
#define SHMEM_CMP_GE 5

#define SHMEM_SIGNAL_SET 9
#define SHMEM_SIGNAL_ADD 10

#define SHMEM_MALLOC_ATOMICS_REMOTE 1L
#define SHMEM_MALLOC_SIGNAL_REMOTE 2L

/* Teams. A handle is a 32-bit number that means the same on the host and in kernels. */
typedef int shmem_team_t;

#define SHMEM_TEAM_INVALID (-1)
#define SHMEM_TEAM_WORLD 0
#define SHMEM_TEAM_SHARED 1          /* the PEs whose host heaps are mapped here */
#define SHMEMX_TEAM_NODE 2           /* the PEs of this node */
#define SHMEMX_TEAM_SAME_MYPE_NODE 3 /* the PEs that have this PE's rank in their nodes */
#define SHMEMX_TEAM_SAME_GPU 4       /* the PEs that use this PE's GPU */
#define SHMEMX_TEAM_GPU_LEADERS 5    /* the first PE of each GPU */
#define SHMEMX_TEAM_GPU_SHARED 6     /* the PEs whose GPU heaps are mapped here */

/* The library touches only the fields that a call's mask names, so that fields can be added. */
typedef struct {
    int num_contexts;
} shmem_team_config_t;

#define SHMEM_TEAM_NUM_CONTEXTS 1L

/* Contexts and sessions. */
typedef struct farshmem_context *shmem_ctx_t;

#define SHMEM_CTX_INVALID ((shmem_ctx_t)0)
#define SHMEM_CTX_DEFAULT ((shmem_ctx_t)1)

#define SHMEM_CTX_SERIALIZED 1L
#define SHMEM_CTX_PRIVATE 2L
#define SHMEM_CTX_NOSTORE 4L

typedef struct {
    size_t total_ops;
} shmem_ctx_session_config_t;

#define SHMEM_CTX_SESSION_BATCH 1L     /* an option */
#define SHMEM_CTX_SESSION_TOTAL_OPS 1L /* a bit of the configuration mask */

/* The work arrays of the deprecated active-set collectives. Programs have these sizes compiled in,
 * so they can never grow. */
#define SHMEM_SYNC_VALUE 0L
#define SHMEM_SYNC_SIZE 64
#define SHMEM_BARRIER_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_BCAST_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_COLLECT_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_REDUCE_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_ALLTOALL_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_ALLTOALLS_SYNC_SIZE SHMEM_SYNC_SIZE
#define SHMEM_REDUCE_MIN_WRKDATA_SIZE 16

/* Deprecated spellings, which the standard still requires. */
#define _SHMEM_MAJOR_VERSION SHMEM_MAJOR_VERSION
#define _SHMEM_MINOR_VERSION SHMEM_MINOR_VERSION
#define _SHMEM_MAX_NAME_LEN SHMEM_MAX_NAME_LEN
#define _SHMEM_VENDOR_STRING SHMEM_VENDOR_STRING
#define _SHMEM_CMP_EQ SHMEM_CMP_EQ
#define _SHMEM_CMP_NE SHMEM_CMP_NE
#define _SHMEM_CMP_GT SHMEM_CMP_GT
#define _SHMEM_CMP_LE SHMEM_CMP_LE
#define _SHMEM_CMP_LT SHMEM_CMP_LT
#define _SHMEM_CMP_GE SHMEM_CMP_GE
#define _SHMEM_SYNC_VALUE SHMEM_SYNC_VALUE
#define _SHMEM_BARRIER_SYNC_SIZE SHMEM_BARRIER_SYNC_SIZE
#define _SHMEM_BCAST_SYNC_SIZE SHMEM_BCAST_SYNC_SIZE
#define _SHMEM_COLLECT_SYNC_SIZE SHMEM_COLLECT_SYNC_SIZE
#define _SHMEM_REDUCE_SYNC_SIZE SHMEM_REDUCE_SYNC_SIZE
#define _SHMEM_REDUCE_MIN_WRKDATA_SIZE SHMEM_REDUCE_MIN_WRKDATA_SIZE

/* How data reaches a PE. */
typedef enum {
    SHMEMX_PATH_NONE,   /* not a symmetric address, or no such PE */
    SHMEMX_PATH_MAPPED, /* loads and stores */
    SHMEMX_PATH_RDMA,   /* a NIC moves the bytes, with no copy */
    SHMEMX_PATH_STAGED  /* the bytes pass through host buffers */
} shmemx_path_t;
