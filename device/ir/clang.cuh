// The part of CUDA that the device code uses, for clang, which cannot read the headers of a toolkit
// newer than itself. Like NVRTC, it then has no C library either.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1

// The bitcode needs an assembler that has 16-byte atomic accesses, as Triton's does.
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 4

// The kernel's register limit is not known here, so copies are lean, as under -rdc. Puts, gets,
// signals and waits are all inline, as for sm_90a: the assembler serializes the matrix instructions
// of a kernel that makes calls.
#define __CUDACC_RDC__ 1
#define __CUDA_ARCH_SPECIFIC__ 1
#define __local_maxnreg__(registers)

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant, used)) // or a linker would drop the ABI version
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))

#include "../abi/rtc_types.h"

// Not a struct, which LLVM would load and store one member at a time.
using uint4 = unsigned __attribute__((ext_vector_type(4)));

// Read anew at each use, or LLVM would hold them in registers throughout the network's paths.
#define FARSHMEM_SPECIAL_REGISTER(name, ptx)                                                       \
    struct farshmem_##ptx {                                                                        \
        FARSHMEM_AXIS(ptx, x) FARSHMEM_AXIS(ptx, y) FARSHMEM_AXIS(ptx, z)                          \
    };                                                                                             \
    static constexpr __device__ farshmem_##ptx name;
#define FARSHMEM_AXIS(ptx, axis)                                                                   \
    __declspec(property(get = read_##axis)) unsigned axis;                                         \
    static __device__ unsigned read_##axis() {                                                     \
        unsigned value;                                                                            \
        asm volatile("mov.u32 %0, %%" #ptx "." #axis ";" : "=r"(value));                           \
        return value;                                                                              \
    }
FARSHMEM_SPECIAL_REGISTER(threadIdx, tid)
FARSHMEM_SPECIAL_REGISTER(blockIdx, ctaid)
FARSHMEM_SPECIAL_REGISTER(blockDim, ntid)
FARSHMEM_SPECIAL_REGISTER(gridDim, nctaid)

#define FARSHMEM_BUILTIN [[maybe_unused]] static __device__ __forceinline__

FARSHMEM_BUILTIN void *memcpy(void *to, const void *from, size_t bytes) {
    return __builtin_memcpy(to, from, bytes);
}

// A trap, since CUDA takes 92 MiB to load a module that can assert.
FARSHMEM_BUILTIN void __assertfail(const char *, const char *, unsigned, const char *, size_t) {
    asm volatile("trap;");
}

FARSHMEM_BUILTIN int __popc(unsigned x) { return __builtin_popcount(x); }
FARSHMEM_BUILTIN int __ffs(int x) { return __builtin_ffs(x); }
FARSHMEM_BUILTIN float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
FARSHMEM_BUILTIN double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
FARSHMEM_BUILTIN float __fdiv_rn(float x, float y) { return __nvvm_div_rn_f(x, y); }
FARSHMEM_BUILTIN double __ddiv_rn(double x, double y) { return __nvvm_div_rn_d(x, y); }
FARSHMEM_BUILTIN unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
    return unsigned((uint64_t{high} << 32 | low) >> bits % 32);
}

FARSHMEM_BUILTIN void __nanosleep(unsigned ns) { asm volatile("nanosleep.u32 %0;" ::"r"(ns)); }
FARSHMEM_BUILTIN void __syncwarp(unsigned lanes) { __nvvm_bar_warp_sync(lanes); }
FARSHMEM_BUILTIN int __syncthreads_count(int vote) { return __nvvm_bar0_popc(vote); }
FARSHMEM_BUILTIN unsigned __ballot_sync(unsigned lanes, int vote) {
    return __nvvm_vote_ballot_sync(lanes, vote);
}
FARSHMEM_BUILTIN unsigned __activemask() {
    unsigned lanes;
    asm volatile("activemask.b32 %0;" : "=r"(lanes));
    return lanes;
}

template <class Word> FARSHMEM_BUILTIN Word __shfl_sync(unsigned lanes, Word word, int from) {
    auto shuffle = [=](unsigned x) {
        return unsigned(__nvvm_shfl_sync_idx_i32(lanes, x, from, 31));
    };
    if constexpr (sizeof word == 8)
        return uint64_t{shuffle(word >> 32)} << 32 | shuffle(word);
    else
        return shuffle(word);
}

FARSHMEM_BUILTIN bool __isGlobal(const void *address) { return __nvvm_isspacep_global(address); }
FARSHMEM_BUILTIN bool __isShared(const void *address) { return __nvvm_isspacep_shared(address); }
FARSHMEM_BUILTIN size_t __cvta_generic_to_constant(const void *address) {
    return size_t((const __attribute__((address_space(4))) void *)address);
}
FARSHMEM_BUILTIN size_t __cvta_generic_to_local(const void *address) {
    return size_t((const __attribute__((address_space(5))) void *)address);
}
// NOLINTEND(bugprone-reserved-identifier)
