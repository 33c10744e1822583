// What nvcc gives every .cu file without being asked, in plain C++.
#pragma once

#include <algorithm>
#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <math.h>
#include <type_traits>

#include "emulator.h"
#include "overloads.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.

// The one pass is the device's.
#define __CUDACC__ 1
#define __CUDA_ARCH__ 800

// The marks are for tests/emulator/compile.
#undef __global__
#undef __host__
#undef __shared__
#undef __constant__
#undef __forceinline__
#undef __launch_bounds__
#undef __grid_constant__
#define __global__ MARK_GLOBAL
#define __host__ MARK_HOST
#define __shared__ MARK_SHARED
#define __constant__ MARK_CONSTANT
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __grid_constant__

constexpr int warpSize = emulator::WARP_SIZE;

// ---- Time and ending ----

inline uint64_t emulated_clock_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

[[noreturn]] inline void emulated_exit_thread() { emulator::exit_thread(); }
[[noreturn]] inline void __trap() { emulator::fail("a kernel trapped"); }
inline long long clock64() { return static_cast<long long>(emulated_clock_ns()); }
inline void __nanosleep(unsigned ns) { emulator::sleep(ns); }

// ---- Blocks and warps ----

inline void __syncthreads() { emulator::sync_block(true); }
inline int __syncthreads_count(int vote) { return emulator::sync_block(vote).yes; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

// Inlined, so that each use is a place of its own in the code.
__attribute__((always_inline)) inline unsigned __activemask() { return emulator::converge(); }
inline void __syncwarp(unsigned mask = ~0U) { emulator::sync_warp(mask, 0); }

namespace emulator {

template <class To, class From> To bits_as(From from) {
    To to{};
    memcpy(static_cast<void *>(&to), &from, std::min(sizeof to, sizeof from));
    return to;
}

} // namespace emulator

template <class T> T __shfl_sync(unsigned mask, T value, unsigned from, int width = warpSize) {
    static_assert(sizeof(T) <= sizeof(uint64_t));
    auto &exchanged = emulator::sync_warp(mask, emulator::bits_as<uint64_t>(value));
    from = emulator::lane() / width * width + from % width;
    // The GPU gives an undefined value from a lane that is not there.
    return emulator::bits_as<T>(exchanged.lanes >> from & 1 ? exchanged.values[from] : ~0ULL / 3);
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned bits, int width = warpSize) {
    return __shfl_sync(mask, value, emulator::lane() ^ bits, width);
}

template <class T> T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
    unsigned lane = emulator::lane() % width;
    return __shfl_sync(mask, value, lane >= by ? lane - by : lane, width);
}

template <class T> T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = warpSize) {
    unsigned lane = emulator::lane() % width;
    return __shfl_sync(mask, value, lane + by < unsigned(width) ? lane + by : lane, width);
}

namespace emulator {

inline unsigned lanes_with_value(const LaneValues &exchanged, uint64_t value) {
    unsigned lanes = 0;
    for (int i = 0; i < WARP_SIZE; i++) lanes |= unsigned(exchanged.values[i] == value) << i;
    return lanes & exchanged.lanes;
}

} // namespace emulator

inline unsigned __ballot_sync(unsigned mask, int vote) {
    return emulator::lanes_with_value(emulator::sync_warp(mask, vote != 0), 1);
}

inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T> unsigned __match_any_sync(unsigned mask, T value) {
    auto bits = emulator::bits_as<uint64_t>(value);
    return emulator::lanes_with_value(emulator::sync_warp(mask, bits), bits);
}

// ---- Memory ----

inline void __threadfence_system() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __threadfence_system(); }
inline void __threadfence_block() { __threadfence_system(); }

inline bool __isGlobal(const void *address) { return emulator::is_allocated(address); }

template <class T> T __ldg(const T *from) { return *from; }
template <class T> void __stcs(T *to, T value) { *to = value; }
template <class T> T __ldcg(const T *from) { return *from; }

namespace emulator {

// As a parameter's type, it leaves T to be deduced from the pointer.
template <class T> using Operand = std::common_type_t<T>;

template <class T, class Change> T update(T *word, Change change) {
    check_atomic(word);
    T old, changed;
    __atomic_load(word, &old, __ATOMIC_RELAXED);
    do changed = change(old);
    while (
        !__atomic_compare_exchange(word, &old, &changed, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return old;
}

} // namespace emulator

#define EMULATED_ATOMIC(name, result)                                                              \
    template <class T> T name(T *word, emulator::Operand<T> value) {                               \
        return emulator::update(word, [&]([[maybe_unused]] T old) -> T { return result; });        \
    }
EMULATED_ATOMIC(atomicAdd, old + value)
EMULATED_ATOMIC(atomicSub, old - value)
EMULATED_ATOMIC(atomicExch, value)
EMULATED_ATOMIC(atomicMin, std::min(old, value))
EMULATED_ATOMIC(atomicMax, std::max(old, value))
EMULATED_ATOMIC(atomicAnd, (old & value))
EMULATED_ATOMIC(atomicOr, old | value)
EMULATED_ATOMIC(atomicXor, old ^ value)
EMULATED_ATOMIC(atomicInc, old >= value ? 0 : old + 1)

template <class T> T atomicCAS(T *word, emulator::Operand<T> wanted, emulator::Operand<T> value) {
    return emulator::update(word, [&](T old) { return old == wanted ? value : old; });
}

// ---- Arithmetic ----

template <class A, class B> std::common_type_t<A, B> min(A a, B b) { return b < a ? b : a; }
template <class A, class B> std::common_type_t<A, B> max(A a, B b) { return a < b ? b : a; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(unsigned x) { return __builtin_ffs(static_cast<int>(x)); }
inline int __ffsll(unsigned long long x) { return __builtin_ffsll(static_cast<long long>(x)); }
inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(unsigned long long x) { return x ? __builtin_clzll(x) : 64; }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return static_cast<unsigned>((uint64_t{high} << 32 | low) >> shift % 32);
}

inline float __uint_as_float(unsigned x) { return emulator::bits_as<float>(x); }
inline float __int_as_float(int x) { return emulator::bits_as<float>(x); }
inline float __fdiv_rn(float x, float y) { return x / y; }
inline double __ddiv_rn(double x, double y) { return x / y; }
inline unsigned __float_as_uint(float x) { return emulator::bits_as<unsigned>(x); }
inline int __float_as_int(float x) { return emulator::bits_as<int>(x); }
inline double __longlong_as_double(long long x) { return emulator::bits_as<double>(x); }
inline long long __double_as_longlong(double x) { return emulator::bits_as<long long>(x); }

// NOLINTEND(bugprone-reserved-identifier)
