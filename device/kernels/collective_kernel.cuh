// What the kernels of collectives have in common.
#pragma once

#include "device/coll/team.cuh"
#include "requests.h"

#define KERNEL(name, max_threads, min_blocks, ...)                                                 \
    extern "C" __global__ void __launch_bounds__(max_threads, min_blocks)                          \
        name(const __grid_constant__ farshmem_collective c,                                        \
             const __grid_constant__ farshmem_call_name call, ##__VA_ARGS__)

namespace farshmem {

// Spares the instructions that blocks of any shape need; and a register, if `threads` is not 0.
FARSHMEM_INLINE void assume_one_dimension([[maybe_unused]] unsigned threads = 0) {
#ifndef FARSHMEM_EMULATED
    if (threads) __builtin_assume(blockDim.x == threads);
    __builtin_assume(threadIdx.y == 0);
    __builtin_assume(threadIdx.z == 0);
    __builtin_assume(blockDim.y == 1);
    __builtin_assume(blockDim.z == 1);
#endif
}

// Only once this kernel's end needs no other block to find room, on any member. The next one could
// fill the GPU, and so keep that block out.
FARSHMEM_INLINE void let_next_kernel_start() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && !defined(FARSHMEM_EMULATED)
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Says that this call is over: to a host that destroys the team, and to the team's next call, which
// may be waiting in another stream. The release pairs with the start of that call's kernel.
FARSHMEM_INLINE void mark_finished(const farshmem_collective &c, const farshmem_call_name &name) {
    if (!c.sequence || Block::rank() != 0) return;
    store_release_on_gpu(&record_of(name.text, c.team)->finished, c.sequence);
}

} // namespace farshmem
