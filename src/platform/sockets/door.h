/* Connections that only the job's own PEs can make: over a Unix socket within a machine, where the
 * user is checked too, and over TCP between machines. The caller shows the job's secret; any other
 * is turned away and delays nobody. */
#pragma once

#include "platform/sockets/address.h"
#include "platform/sockets/stream.h"

struct fsh_secret {
    uint64_t words[2];
};

struct fsh_hello {
    struct fsh_secret secret;
    int32_t pe, n_pes;
};

enum { FSH_MOST_CALLERS = 64 };

struct fsh_door {
    struct fsh_address address;
    int unix_listener, tcp_listener;
    int n_callers;
    struct fsh_caller { /* connected, but not yet known */
        int socket;
        size_t heard;
        uint64_t since_ns;
        struct fsh_hello hello;
    } callers[FSH_MOST_CALLERS];
};

/* These three report why they fail. A door may be closed even if opening it failed. */
bool fsh_random(void *data, size_t bytes);
bool fsh_door_open(struct fsh_door *door);
bool fsh_door_open_tcp(struct fsh_door *door);
void fsh_door_close(struct fsh_door *door);

/* The next caller that knows `secret`; or -1 and errno. Gives up, with ECONNRESET, if one of the
 * `n_guests` sockets in `guests` is closed by its peer. Entries of -1 are skipped. */
int fsh_door_admit(struct fsh_door *door, const struct fsh_secret *secret, struct fsh_hello *hello,
                   const int *guests, int n_guests, uint64_t deadline);

/* A connected socket; or -1 and errno. Over TCP it returns only once the other side is admitting.
 */
int fsh_door_knock(const struct fsh_address *address, const struct fsh_hello *hello,
                   uint64_t my_machine, uint64_t deadline);
