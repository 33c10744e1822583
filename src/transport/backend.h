/* The interface between the network engine and what carries its bytes. shm/ implements it within a
 * node, ucx/ between nodes, and rails/ for two ports. One thread at a time calls a back end, unless
 * noted otherwise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

struct fsh_connection; /* to one PE */
struct fsh_memh;       /* memory that is registered with this PE's NIC */
struct fsh_rkey;       /* gives access to another PE's registered memory */

/* What carries a connection. */
struct fsh_link {
    bool is_rdma;
    bool has_fence;     /* see `fence` */
    char transport[32]; /* "rc_mlx5", "tcp", "shared memory" */
    char device[32];    /* "mlx5_0:1", "lo", or empty */
};

/* A send, put, get or flush. Put it first in a larger struct. `on_complete` is called once, perhaps
 * before the call that starts the operation returns. */
struct fsh_backend_op {
    void (*on_complete)(struct fsh_backend_op *op, bool has_succeeded);
    struct fsh_connection *connection; /* set by the back end */
};

/* A back end is given no shorter transfer whose local side is GPU memory: it might copy the bytes
 * itself, by calling CUDA. */
enum { FSH_MIN_GPU_TRANSFER_BYTES = 1024 };

struct fsh_transfer {
    struct fsh_connection *connection;
    struct fsh_rkey *rkey;
    uint64_t remote;
    void *local;
    struct fsh_memh *local_gpu_memh; /* NULL for host memory */
    size_t bytes;
    bool is_read_back; /* a get that must pass through every NIC of the connection */
};

/* How a back end calls the engine, from inside any of its calls. */
struct fsh_backend_user {
    void *context;
    size_t max_message_bytes;
    void (*on_message)(void *context, const void *message, size_t bytes);
    void (*on_link_error)(void *context, int pe, const char *error); /* a static text */
    void (*on_failure)(void *context, fsh_status status);            /* with a recorded message */
};

/* The start of each back end's own object. */
struct fsh_backend {
    const struct fsh_backend_ops *ops;
    struct fsh_backend_user user;
    int event_fd; /* see `arm` */
    bool is_tcp_only, has_rdma;
    bool has_second_port; /* as near as the first, and no other PE's */
    bool needs_polling;   /* a message may come without making event_fd readable */
    const void *address;  /* what other nodes pass to `connect` */
    size_t address_bytes;
};

struct fsh_backend_ops {
    /* For messages: the back end's name, and the setting by which a user chooses its devices. */
    const char *name, *devices_setting;
    /* NULL if the back end is not available. */
    const char *(*version)(void);

    /* `create` chooses devices, and sets is_tcp_only and has_second_port. `open` starts them and
     * sets the other fields. `destroy` follows `create`, and closes the connections; keys and
     * registrations must have been released. */
    fsh_status (*create)(const struct fsh_backend_user *user, struct fsh_backend **backend);
    /* Like `create`, for the second port of `first`, or else for the same devices. NULL if memory
     * has run out. */
    struct fsh_backend *(*create_twin)(const struct fsh_backend *first);
    fsh_status (*open)(struct fsh_backend *backend, bool all_pes_are_tcp_only);
    void (*destroy)(struct fsh_backend *backend);

    /* ---- Messages ---- */

    /* `address` is NULL within a node. */
    fsh_status (*connect)(struct fsh_backend *backend, int pe, const void *address,
                          struct fsh_connection **connection, struct fsh_link *link);
    /* False if there is no room yet. Messages may overtake one another. */
    bool (*send)(struct fsh_backend *backend, struct fsh_connection *to, const void *message,
                 size_t bytes, struct fsh_backend_op *op);
    /* Delivers messages and completions. True if there were any. */
    bool (*progress)(struct fsh_backend *backend);

    /* Makes event_fd readable when there is next something for `progress` to do; false if there is
     * something now. `disarm`, which may be NULL, follows the sleep, and any thread may call it. */
    bool (*arm)(struct fsh_backend *backend);
    void (*disarm)(struct fsh_backend *backend, bool is_readable);

    /* Only between nodes. After an error: waits a moment for news that the job is ending, which
     * would explain it, and says whether it came. */
    bool (*job_is_ending)(void);

    /* Only within a node. Any thread may ask at any time, and it costs two loads. */
    bool (*has_messages)(const struct fsh_backend *backend);

    /* ---- RDMA: only with has_rdma, and on links that are RDMA ---- */

    fsh_status (*register_memory)(struct fsh_backend *backend, void *base, size_t bytes,
                                  bool on_gpu, struct fsh_memh **memh);
    void (*deregister_memory)(struct fsh_backend *backend, struct fsh_memh *memh);
    const void *(*packed_rkey)(const struct fsh_memh *memh, size_t *bytes);
    /* NULL if the key is not valid. */
    struct fsh_rkey *(*unpack_rkey)(struct fsh_connection *from, const void *packed);
    void (*destroy_rkey)(struct fsh_backend *backend, struct fsh_rkey *rkey);

    /* A put is complete when its source may be reused; a flush, when earlier puts have landed. */
    void (*put)(const struct fsh_transfer *transfer, struct fsh_backend_op *op);
    void (*get)(const struct fsh_transfer *transfer, struct fsh_backend_op *op);
    void (*flush)(struct fsh_connection *to, struct fsh_backend_op *op);
    /* Only on a link that has one. The next put or get on the connection will reach its target's
     * memory after all earlier puts; it orders no message. Never waits, and returns false if it
     * cannot promise that now; a flush must then follow. It may overwrite the remote side of
     * `scratch`, a word. */
    bool (*fence)(const struct fsh_transfer *scratch);

    /* Closes a connection for good. On return the NIC has stopped using its transfers' memory. */
    void (*abort)(struct fsh_connection *connection);

    /* ---- GPU memory: only between nodes ---- */

    /* Whether a NIC can be given GPU memory; the error says why not. */
    fsh_status (*check_gpudirect)(struct fsh_backend *backend);
    /* A connection that leads through the NIC back to this process. */
    fsh_status (*connect_loopback)(struct fsh_backend *backend, struct fsh_connection **connection);

    /* The library now has a CUDA context: a back end that calls CUDA must do so there. */
    void (*use_cuda_context)(struct fsh_backend *backend);
    /* Makes that context current on the calling thread for good, if the back end needs it. */
    void (*attach_thread)(struct fsh_backend *backend);
};

extern const struct fsh_backend_ops fsh_intra_node_backend, fsh_inter_node_backend;

/* The end of each PE's control segment belongs to the back end within a node. */
#define FSH_INTRA_NODE_BYTES ((size_t)2 << 20)
