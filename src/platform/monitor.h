/* The thread that notices a dead PE. It sleeps in poll() and never calls CUDA. */
#pragma once

#include <stdbool.h>

enum { FSH_MOST_MONITORED = 16 };

/* Calls `hear` with the index of each socket that can be read, until that returns false. */
bool fsh_monitor_start(const int *sockets, int count, bool (*hear)(int index));
void fsh_monitor_stop(void);

/* Has the monitor call `check` about every 20 ms. NULL stops that, and waits for a call under way.
 */
void fsh_monitor_set_check(void (*check)(void));
