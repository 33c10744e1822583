// Triton's put with signal. A short one is a matter of latency, and Triton's blocks have one
// dimension and few warps. So every thread checks both addresses, while its loads are under way.
#pragma once

#include "../p2p/rma.cuh"

namespace farshmem {

struct SignalledPut {
    void *dest;
    const void *source;
    size_t bytes;
    uint64_t *sig_addr;
    uint64_t signal;
    int sig_op, pe;

    // Whether it is made of such words, and no more than two for each thread.
    template <class Word> __device__ __forceinline__ bool is_short() const {
        const unsigned row = sizeof(Word) * blockDim.x, odd = misalignment(dest, source, bytes);
        return (odd % sizeof(Word) == 0) & (bytes <= unsigned(2 * row));
    }

    // False, with nothing stored, unless the PE is direct and the arguments are known to be good.
    template <class Word> __device__ __forceinline__ bool send_short() const {
        const unsigned rank = threadIdx.x, length = bytes;
        const unsigned first = sizeof(Word) * rank, second = first + sizeof(Word) * blockDim.x;
        const auto *from = static_cast<const Word *>(source);
        Word held[2] = {};
        Block::sync();
        if (is_in_batch(first, length)) held[0] = *offset_by(from, first);
        if (is_in_batch(second, length)) held[1] = *offset_by(from, second);
        asm volatile("" ::: "memory"); // keeps the loads ahead of the test

        const int peer = unhoisted(pe);
        const bool is_set = sig_op == SHMEM_SIGNAL_SET, is_add = sig_op == SHMEM_SIGNAL_ADD;
        const bool is_known = is_known_range(dest, bytes) & (is_set | is_add);
        Word *to = direct_address(static_cast<Word *>(dest), peer);
        uint64_t *flag = unhoisted(direct_address(sig_addr, peer));
        if (FARSHMEM_UNLIKELY(!is_known_word(sig_addr, sizeof signal, is_direct(peer) & is_known)))
            return false;

        if (is_in_batch(first, length)) *offset_by(to, first) = held[0];
        if (is_in_batch(second, length)) *offset_by(to, second) = held[1];
        Block::sync();
        // Pairs with the acquire in a wait or test.
        if (rank == 0) is_set ? raw::release(flag, signal) : raw::release_add(flag, signal);
        return true;
    }

    __device__ __forceinline__ bool send_if_short() const {
        if (is_short<uint4>()) return send_short<uint4>();
        if (is_short<uint64_t>()) return send_short<uint64_t>();
        return is_short<uint32_t>() && send_short<uint32_t>();
    }
};

extern "C" __device__ void farshmem_put_signal(void *dest, const void *source, size_t bytes,
                                               uint64_t *sig_addr, uint64_t signal, int sig_op,
                                               int pe) {
    if (SignalledPut{dest, source, bytes, sig_addr, signal, sig_op, pe}.send_if_short()) return;
    put_signal<Block>("put_signal", dest, source, bytes, sig_addr, signal, sig_op, pe);
}

extern "C" __device__ void farshmem_put_signal_nbi(void *dest, const void *source, size_t bytes,
                                                   uint64_t *sig_addr, uint64_t signal, int sig_op,
                                                   int pe) {
    if (SignalledPut{dest, source, bytes, sig_addr, signal, sig_op, pe}.send_if_short()) return;
    put_signal_nbi<Block>("put_signal_nbi", dest, source, bytes, sig_addr, signal, sig_op, pe);
}

} // namespace farshmem
