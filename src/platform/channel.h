/* The ways in which PEs first meet. Each gives a rank, a size and an allgather; bootstrap.c builds
 * the rest on that. Functions that return bool have reported the reason when they return false. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct fsh_channel {
    int my_pe, n_pes;
    uint64_t node;      /* the launcher's name for this PE's node, hashed; or 0 */
    bool shares_output; /* the stderr of all PEs reaches one reader */

    bool (*allgather)(const void *mine, void *all, size_t bytes);

    /* Optional: a directory, so that a PE need not hold the address of every other. */
    bool (*publish)(const void *address, size_t bytes);
    void *(*lookup)(int pe, size_t *bytes);

    /* Optional: called when init is over. Only `lookup` is used after it. */
    void (*release)(void);
};

/* Whether the environment names a PMIx server. If not, the launcher channel is this process alone.
 */
bool fsh_has_launcher(void);
bool fsh_launcher_channel(struct fsh_channel *channel);

/* `communicator` points to an MPI_Comm. */
bool fsh_mpi_channel(struct fsh_channel *channel, const void *communicator);

/* `allgather` returns 0 for success. */
void fsh_callback_channel(struct fsh_channel *channel, int my_pe, int n_pes,
                          int (*allgather)(const void *, void *, size_t, void *), void *context);

enum { FSH_UNIQUE_ID_BYTES = 128 };

/* Starts a thread in this process, at which the PEs that are given the id will meet. */
bool fsh_unique_id_create(void *id);
bool fsh_unique_id_channel(struct fsh_channel *channel, const void *id, int my_pe, int n_pes);
