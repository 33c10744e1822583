/* Lets a test stall a PE. */
#pragma once

#include <signal.h>

#include "support/expect.h"

/* Returns once every thread of it has stopped. When `kill` returns, they may all still run: the
 * stop begins only when the one thread that got the signal is next scheduled. */
static inline void stop_process(int process) {
    char command[128];
    snprintf(command, sizeof command, "while grep -qsv ') T ' /proc/%d/task/*/stat; do :; done",
             process);
    EXPECT_EQ(kill(process, SIGSTOP), 0);
    EXPECT_EQ(system(command), 0);
}
