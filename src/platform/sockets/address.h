/* Where a process listens. Unique ids and the first exchanges carry these bytes as they are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

enum { FSH_MOST_HOSTS = 5 };

struct fsh_address {
    uint64_t machine;
    uint64_t name; /* random: names the Unix socket, and is the greeting on a TCP one */
    uint16_t port; /* in network order */
    uint8_t family, n_hosts;
    uint8_t hosts[FSH_MOST_HOSTS][16];
};

struct fsh_socket_address {
    struct sockaddr_storage storage;
    socklen_t length;
};

/* Fills in this machine's IP addresses, on the interfaces that FARSHMEM_INTERFACE allows. */
bool fsh_address_find_hosts(struct fsh_address *address);

struct fsh_socket_address fsh_unix_address(const struct fsh_address *address);

/* `host` is an index, or -1 for any. */
struct fsh_socket_address fsh_tcp_address(const struct fsh_address *address, int host);

/* For messages. It lasts until this thread's next one. */
const char *fsh_address_text(const struct fsh_address *address);
