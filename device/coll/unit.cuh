// Collectives handle data in units of 16 bytes, which hold whole elements of every type.
#pragma once

#include "../abi/teams.h"
#include "../p2p/copy.cuh"

namespace farshmem {

using Unit = uint4;
constexpr unsigned kUnitBytes = sizeof(Unit);

// How many members' data a thread has in flight at once: 16 registers' worth. The library's own
// kernels have twice that for packets.
constexpr int kMembersAtOnce = 4;
#ifdef FARSHMEM_OWN_KERNELS
constexpr int kPacketsAtOnce = 4;
#else
constexpr int kPacketsAtOnce = 2;
#endif

FARSHMEM_INLINE size_t units_in(size_t bytes) { return (bytes + kUnitBytes - 1) / kUnitBytes; }

FARSHMEM_INLINE bool is_whole_unit(const void *at, size_t bytes) {
    return FARSHMEM_LIKELY(reinterpret_cast<uintptr_t>(at) % kUnitBytes == 0 &&
                           bytes >= kUnitBytes);
}

// The first `bytes` of a unit, as words of type Word. The rest is zero.
template <class Word> FARSHMEM_INLINE Unit load_words(const char *from, unsigned bytes) {
    uint32_t lanes[4] = {};
    FARSHMEM_UNROLL
    for (unsigned at = 0; at < kUnitBytes; at += sizeof(Word))
        if (at < bytes)
            lanes[at / 4] |= uint32_t{*reinterpret_cast<const Word *>(from + at)} << at % 4 * 8;
    return {lanes[0], lanes[1], lanes[2], lanes[3]};
}

template <class Word> FARSHMEM_INLINE void store_words(char *to, Unit unit, unsigned bytes) {
    const uint32_t lanes[4] = {unit.x, unit.y, unit.z, unit.w};
    FARSHMEM_UNROLL
    for (unsigned at = 0; at < kUnitBytes; at += sizeof(Word))
        if (at < bytes) *reinterpret_cast<Word *>(to + at) = Word(lanes[at / 4] >> at % 4 * 8);
}

FARSHMEM_NOINLINE_64_REGS Unit load_partial_unit(const char *from, unsigned bytes) {
    return misalignment(from, from, bytes) % 4 ? load_words<uint8_t>(from, bytes)
                                               : load_words<uint32_t>(from, bytes);
}

FARSHMEM_NOINLINE_64_REGS void store_partial_unit(char *to, Unit unit, unsigned bytes) {
    if (misalignment(to, to, bytes) % 4) return store_words<uint8_t>(to, unit, bytes);
    store_words<uint32_t>(to, unit, bytes);
}

// Each touches a whole unit, or the `left` bytes that remain of the buffer, at any alignment. With
// `is_whole`, the unit is known to be aligned and of full length.
template <bool is_whole = false> FARSHMEM_INLINE Unit load_unit(const char *from, size_t left) {
    if (is_whole || is_whole_unit(from, left)) return *reinterpret_cast<const Unit *>(from);
    return load_partial_unit(from, unsigned(min_of(left, kUnitBytes)));
}

template <bool is_whole = false> FARSHMEM_INLINE void store_unit(char *to, Unit unit, size_t left) {
    if (is_whole || is_whole_unit(to, left))
        *reinterpret_cast<Unit *>(to) = unit;
    else
        store_partial_unit(to, unit, unsigned(min_of(left, kUnitBytes)));
}

struct Span : farshmem_span {
    __device__ Span part(unsigned index, unsigned count) const {
        const farshmem_span part = farshmem_part_of(bytes, index, count);
        return {begin + part.begin, part.bytes};
    }
};

} // namespace farshmem
