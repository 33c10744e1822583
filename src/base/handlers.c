#include "base/handlers.h"

#include <stddef.h>

void fsh_save_handlers(struct fsh_handlers *saved) {
    for (int number = 1; number < FSH_STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &saved->actions[number]);
    sigaltstack(NULL, &saved->stack);
}

void fsh_restore_handlers(const struct fsh_handlers *saved) {
    for (int number = 1; number < FSH_STANDARD_SIGNALS; number++)
        if (number != SIGKILL && number != SIGSTOP)
            sigaction(number, &saved->actions[number], NULL);
    sigaltstack(&saved->stack, NULL);
}
