/* Keeps the program's signal handling across a call into a library that changes it. */
#pragma once

#include <signal.h>

enum { FSH_STANDARD_SIGNALS = 32 };

struct fsh_handlers {
    struct sigaction actions[FSH_STANDARD_SIGNALS];
    stack_t stack;
};

void fsh_save_handlers(struct fsh_handlers *saved);
void fsh_restore_handlers(const struct fsh_handlers *saved);
