// A kernel gets as many registers as its most demanding path needs, even if it never takes that
// path. So that the network paths do not lower every kernel's occupancy, they follow three rules:
// call nothing that is out of line, spill to local memory what must outlive a wait, and reload
// fields of the state instead of holding them.
#pragma once

#include "../abi/module_state.cuh"
#include "primitives.cuh"

namespace farshmem {

// An operand of inline PTX. In Triton a local address has 32 bits. Widened, it would no longer fold
// into the instruction, and each cell's address would take a register.
#ifdef __CUDA__
#define FARSHMEM_LOCAL_ADDRESS(at) "r"(uint32_t(__cvta_generic_to_local(at)))
#else
#define FARSHMEM_LOCAL_ADDRESS(at) "l"(__cvta_generic_to_local(at))
#endif

// An integer or a pointer in local memory. A plain `volatile` would not do: the assembler moves
// those to registers.
template <class Type> class Spilled {
  public:
    Spilled() = default;
    __device__ Spilled(Type value) { *this = value; }
    Spilled(const Spilled &) = delete;

#ifdef FARSHMEM_EMULATED
    Spilled &operator=(Type value) { return cell = uint64_t(value), *this; }
    operator Type() const { return Type(cell); }
#else
    __device__ Spilled &operator=(Type value) {
        asm volatile("st.local.u64 [%0], %1;" ::FARSHMEM_LOCAL_ADDRESS(&cell), "l"(uint64_t(value))
                     : "memory");
        return *this;
    }

    __device__ operator Type() const {
        uint64_t value;
        asm volatile("ld.local.u64 %0, [%1];"
                     : "=l"(value)
                     : FARSHMEM_LOCAL_ADDRESS(&cell)
                     : "memory");
        return Type(value);
    }
#endif

  private:
    uint64_t cell;
};
#undef FARSHMEM_LOCAL_ADDRESS

// Reads a 64-bit field of the state at this point, so that it is not hoisted out of a loop.
template <class Type> FARSHMEM_INLINE Type reload(const Type &field) {
#ifdef FARSHMEM_EMULATED
    return field;
#else
    Type value;
    asm volatile("ld.const.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(__cvta_generic_to_constant(&field))
                 : "memory");
    return value;
#endif
}

FARSHMEM_INLINE farshmem_counters *counters() { return reload(state.counters); }
FARSHMEM_INLINE farshmem_fifo *fifo() { return reload(state.fifo); }
FARSHMEM_INLINE farshmem_receive_queue *receive_queue() { return reload(state.receive_queue); }

} // namespace farshmem
