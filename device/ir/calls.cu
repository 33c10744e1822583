// The device calls, for compilers that cannot read the headers. clang makes LLVM bitcode of this
// file, and nvcc LTO-IR.

// Inlining is left to the linker, or each of thousands of names would get a copy of its whole path.
#ifdef __NVCC__
#undef __forceinline__
#define __forceinline__ inline // NOLINT(bugprone-reserved-identifier)
#endif

#include <nvshmemx_regions.h>

#include "../coll/maxloc.cuh"
#include "../p2p/real_atomics.cuh"
#include "once.cuh"
#include "put_signal.cuh"
#include "reductions.cuh"

struct alignas(2) __half {
    uint16_t bits;
};

struct alignas(2) __nv_bfloat16 {
    uint16_t bits;
};

struct double2;

#include "generated/calls.cuh"
