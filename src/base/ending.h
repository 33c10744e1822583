/* How a job ends early. Upper layers say here what must happen first. */
#pragma once

/* Runs `stop` before this process leaves abnormally, perhaps on a signal or another thread. It must
 * take no lock and return within a second. Adding one twice has no effect. */
void fsh_before_ending(void (*stop)(void));

/* Flushes output and ends every PE with `status`. */
_Noreturn void fsh_end_job(int status);
