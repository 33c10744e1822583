/* Whole messages on a stream socket. Deadlines are times of fsh_now_ns. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FSH_NEVER UINT64_MAX

/* Now plus `seconds`; FSH_NEVER for 0. */
uint64_t fsh_deadline_after(double seconds);

/* poll() that outlasts signals. False, with errno set, once the deadline has passed. */
bool fsh_poll_until(struct pollfd *watched, size_t count, uint64_t deadline);

/* On failure errno says why: ECONNRESET if the peer has closed, ETIME after the deadline. */
bool fsh_send(int socket, const void *data, size_t bytes);
bool fsh_receive(int socket, void *data, size_t bytes, uint64_t deadline);

/* The same as fsh_close, and effective even if a forked child holds a copy of the socket. */
void fsh_hang_up(int *socket);

/* Closes `*descriptor` unless it is -1, and sets it to -1. Keeps errno. */
void fsh_close(int *descriptor);
