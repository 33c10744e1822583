/* A checked wait set, read where the CPU can read it. Whatever part of it lies in GPU memory is
 * seen through a copy. */
#pragma once

#include "api/waits.h"
#include "transport/mapped.h"

struct fsh_watch {
    const char *call;
    struct fsh_wait_set set; /* with `status` and `values` in host memory */
    size_t width;
    const char *present; /* the variables themselves, or `snapshot` */
    void *snapshot, *status_copy, *values_copy;
};

void fsh_watch_open(struct fsh_watch *watch, const char *call, const struct fsh_wait_set *set);
void fsh_watch_close(struct fsh_watch *watch);

/* Takes a new snapshot, if there is one. Opening takes the first. */
void fsh_watch_refresh(const struct fsh_watch *watch);

static inline bool fsh_watch_includes(const struct fsh_watch *watch, size_t index) {
    return !watch->set.status || watch->set.status[index] == 0;
}

/* An acquire. */
static inline uint64_t fsh_watch_read(const struct fsh_watch *watch, size_t index) {
    return fsh_mapped_acquire(watch->present + index * watch->width, watch->width);
}

/* Whether `present`, a value of the variable at `index`, meets the comparison. */
bool fsh_watch_accepts(const struct fsh_watch *watch, size_t index, uint64_t present);

/* Reports that the wait for the variable at `index` has timed out. */
_Noreturn void fsh_watch_give_up(const struct fsh_watch *watch, size_t index);
