// The pause inside every wait in a kernel:
//
//     Spinner spinner;
//     while (!condition)
//         if (spinner.pause()) fail(call, ...);
#pragma once

#include "fault.cuh"
#include "inbox.cuh"

namespace farshmem {

// Exits the thread if the job is ending. True once FARSHMEM_TIMEOUT has passed.
template <class Count> FARSHMEM_INLINE bool count_round(Count &rounds, Count &since) {
    constexpr uint32_t rounds_per_look = 2048; // a look crosses PCIe, so a short wait takes none
    constexpr int tick = 20;                   // about a millisecond, so that a time fits 32 bits
    const uint32_t round = rounds + 1;
    rounds = round;
    if (FARSHMEM_LIKELY(round % rounds_per_look != 0)) return false;
    if (!state.mailbox) return true;
    exit_if_ending();

    const auto now = uint32_t(clock_ns() >> tick);
    if (round == rounds_per_look) since = now;
    const uint64_t timeout_ns = afresh(state.timeout_ns);
    return timeout_ns && now - since > timeout_ns >> tick;
}

class Spinner {
  public:
    __device__ bool pause() {
        poll();
        return count_round(rounds, since);
    }

  private:
    uint32_t rounds = 0, since = 0;
};

// The same for a wait on the ring, by a thread or a whole warp, and by the rules of parked.cuh.
class RingSpinner {
  public:
    template <class G>
    __device__ void pause(const Parked<const char *> &call, const Parked<int> &pe) {
        serve_inbox_here<G, 1>();
        let_others_run();
        if (count_round(rounds, since)) fail_here(call, FARSHMEM_FAULT_NETWORK, int64_t{pe});
    }

  private:
    Parked<uint32_t> rounds{0}, since{0};
};

} // namespace farshmem
