// The pause inside every wait in a kernel:
//
//     Spinner spinner;
//     while (!condition)
//         if (spinner.pause()) fail(call, ...);
#pragma once

#include "fault.cuh"
#include "inbox.cuh"

namespace farshmem {

class Spinner {
  public:
    // Serves the inbox, and exits the thread if the job is ending. True once FARSHMEM_TIMEOUT has
    // passed.
    __device__ bool pause() {
        poll();
        if (FARSHMEM_LIKELY(++rounds % ROUNDS_PER_LOOK != 0)) return false;
        if (!state.mailbox) return true;
        exit_if_ending();

        const auto now = uint32_t(clock_ns() >> TICK_SHIFT);
        if (rounds == ROUNDS_PER_LOOK) since = now;
        return state.timeout_ns && now - since > state.timeout_ns >> TICK_SHIFT;
    }

  private:
    // Looking at the mailbox crosses PCIe, so a short wait never does.
    static constexpr uint32_t ROUNDS_PER_LOOK = 2048;
    static constexpr int TICK_SHIFT = 20; // about a millisecond, so that a time fits one register

    uint32_t rounds = 0, since = 0;
};

} // namespace farshmem
