/* What happens when a process exits or forks while the library runs. */
#pragma once

#include <stdbool.h>

/* Installs the handlers, once. */
void fsh_watch_for_leaving(void);

/* Whether this process is the child of a PE, and so no PE itself. */
bool fsh_is_forked_child(void);
