/* The pause inside every wait on the host:
 *
 *     struct fsh_waiter waiter = {0};
 *     while (!condition)
 *         if (fsh_pause(&waiter)) fsh_fatal(call, "timed out waiting for ...");
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct fsh_waiter {
    unsigned rounds;
    uint64_t since_ns, idle_since_ns;
};

/* Drives progress, then spins, yields or sleeps as the wait grows. True once FARSHMEM_TIMEOUT has
 * passed. */
bool fsh_pause(struct fsh_waiter *waiter);

/* For a test that has failed: a program that polls must drive progress as a wait does, and let
 * others onto a shared core. */
void fsh_pause_between_polls(void);

/* For a read that may or may not be a poll. On a crowded machine, it yields now and then. */
extern atomic_bool fsh_is_crowded;
void fsh_yield_now_and_then(void);
static inline void fsh_note_possible_poll(void) {
    if (atomic_load_explicit(&fsh_is_crowded, memory_order_relaxed)) fsh_yield_now_and_then();
}

/* Names what a pause drives, or NULL. The function returns whether it found work. */
void fsh_set_progress(bool (*progress)(void));

/* Says that this machine runs more PEs than it has cores for them, so that spinning is futile. */
void fsh_set_crowded(bool is_crowded);

/* While this is set no wait times out within 5 s, since PEs are launched and load their libraries
 * at their own pace. */
void fsh_set_starting(bool is_starting);

/* FARSHMEM_TIMEOUT with that floor, in seconds; 0 is never. */
double fsh_start_timeout(void);

enum { FSH_MICROSECOND = 1000, FSH_MILLISECOND = 1000000, FSH_SECOND = 1000000000 };

uint64_t fsh_now_ns(void);
void fsh_sleep_ns(uint64_t duration);
