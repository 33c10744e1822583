// The one copy routine, for a thread, a warp or a block. A copy's speed is the bytes in flight over
// the memory's latency, so each thread issues several wide loads before its first store.
#pragma once

#include "group.cuh"

namespace farshmem {

// A caller's own data may be in any address space, and in the L1 cache. What another PE or the host
// writes is read past that cache, which could hold an old copy.
enum LoadMode { kCached, kUncached };

template <LoadMode mode, class Word> FARSHMEM_INLINE Word read(const Word *at) {
    if constexpr (mode == kUncached)
        return raw::load(at);
    else
        return *at;
}

// Hides a value from the optimizer, which would otherwise keep each offset from it in a register.
FARSHMEM_INLINE size_t opaque(size_t value) {
#ifndef FARSHMEM_EMULATED
    asm("" : "+l"(value));
#endif
    return value;
}

// Keeps what is computed from a value inside the caller's loop. Hoisted out of it, that would take
// registers during the calls in the loop too, on top of the callee's own.
template <class Type> FARSHMEM_INLINE Type unhoisted(Type value) {
#ifndef FARSHMEM_EMULATED
    if constexpr (sizeof value == 8)
        asm volatile("" : "+l"(value));
    else
        asm volatile("" : "+r"(value));
#endif
    return value;
}

// Whether a batch has a word at `offset`. If clang could relate these tests to each other, it would
// make a path for each number of words, with stores that hold up the last load.
FARSHMEM_INLINE bool is_in_batch(unsigned offset, unsigned left) {
#ifdef __CUDA__
    left = unhoisted(left);
#endif
    return offset < left;
}

// An index in two parts. Added to a pointer, the second stays a constant offset in the instruction.
struct Index {
    size_t first;
    unsigned offset;

    __device__ operator size_t() const { return first + offset; }
    template <class Type> __device__ Type *in(Type *array) const {
        return (array + first) + offset;
    }
};

// Eight vectors fill half of the 64 registers that a block of 1024 threads may use.
constexpr int kVectorsInFlight = 8;
constexpr int kUnalignedLoadsInFlight = 5;
constexpr int kWordsInFlight = 4;

// Calls store(i, load(i)) for each i below `count`, with `depth` loads in flight in each thread.
// A warp takes a tile at a time, so that a batch's addresses differ by constants and cost no
// registers.
template <class Group, int depth, class Load, class Store>
FARSHMEM_INLINE void copy_in_batches(size_t count, Load load, Store store) {
    constexpr unsigned step = Group::coalescing_width;
    auto copy_batch = [&](size_t first, unsigned left, bool is_whole) FARSHMEM_DEBUG_INLINE {
        decltype(load(Index{})) held[depth] = {};
        FARSHMEM_UNROLL
        for (unsigned k = 0; k < depth; k++)
            if (k == 0 || is_whole || is_in_batch(k * step, left))
                held[k] = load(Index{first, k * step});
        FARSHMEM_UNROLL
        for (unsigned k = 0; k < depth; k++)
            if (k == 0 || is_whole || is_in_batch(k * step, left))
                store(Index{first, k * step}, held[k]);
    };
    size_t turn = Group::rank();
    auto tile = [&]() FARSHMEM_DEBUG_INLINE { return (turn - turn % step) * depth; };
    // Whole tiles need no test for each word, which pays for a second loop where those are many.
    FARSHMEM_NO_UNROLL
    for (; depth == kVectorsInFlight && tile() + depth * step <= count; turn += Group::size())
        copy_batch(opaque(tile() + turn % step), depth * step, true);
    FARSHMEM_NO_UNROLL
    for (;; turn += Group::size()) {
        const size_t start = tile() + turn % step;
        if (start >= count) return;
        copy_batch(opaque(start), unsigned(min_of(count - start, depth * step)), false);
    }
}

template <class Group, LoadMode mode, class Word, int depth>
FARSHMEM_INLINE void copy_words(void *to, const void *from, size_t bytes) {
    copy_in_batches<Group, depth>(
        bytes / sizeof(Word),
        [=](Index i)
            FARSHMEM_DEBUG_INLINE { return read<mode>(i.in(static_cast<const Word *>(from))); },
        [=](Index i, Word word) FARSHMEM_DEBUG_INLINE { *i.in(static_cast<Word *>(to)) = word; });
}

// With a fifth vector, the bitcode's copy by a block fills 40 registers. With four, the assembler
// would aim for 32, and spill the kernel's own variables.
template <class Group> constexpr int kLeanVectorsInFlight = kVectorsInFlight / 2;
#ifdef __CUDA__
template <> inline constexpr int kLeanVectorsInFlight<Block> = 5;
#endif

// An aligned vector and the eight bytes on one side of it, which hold any 16 bytes that overlap
// both.
struct UnalignedLoad {
    uint4 vector;
    uint64_t neighbour;

