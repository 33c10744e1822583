/* Takes messages in: checks them, restores their order, and keeps the requests that must wait. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns NULL, or what is wrong with the message; records before the wrong one have been taken. */
const char *fsh_incoming_take(const void *message, size_t bytes);

/* Tries the backlogs again. True if any request was served. */
bool fsh_incoming_retry(void);

void fsh_incoming_close(void);
