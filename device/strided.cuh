// Strided and interleaved-block put and get: `nblocks` blocks of `bsize` elements each, whose
// starts lie `dst` and `sst` elements apart.
#pragma once

#include "network.cuh"

namespace farshmem {

template <class G, Source source, size_t width>
FARSHMEM_INLINE void copy_strided(void *to, const void *from, ptrdiff_t dst, ptrdiff_t sst,
                                  size_t bsize, size_t nblocks) {
    // An element of 16 bytes need not be aligned to 16, so it moves as two.
    if constexpr (width == 16) {
        copy_strided<G, source, 8>(to, from, 2 * dst, 2 * sst, 2 * bsize, nblocks);
    } else {
        using W = typename Word<width>::type;
        auto place = [=](size_t i, ptrdiff_t stride) {
            return ptrdiff_t(i / bsize) * stride + ptrdiff_t(i % bsize);
        };
        in_batches<G, WORDS_IN_FLIGHT>(
            bsize * nblocks,
            [=](size_t i) { return read<source>(static_cast<const W *>(from) + place(i, sst)); },
            [=](size_t i, W word) { static_cast<W *>(to)[place(i, dst)] = word; });
    }
}

// Calls move(transfer) for each block, the group's threads taking turns. Strides are in bytes.
template <class G, class Move>
FARSHMEM_INLINE void for_each_block(Transfer first, ptrdiff_t remote_stride, ptrdiff_t local_stride,
                                    size_t nblocks, Move move) {
    check_pe(first.call, first.pe);
    for (size_t i = G::rank(); i < nblocks; i += G::size()) {
        Transfer block = first;
        block.offset += ptrdiff_t(i) * remote_stride;
        block.local += ptrdiff_t(i) * local_stride;
        move(block);
    }
}

template <size_t width>
FARSHMEM_INLINE void check_blocks(const char *call, const void *first, ptrdiff_t stride,
                                  size_t bsize, size_t nblocks) {
    if (nblocks == 0) return;
    check_address(call, first, bsize * width);
    check_address(call, displaced(first, ptrdiff_t((nblocks - 1) * width) * stride), bsize * width);
}

template <class G, size_t width>
FARSHMEM_INLINE void put_strided(const char *call, void *dest, const void *source, ptrdiff_t dst,
                                 ptrdiff_t sst, size_t bsize, size_t nblocks, int pe) {
    check_blocks<width>(call, dest, dst, bsize, nblocks);
    G::sync();
    if (void *mapped = mapped_address(dest, pe); FARSHMEM_LIKELY(mapped))
        copy_strided<G, OWN, width>(mapped, source, dst, sst, bsize, nblocks);
    else
        for_each_block<G>({call, heap_offset(dest), static_cast<char *>(const_cast<void *>(source)),
                           bsize * width, pe, FARSHMEM_CODE_ANSWERED},
                          dst * ptrdiff_t{width}, sst * ptrdiff_t{width}, nblocks,
                          [](const Transfer &block) { put_network<Thread>(block); });
    G::sync();
}

template <class G, size_t width>
FARSHMEM_INLINE void get_strided(const char *call, void *dest, const void *source, ptrdiff_t dst,
                                 ptrdiff_t sst, size_t bsize, size_t nblocks, int pe) {
    check_blocks<width>(call, source, sst, bsize, nblocks);
    G::sync();
    if (const void *mapped = mapped_address(source, pe); FARSHMEM_LIKELY(mapped))
        copy_strided<G, FOREIGN, width>(dest, mapped, dst, sst, bsize, nblocks);
    else
        for_each_block<G>({call, heap_offset(source), static_cast<char *>(dest), bsize * width, pe,
                           FARSHMEM_CODE_ANSWERED},
                          sst * ptrdiff_t{width}, dst * ptrdiff_t{width}, nblocks,
                          [](const Transfer &block) { get_network<Thread>(block); });
    G::sync();
}

} // namespace farshmem