    // `skew` is 1..7 for the bytes after the vector, and 8..15 for those before it.
    __device__ FARSHMEM_DEBUG_INLINE uint4 window(unsigned skew) const {
        const unsigned low = unsigned(neighbour), high = unsigned(neighbour >> 32),
                       bits = skew % 4 * 8;
        const bool before = skew & 8, by4 = skew & 4;
        const unsigned a = before ? low : vector.x, b = before ? high : vector.y;
        const unsigned c = before ? vector.x : vector.z, d = before ? vector.y : vector.w;
        const unsigned e = before ? vector.z : low, f = before ? vector.w : high;
        const unsigned w[5] = {by4 ? b : a, by4 ? c : b, by4 ? d : c, by4 ? e : d, by4 ? f : e};
        return {__funnelshift_r(w[0], w[1], bits), __funnelshift_r(w[1], w[2], bits),
                __funnelshift_r(w[2], w[3], bits), __funnelshift_r(w[3], w[4], bits)};
    }
};

// `to` is aligned and `from` is not, so each vector is shifted together in registers.
template <class Group, LoadMode mode, int depth>
FARSHMEM_INLINE void copy_unaligned(char *to, const char *from, size_t bytes, unsigned skew) {
    const auto *vectors = reinterpret_cast<const uint4 *>(from - skew) + skew / 8;
    const uint4 *neighbours = reinterpret_cast<const uint4 *>(from - skew + 8 + (skew < 8) * 8);
    copy_in_batches<Group, depth>(
        bytes / 16,
        [=](Index i) FARSHMEM_DEBUG_INLINE {
            return UnalignedLoad{read<mode>(i.in(vectors)),
                                 read<mode>(reinterpret_cast<const uint64_t *>(i.in(neighbours)))};
        },
        [=](Index i, const UnalignedLoad &held)
            FARSHMEM_DEBUG_INLINE { *i.in(reinterpret_cast<uint4 *>(to)) = held.window(skew); });
}

// The low bits that are set in either address or the length.
FARSHMEM_INLINE unsigned misalignment(const void *to, const void *from, size_t bytes) {
    return (reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from) | bytes) % 16;
}

// Uses the widest word that fits, so that an aligned element is never seen half written.
template <class Group, LoadMode mode>
FARSHMEM_INLINE void copy_narrow(char *to, const char *from, size_t bytes) {
    const unsigned odd = misalignment(to, from, bytes);
    if (odd % 8 == 0) return copy_words<Group, mode, uint64_t, kWordsInFlight>(to, from, bytes);
    if (odd % 4 == 0) return copy_words<Group, mode, uint32_t, kWordsInFlight>(to, from, bytes);
    if (odd % 2 == 0) return copy_words<Group, mode, uint16_t, kWordsInFlight>(to, from, bytes);
    copy_words<Group, mode, uint8_t, kWordsInFlight>(to, from, bytes);
}

// Copies the first `head` and the last `tail` bytes.
template <class Group, LoadMode mode>
FARSHMEM_INLINE void copy_ends(char *to, const char *from, size_t bytes, unsigned head,
                               unsigned tail) {
    FARSHMEM_NO_UNROLL
    for (int end = 0; end < 2; end++) {
        const size_t at = end ? bytes - tail : 0;
        copy_narrow<Group, mode>(to + at, from + at, end ? tail : head);
    }
}

template <class Group, LoadMode mode>
FARSHMEM_INLINE void copy_end_bytes(char *to, const char *from, size_t bytes, unsigned head,
                                    unsigned tail) {
    FARSHMEM_NO_UNROLL
    for (unsigned i = Group::rank(); i < head + tail; i += Group::size()) {
        const size_t at = i < head ? i : bytes - (head + tail - i);
        to[at] = char(read<mode>(reinterpret_cast<const uint8_t *>(from + at)));
    }
}

