/* The library's own threads. They block every signal, so that the program's handlers run only on
 * the program's threads. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* Returns 0 or an errno value. `name` has at most 15 characters. */
int fsh_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/* For the calling thread. Threads that another library starts in between inherit the mask. */
sigset_t fsh_block_signals(void);
void fsh_restore_signals(const sigset_t *previous);
