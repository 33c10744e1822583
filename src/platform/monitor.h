/* The thread that notices a dead PE. It sleeps in poll() and never calls CUDA. */
#pragma once

/* Has the monitor call `check` about every 20 ms. NULL stops that, and waits for a call under way.
 */
void fsh_monitor_set_check(void (*check)(void));