// A short copy is a matter of latency, so it is spread over all the threads, with no loop.
template <class Group, LoadMode mode, class Word>
FARSHMEM_INLINE bool copy_if_short(char *to, const char *from, size_t bytes) {
    const unsigned row = sizeof(Word) * Group::size();
    const unsigned first = sizeof(Word) * Group::rank(), second = first + row;
    if (bytes > 2 * row || misalignment(to, from, bytes) % sizeof(Word)) return false;
    const auto length = unsigned(bytes);
    Word held[2] = {};
    if (first < length) held[0] = read<mode>(reinterpret_cast<const Word *>(from + first));
    if (second < length) held[1] = read<mode>(reinterpret_cast<const Word *>(from + second));
    if (first < length) *reinterpret_cast<Word *>(to + first) = held[0];
    if (second < length) *reinterpret_cast<Word *>(to + second) = held[1];
    return true;
}

// The most words that a thread copies inline. A second trip to a peer would cost more than a call.
template <LoadMode mode> constexpr unsigned kShortWords = mode == kCached ? 4 : 2;

// A thread's words, which lie `row` bytes apart, two at a time. A loop here would stop the
// assembler from hoisting constants out of the caller's.
template <LoadMode mode, class Word>
FARSHMEM_INLINE void copy_pairs(char *to, const char *from, unsigned row, unsigned left) {
    FARSHMEM_UNROLL
    for (unsigned k = 0; k < kShortWords<mode> && (k == 0 || k * row < left); k += 2) {
        const unsigned first = k * row, second = first + row;
        Word held[2] = {read<mode>(reinterpret_cast<const Word *>(from + first))};
        if (is_in_batch(second, left))
            held[1] = read<mode>(reinterpret_cast<const Word *>(from + second));
        *reinterpret_cast<Word *>(to + first) = held[0];
        if (is_in_batch(second, left)) *reinterpret_cast<Word *>(to + second) = held[1];
    }
}

// The same with words of `width` bytes. Small enough to be inline in a kernel.
template <LoadMode mode>
FARSHMEM_INLINE void copy_short(char *to, const char *from, unsigned width, unsigned row,
                                unsigned left) {
    asm volatile("" ::: "memory"); // the caller's own accesses may have any type
    if (FARSHMEM_LIKELY(width & 16))
        copy_pairs<mode, uint4>(to, from, row, left);
    else if (width & 8)
        copy_pairs<mode, uint64_t>(to, from, row, left);
    else if (width & 4)
        copy_pairs<mode, uint32_t>(to, from, row, left);
    else if (width & 2)
        copy_pairs<mode, uint16_t>(to, from, row, left);
    else
        copy_pairs<mode, uint8_t>(to, from, row, left);
    asm volatile("" ::: "memory");
}

// Each thread of the group copies its share, and the caller synchronises the group. The ends are
// copied first, until the rest can be stored as vectors, with no load outside the source. A lean
// copy leaves registers to its callers: it has half as much in flight, and may move its ends as
// bytes.
template <class Group, LoadMode mode, bool is_lean = false, bool ends_are_bytes = is_lean>
FARSHMEM_INLINE void copy_inline(void *dest, const void *origin, size_t bytes) {
    constexpr int vectors = is_lean ? kLeanVectorsInFlight<Group> : kVectorsInFlight;
    auto *to = static_cast<char *>(dest);
    const auto *from = static_cast<const char *>(origin);
    if (!ends_are_bytes && (copy_if_short<Group, mode, uint4>(to, from, bytes) ||
                            copy_if_short<Group, mode, uint64_t>(to, from, bytes)))
        return;
    if (FARSHMEM_UNLIKELY(misalignment(to, from, bytes))) {
        unsigned head = -reinterpret_cast<uintptr_t>(to) % 16;
        const unsigned skew = reinterpret_cast<uintptr_t>(from + head) % 16;
        if (head < skew) head += 16;
        unsigned tail = (bytes - head) % 16;
        if (skew && tail < 16 - skew) tail += 16;
        if (bytes < 64 + kWordsInFlight * Group::size()) head = bytes, tail = 0;

        if constexpr (ends_are_bytes)
            copy_end_bytes<Group, mode>(to, from, bytes, head, tail);
        else
            copy_ends<Group, mode>(to, from, bytes, head, tail);
        to += head, from += head, bytes -= head + tail;
        if (skew)
            return copy_unaligned < Group, mode,
                   is_lean ? kUnalignedLoadsInFlight / 2
                           : kUnalignedLoadsInFlight > (to, from, bytes, skew);
    }
    copy_words<Group, mode, uint4, vectors>(to, from, bytes);
}

// Out of line, so that its invariants do not pile up in the registers of a caller's loop.
template <class Group, LoadMode mode = kCached>
FARSHMEM_NOINLINE_64_REGS void copy(void *dest, const void *origin, size_t bytes) {
    copy_inline<Group, mode>(dest, origin, bytes);
}

} // namespace farshmem
