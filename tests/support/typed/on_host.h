/* Runs generated cases whose wrappers are host functions. */
#pragma once

#include <dlfcn.h>

#include "run.h"

/* Stand-ins for CUDA's classes, which these tests are built without. */
struct __half {
    uint16_t pattern;
};
struct __nv_bfloat16 {
    uint16_t pattern;
};

/* Stream forms are given the default stream. By then the library has loaded the driver. */
static inline void wait_for_default_stream(void) {
    static int (*synchronize)(shmemx_stream_t);
    if (!synchronize)
        *(void **)&synchronize = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuStreamSynchronize");
    shmemx_quiet_on_stream(NULL);
    EXPECT(synchronize && synchronize(NULL) == 0);
}

static void perform(const struct typed_case *test, struct call *call) {
    test->wrapper(call);
    if (strstr(test->name, "on_stream")) wait_for_default_stream();
    if (test->has_context)
        shmem_ctx_quiet(call->ctx);
    else
        shmem_quiet();
}

static inline int run_on_host(const struct typed_case *cases, size_t count) {
    shmem_init();
    int status = run_cases(cases, count);
    shmem_finalize();
    return status;
}
