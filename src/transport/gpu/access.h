/* Host calls on GPU memory that this process can address. They use the library's own stream, and
 * never wait for a user's. Thread-safe; not for the progress thread. */
#pragma once

#include "transport/operation.h"

/* Whether the CPU must not dereference `address`. False, cheaply, until the GPU side has started.
 */
bool fsh_is_gpu_memory(const void *address);

/* Either side may be host or GPU memory. Blocking means: `from` may be reused, for a put; `to`
 * holds the bytes, for a get. Non-blocking ones may pass each other. */
void fsh_gpu_put(const char *call, void *to, const void *from, size_t bytes,
                 enum fsh_completion how);
void fsh_gpu_get(const char *call, void *to, const void *from, size_t bytes,
                 enum fsh_completion how);
void fsh_gpu_put_strided(const char *call, void *to, const void *from, struct fsh_strides strides);
void fsh_gpu_get_strided(const char *call, void *to, const void *from, struct fsh_strides strides);

/* Comes after all earlier operations. If `fetched` is given, waits and stores the old value there.
 */
void fsh_gpu_atomic(const char *call, void *target, struct fsh_atomic atomic, void *fetched);

/* Complete after the next quiet. */
void fsh_gpu_zero(const char *call, void *to, size_t bytes);

void fsh_gpu_quiet(const char *call);

/* Small non-blocking transfers wait for each other, to share a launch. This sends them, unless
 * another thread is inside a call. */
void fsh_gpu_send_stragglers(void);
