/* A one-sided operation, as host calls and the proxy hand it to the engine. */
#pragma once

#include "transport/net/counter.h"
#include "transport/operation.h"

/* Up to here, a copy into a message costs less than ordering a signal after RDMA. */
enum { FSH_SMALL_BYTES = 4096 };

enum fsh_request_type { FSH_REQUEST_PUT, FSH_REQUEST_GET, FSH_REQUEST_ATOMIC, FSH_REQUEST_FETCH };

struct fsh_request {
    enum fsh_request_type type;
    int pe;
    size_t offset;
    void *local;
    size_t bytes;
    struct fsh_atomic atomic;
    bool is_signal;              /* takes effect only after every earlier put to `pe` */
    struct fsh_counter *counter; /* or NULL. Above zero until `local` is reusable or filled */
};

static inline void fsh_request_advance(struct fsh_request *request, size_t bytes) {
    request->offset += bytes;
    request->local = (char *)request->local + bytes;
    request->bytes -= bytes;
}

/* For a request whose local side is in the GPU heap. */
static inline size_t fsh_local_gpu_offset(const struct fsh_request *request) {
    return (size_t)((char *)request->local - fsh_segments[FSH_GPU_HEAP].base);
}

/* What an RDMA transfer must follow, as of its first try: other threads' later fences could
 * otherwise hold it back for ever. Zero at first. */
struct fsh_dependencies {
    bool are_counted;
    bool has_tried_fence; /* it is of no use to try again */
    uint64_t messages, transfers;
    uint64_t short_gets; /* its own number among them, while it has one under way */
};

/* A request, and what decides its channel. */
struct fsh_post {
    struct fsh_request request;
    enum fsh_kind kind;
    bool local_is_gpu_heap; /* only where fsh_rdma_reaches, and fsh_rdma_has_gpudirect */
    bool prefers_message;   /* it is small, and one of many or followed by a signal */
    bool lends_source;      /* a put whose message need not take its copy at once */
    bool is_awaited;        /* its caller or its target waits for it, so no quiet need do so */
    uint64_t later_fences;  /* how many have been posted since it was issued */
    struct fsh_dependencies after;
};
