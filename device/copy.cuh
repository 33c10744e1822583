// The one copy routine, for a thread, a warp or a block. A copy's speed is the bytes in flight over
// the memory's latency, so each thread issues several wide loads before its first store.
#pragma once

#include "group.cuh"

namespace farshmem {

// A caller's own data may be in any address space, and in the L1 cache. What another PE or the host
// writes is read past that cache, which could hold an old copy.
enum Source { OWN, FOREIGN };

template <Source source, class W> FARSHMEM_INLINE W read(const W *at) {
    if constexpr (source == FOREIGN)
        return raw::load(at);
    else
        return *at;
}

// Calls store(i, load(i)) for each i below `count`, with `depth` loads in flight in each thread.
// A warp takes a tile at a time, so that a batch's addresses differ by constants and cost no
// registers.
template <class G, int depth, class Load, class Store>
FARSHMEM_INLINE void in_batches(size_t count, Load load, Store store) {
    constexpr unsigned step = G::abreast;
    FARSHMEM_NO_UNROLL
    for (size_t turn = G::rank();; turn += G::size()) {
        const size_t first = (turn - turn % step) * depth + turn % step;
        if (first >= count) return;
        const auto left = unsigned(lesser(count - first, depth * step));
        decltype(load(first)) held[depth] = {};
        FARSHMEM_UNROLL
        for (unsigned k = 0; k < depth; k++)
            if (k * step < left) held[k] = load(first + size_t{k} * step);
        FARSHMEM_UNROLL
        for (unsigned k = 0; k < depth; k++)
            if (k * step < left) store(first + size_t{k} * step, held[k]);
    }
}

template <class G, Source source, class W, int depth>
FARSHMEM_INLINE void copy_words(void *to, const void *from, size_t bytes) {
    in_batches<G, depth>(
        bytes / sizeof(W), [=](size_t i) { return read<source>(static_cast<const W *>(from) + i); },
        [=](size_t i, W word) { static_cast<W *>(to)[i] = word; });
}

// Eight vectors fill half of the 64 registers that a block of 1024 threads may use.
constexpr int VECTORS_IN_FLIGHT = 8;
constexpr int WORDS_IN_FLIGHT = 4;

struct VectorPair {
    uint4 low, high;

    // The 16 bytes that start `skew` bytes into the pair.
    __device__ uint4 window(unsigned skew) const {
        const bool by8 = skew & 8, by4 = skew & 4;
        const unsigned a = by8 ? low.z : low.x, b = by8 ? low.w : low.y, c = by8 ? high.x : low.z;
        const unsigned d = by8 ? high.y : low.w, e = by8 ? high.z : high.x;
        const unsigned f = by8 ? high.w : high.y;
        const unsigned w[5] = {by4 ? b : a, by4 ? c : b, by4 ? d : c, by4 ? e : d, by4 ? f : e};
        const unsigned bits = skew % 4 * 8;
        return {__funnelshift_r(w[0], w[1], bits), __funnelshift_r(w[1], w[2], bits),
                __funnelshift_r(w[2], w[3], bits), __funnelshift_r(w[3], w[4], bits)};
    }
};

// `to` is aligned and `from` is not, so each vector is cut from two aligned ones.
template <class G, Source source, int vectors>
FARSHMEM_INLINE void copy_skewed(char *to, const char *from, size_t bytes, unsigned skew) {
    const auto *aligned = reinterpret_cast<const uint4 *>(from - skew);
    in_batches<G, vectors / 2>(
        bytes / 16,
        [=](size_t i) {
            return VectorPair{read<source>(aligned + i), read<source>(aligned + i + 1)};
        },
        [=](size_t i, const VectorPair &pair) {
            reinterpret_cast<uint4 *>(to)[i] = pair.window(skew);
        });
}

// The low bits that are set in either address or the length.
FARSHMEM_INLINE unsigned misalignment(const void *to, const void *from, size_t bytes) {
    return (reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from) | bytes) % 16;
}

// Uses the widest word that fits, so that an aligned element is never seen half written.
template <class G, Source source>
FARSHMEM_INLINE void copy_narrow(char *to, const char *from, size_t bytes) {
    const unsigned odd = misalignment(to, from, bytes);
    if (odd % 8 == 0) return copy_words<G, source, uint64_t, WORDS_IN_FLIGHT>(to, from, bytes);
    if (odd % 4 == 0) return copy_words<G, source, uint32_t, WORDS_IN_FLIGHT>(to, from, bytes);
    if (odd % 2 == 0) return copy_words<G, source, uint16_t, WORDS_IN_FLIGHT>(to, from, bytes);
    copy_words<G, source, uint8_t, WORDS_IN_FLIGHT>(to, from, bytes);
}

// Copies the first `head` and the last `tail` bytes.
template <class G, Source source>
FARSHMEM_INLINE void copy_ends(char *to, const char *from, size_t bytes, unsigned head,
                               unsigned tail) {
    FARSHMEM_NO_UNROLL
    for (int end = 0; end < 2; end++) {
        const size_t at = end ? bytes - tail : 0;
        copy_narrow<G, source>(to + at, from + at, end ? tail : head);
    }
}

template <class G, Source source>
FARSHMEM_INLINE void copy_end_bytes(char *to, const char *from, size_t bytes, unsigned head,
                                    unsigned tail) {
    FARSHMEM_NO_UNROLL
    for (unsigned i = G::rank(); i < head + tail; i += G::size()) {
        const size_t at = i < head ? i : bytes - (head + tail - i);
        to[at] = char(read<source>(reinterpret_cast<const uint8_t *>(from + at)));
    }
}

// Each thread of the group copies its share, and the caller synchronises the group. The ends are
// peeled until the rest can be stored as vectors, with no load outside the source. A lean copy
// leaves registers to its callers: it has half as much in flight, and moves its ends as bytes.
template <class G, Source source, bool is_lean = false>
FARSHMEM_INLINE void copy_here(void *dest, const void *origin, size_t bytes) {
    constexpr int vectors = is_lean ? VECTORS_IN_FLIGHT / 2 : VECTORS_IN_FLIGHT;
    auto *to = static_cast<char *>(dest);
    const auto *from = static_cast<const char *>(origin);
    if (FARSHMEM_UNLIKELY(misalignment(to, from, bytes))) {
        unsigned head = -reinterpret_cast<uintptr_t>(to) % 16;
        const unsigned skew = reinterpret_cast<uintptr_t>(from + head) % 16;
        if (head < skew) head += 16;
        unsigned tail = (bytes - head) % 16;
        if (skew && tail < 16 - skew) tail += 16;
        if (bytes < 64 + WORDS_IN_FLIGHT * G::size()) head = bytes, tail = 0;

        if constexpr (is_lean)
            copy_end_bytes<G, source>(to, from, bytes, head, tail);
        else
            copy_ends<G, source>(to, from, bytes, head, tail);
        to += head, from += head, bytes -= head + tail;
        if (skew) return copy_skewed<G, source, vectors>(to, from, bytes, skew);
    }
    copy_words<G, source, uint4, vectors>(to, from, bytes);
}

// Out of line, so that its invariants do not pile up in the registers of a caller's loop.
template <class G, Source source = OWN>
FARSHMEM_OUTLINE void copy(void *dest, const void *origin, size_t bytes) {
    copy_here<G, source>(dest, origin, bytes);
}

} // namespace farshmem
