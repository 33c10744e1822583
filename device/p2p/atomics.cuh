// Operations on one word: p, g, atomics and signals. A direct peer costs a few compares, a
// multiply-add and one instruction. Everything else is out of line.
#pragma once

#include <shmem_constants.h>

#include "../proxy/fifo.cuh"
#include "peers.cuh"

namespace farshmem {

// Plain loads and stores need no native atomics.
FARSHMEM_INLINE bool can_access_directly(unsigned route, bool is_plain) {
    return route & FARSHMEM_ROUTE_MAPPED && (is_plain || route & FARSHMEM_ROUTE_ATOMICS);
}

// The fast path's one test. Whatever fails it goes to send_word or fetch_word, which find mistakes.
template <Owner owner = kOwnedByProgram, class Type>
FARSHMEM_INLINE bool is_direct_word(const Type *at, int pe) {
    if constexpr (owner == kOwnedByLibrary) return is_direct(pe);
    return FARSHMEM_LIKELY(is_known_word(at, sizeof(Type), is_direct(pe)));
}

// The report is made from the request, so that no register is held for it.
FARSHMEM_INLINE void check_word_here(const ProxyRequest &request, const void *word,
                                     unsigned width) {
    if (FARSHMEM_LIKELY(!address_fault(word, width, width))) return;
    const unsigned bytes = code_bytes(request.code);
    check_address_inline(request.call, state.heap + request.offset, bytes, bytes);
}

// A store or an atomic that fetches nothing, as a slot's code describes it.
template <Owner owner = kOwnedByProgram>
FARSHMEM_NOINLINE_32_REGS void send_word(const char *call, void *dest, uint64_t operand, int pe,
                                         uint32_t code) {
    ProxyRequest request{call, pe, code, heap_offset(dest), operand, 0};
    if (owner == kOwnedByProgram) check_word_here(request, dest, code_bytes(code));
    const unsigned route = route_to(request.call, request.pe);
    // A signal releases what went by stores, to the acquire in the target's wait.
    if (request.code & FARSHMEM_CODE_SIGNAL && route & FARSHMEM_ROUTE_MAPPED) fence_system();
    const unsigned op = code_op(request.code), width = code_bytes(request.code);
    if (can_access_directly(route, op == FARSHMEM_ATOMIC_SET)) {
        char *at = routed_address(state.heap + request.offset, route);
        if (op == FARSHMEM_ATOMIC_SET) return store_word(at, width, request.operand);
        update_word(op, width, at, request.operand, 0);
    } else {
        request.reserve_together();
        request.post();
    }
}

FARSHMEM_NOINLINE_32_REGS uint64_t fetch_word(const char *call, void *dest, uint64_t operand,
                                              uint64_t compare, int pe, uint32_t code) {
    ProxyRequest request{call, pe, code | FARSHMEM_CODE_ANSWERED, heap_offset(dest), operand, 0};
    const Spilled<uint64_t> comparand = compare;
    check_word_here(request, dest, code_bytes(code));
    const unsigned route = route_to(request.call, request.pe), op = code_op(request.code);
    if (can_access_directly(route, op == FARSHMEM_ATOMIC_FETCH))
        return update_word(op, code_bytes(request.code),
                           routed_address(state.heap + request.offset, route), request.operand,
                           comparand);
    request.reserve_together();
    if (code_op(request.code) == FARSHMEM_ATOMIC_COMPARE_SWAP)
        store_relaxed(&request.slot()->extra, {FARSHMEM_TAG_COMPARAND, 0, comparand});
    request.post();
    const uint64_t old = request.await_answer();
    request.retire();
    return old;
}

template <Owner owner = kOwnedByProgram, uint32_t flags = 0, class Type>
FARSHMEM_INLINE void put_value(const char *call, Type *dest, NonDeduced<Type> value, int pe) {
    check_block(call, dest, sizeof(Type), sizeof(Type));
    const bool is_fast = is_direct_word<owner>(dest, pe);
    // Predicated, so that the address is worked out while the branch is being decided.
    raw::store_if(is_fast, reinterpret_cast<Bits<Type> *>(direct_address(dest, pe)),
                  bit_cast<Bits<Type>>(value));
    if (is_fast) return;
    send_word<owner>(call, dest, bit_cast<Bits<Type>>(value), pe,
                     slot_code(FARSHMEM_SLOT_VALUE, sizeof(Type), FARSHMEM_ATOMIC_SET) | flags);
}

// A program may spin on a word of its own with any call that reads, and wait for the receive queue
// that way. The value is passed through, so that its load is under way before the test.
template <class Type> FARSHMEM_INLINE Type poll_if_self(int pe, Type value) {
    if (FARSHMEM_UNLIKELY(state.receive_queue) && pe == state.my_pe) poll();
    return value;
}

template <class Type> FARSHMEM_INLINE Type get_value(const char *call, const Type *source, int pe) {
    check_block(call, source, sizeof(Type), sizeof(Type));
    if (is_direct_word(source, pe))
        return poll_if_self(pe, load_relaxed(direct_address(source, pe)));
    // A value narrower than 4 bytes is extracted from the word that holds it.
    if constexpr (sizeof(Type) < 4) check_address(call, source, sizeof(Type), sizeof(Type));
    constexpr unsigned width = sizeof(Type) < 4 ? 4 : sizeof(Type);
    const int inside = sizeof(Type) < 4 ? reinterpret_cast<uintptr_t>(source) % 4 : 0;
    const uint64_t word = fetch_word(call, offset_by(const_cast<Type *>(source), -inside), 0, 0, pe,
                                     slot_code(FARSHMEM_SLOT_FETCH, width, FARSHMEM_ATOMIC_FETCH));
    return bit_cast<Type>(Bits<Type>(word >> 8 * inside));
}

// `flags` may make it a signal: a release of the puts before it.
template <farshmem_atomic_op op, uint32_t flags = 0, Owner owner = kOwnedByProgram, class Type>
FARSHMEM_INLINE void atomic(const char *call, Type *dest, NonDeduced<Type> value, int pe) {
    check_block(call, dest, sizeof(Type), sizeof(Type));
    const bool is_fast = is_direct_word<owner>(dest, pe);
    const auto operand = bit_cast<Bits<Type>>(value);
    auto *at = reinterpret_cast<Bits<Type> *>(direct_address(dest, pe));
    // Predicated, as in put_value. A release cannot be, so its address is held ahead of the branch.
    if constexpr (flags & FARSHMEM_CODE_SIGNAL && owner == kOwnedByProgram) at = unhoisted(at);
    if constexpr (op == FARSHMEM_ATOMIC_SET && !flags) raw::store_if(is_fast, at, operand);
    if (!is_fast)
        return send_word<owner>(call, dest, operand, pe,
                                slot_code(FARSHMEM_SLOT_ATOMIC, sizeof(Type), op) | flags);
    // A release pairs with the acquire in a wait or test. Unlike a fence, it keeps the L1 cache.
    if constexpr (flags & FARSHMEM_CODE_SIGNAL)
        op == FARSHMEM_ATOMIC_SET ? raw::release(at, operand) : raw::release_add(at, operand);
    else if constexpr (op != FARSHMEM_ATOMIC_SET)
        update(op, at, operand);
}

template <farshmem_atomic_op op, class Type>
FARSHMEM_INLINE Type fetch_atomic(const char *call, Type *dest, NonDeduced<Type> value, int pe,
                                  NonDeduced<Type> cond = {}) {
    using Word = Bits<Type>;
    check_block(call, dest, sizeof(Type), sizeof(Type));
    const Word operand = bit_cast<Word>(value), compare = bit_cast<Word>(cond);
    if (is_direct_word(dest, pe))
        return bit_cast<Type>(poll_if_self(
            pe, update(op, reinterpret_cast<Word *>(direct_address(dest, pe)), operand, compare)));
    return bit_cast<Type>(Word(fetch_word(call, dest, operand, compare, pe,
                                          slot_code(FARSHMEM_SLOT_FETCH, sizeof(Type), op))));
}

// Programs spin on these two at other PEs too, which may in turn be waiting for this one's receive
// queue.
template <class Type>
FARSHMEM_INLINE Type atomic_fetch(const char *call, const Type *source, int pe) {
    poll();
    return get_value(call, source, pe);
}

template <class Type>
FARSHMEM_INLINE Type compare_swap(const char *call, Type *dest, NonDeduced<Type> cond,
                                  NonDeduced<Type> value, int pe) {
    poll();
    return fetch_atomic<FARSHMEM_ATOMIC_COMPARE_SWAP>(call, dest, value, pe, cond);
}

template <uint32_t flags = 0>
FARSHMEM_INLINE void signal_op(const char *call, uint64_t *sig_addr, uint64_t signal, int sig_op,
                               int pe) {
    if (sig_op == SHMEM_SIGNAL_SET)
        atomic<FARSHMEM_ATOMIC_SET, flags>(call, sig_addr, signal, pe);
    else if (sig_op == SHMEM_SIGNAL_ADD)
        atomic<FARSHMEM_ATOMIC_ADD, flags>(call, sig_addr, signal, pe);
    else
        fail(call, FARSHMEM_FAULT_SIGNAL_OP, int64_t{sig_op});
}

FARSHMEM_INLINE uint64_t signal_fetch(const char *call, const uint64_t *sig_addr) {
    check_address(call, sig_addr, sizeof *sig_addr, sizeof *sig_addr);
    poll();
    return load_acquire(sig_addr);
}

} // namespace farshmem
