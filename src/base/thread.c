#include "base/thread.h"

sigset_t fsh_block_signals(void) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    return previous;
}

void fsh_restore_signals(const sigset_t *previous) { pthread_sigmask(SIG_SETMASK, previous, NULL); }

int fsh_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument) {
    sigset_t previous = fsh_block_signals();
    int error = pthread_create(thread, NULL, run, argument);
    fsh_restore_signals(&previous);
    if (!error) pthread_setname_np(*thread, name);
    return error;
}
