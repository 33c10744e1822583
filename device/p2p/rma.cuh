// Put and get, for a thread, a warp or a block. A group synchronises before it starts, so that the
// source is fully written, and after it ends, so that any one of its threads may then signal or
// quiet. A short copy to a direct peer is inline, and all else is a call.
#pragma once

#include "../proxy/transfer.cuh"
#include "atomics.cuh"
#include "lent_memory.cuh"

namespace farshmem {

// Under -rdc a kernel's launch bounds do not reach its callees, so these must fit the lowest
// register limit.
#ifdef __CUDACC_RDC__
constexpr bool kIsRdc = true;
#else
constexpr bool kIsRdc = false;
#endif

FARSHMEM_INLINE bool is_direct_range(const void *address, size_t bytes, int pe) {
    const bool is_known = is_known_range(address, bytes);
    return FARSHMEM_LIKELY(is_direct(pe) & is_known);
}

// mapped_address for a range of the program's, which it checks. The usual case takes one branch.
template <class Type>
FARSHMEM_INLINE Type *checked_mapped_address(const char *call, Type *address, size_t bytes,
                                             int pe) {
    if (is_direct_range(address, bytes, pe)) return direct_address(address, pe);
    check_address_inline(call, address, bytes);
    return mapped_address(address, pe);
}

template <class Group, LoadMode mode>
FARSHMEM_INLINE void copy_mapped(void *to, const void *from, size_t bytes) {
    if (copy_through_loan(Group{}, to, from, bytes)) return;
    copy_inline<Group, mode, kIsRdc, false>(to, from, bytes);
}

// One thread's slice of a put. The address may be null when there is nothing to move.
template <class Group>
FARSHMEM_NOINLINE_32_REGS void put_slice(const char *call, void *dest, const void *source,
                                         size_t bytes, int pe, uint32_t flags) {
    if (void *mapped = checked_mapped_address(call, dest, bytes, pe); FARSHMEM_LIKELY(mapped))
        return copy_mapped<Group, kCached>(mapped, source, bytes);
    transfer<Group, true>(call, dest, source, bytes, pe, flags);
}

template <class Group>
FARSHMEM_NOINLINE_32_REGS void get_slice(const char *call, void *dest, const void *source,
                                         size_t bytes, int pe, uint32_t flags) {
    if (const void *mapped = checked_mapped_address(call, source, bytes, pe);
        FARSHMEM_LIKELY(mapped))
        return copy_mapped<Group, kUncached>(dest, mapped, bytes);
    transfer<Group, false>(call, source, dest, bytes, pe, flags);
}

// The inline part of a put or a get. False, with nothing done, unless it is short and direct.
template <class Group, bool is_put>
FARSHMEM_INLINE bool move_short(void *dest, const void *source, size_t bytes, int pe) {
    constexpr LoadMode mode = is_put ? kCached : kUncached;
    pe = unhoisted(pe);
    // A peer's address is aligned as the caller's own is.
    const auto odd = unsigned(to_integer(dest) | to_integer(source) | bytes | 16);
    const unsigned width = odd & -odd;
    const unsigned row = width * (Group::coalescing_width > 1 ? unhoisted(Group::size()) : 1);
    const unsigned at = width * (Group::coalescing_width > 1 ? unhoisted(Group::rank()) : 0);
    const bool is_fast = is_direct_range(is_put ? dest : source, bytes, pe);
    if (FARSHMEM_UNLIKELY(!is_fast | (bytes > kShortWords<mode> * row))) return false;
    if (at >= unsigned(bytes)) return true;
    auto *to = static_cast<char *>(is_put ? direct_address(dest, pe) : dest);
    const auto *from = static_cast<const char *>(is_put ? source : direct_address(source, pe));
    copy_short<mode>(to + at, from + at, width, row, unsigned(bytes) - at);
    return true;
}

// The local side may be any memory, but if it is in the heap it too must keep to its block.
FARSHMEM_INLINE void check_blocks_of_copy(const char *call, const void *dest, const void *source,
                                          size_t bytes) {
    check_block(call, dest, bytes);
    check_block(call, source, bytes);
}

template <class Group, uint32_t flags = FARSHMEM_CODE_ANSWERED>
FARSHMEM_INLINE void put(const char *call, void *dest, const void *source, size_t bytes, int pe) {
    check_blocks_of_copy(call, dest, source, bytes);
    Group::sync();
    if (FARSHMEM_UNLIKELY((!move_short<Group, true>(dest, source, bytes, pe))))
        put_slice<Group>(call, dest, source, bytes, pe, flags);
    Group::sync();
}

template <class Group, uint32_t flags = FARSHMEM_CODE_ANSWERED>
FARSHMEM_INLINE void get(const char *call, void *dest, const void *source, size_t bytes, int pe) {
    check_blocks_of_copy(call, dest, source, bytes);
    Group::sync();
    if (FARSHMEM_UNLIKELY((!move_short<Group, false>(dest, source, bytes, pe))))
        get_slice<Group>(call, dest, source, bytes, pe, flags);
    Group::sync();
}

template <class Group, uint32_t flags = FARSHMEM_CODE_ANSWERED>
FARSHMEM_INLINE void put_signal(const char *call, void *dest, const void *source, size_t bytes,
                                uint64_t *sig_addr, uint64_t signal, int sig_op, int pe) {
    put<Group, flags | FARSHMEM_CODE_MORE>(call, dest, source, bytes, pe);
    if (Group::rank() == 0) signal_op<FARSHMEM_CODE_SIGNAL>(call, sig_addr, signal, sig_op, pe);
}

template <class Group>
FARSHMEM_INLINE void put_nbi(const char *call, void *dest, const void *source, size_t bytes,
                             int pe) {
    put<Group, 0>(call, dest, source, bytes, pe);
}

template <class Group>
FARSHMEM_INLINE void get_nbi(const char *call, void *dest, const void *source, size_t bytes,
                             int pe) {
    get<Group, 0>(call, dest, source, bytes, pe);
}

template <class Group>
FARSHMEM_INLINE void put_signal_nbi(const char *call, void *dest, const void *source, size_t bytes,
                                    uint64_t *sig_addr, uint64_t signal, int sig_op, int pe) {
    put_signal<Group, 0>(call, dest, source, bytes, sig_addr, signal, sig_op, pe);
}

} // namespace farshmem
