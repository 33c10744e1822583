/* What the typed puts, gets and signals call. Each checks its arguments. `pe` is a world PE, and
 * counts and strides are in elements of `width` bytes. */
#pragma once

#include "platform/cuda/stream.h"
#include "transport/operation.h"

/* One element of 1, 2, 4 or 8 bytes, as in bits.h. */
void fsh_put_scalar(const char *call, void *dest, uint64_t bits, size_t width, int pe);
uint64_t fsh_get_scalar(const char *call, const void *source, size_t width, int pe);
uint64_t fsh_get_scalar_on_stream(const char *call, const void *source, size_t width, int pe,
                                  fsh_stream stream);
long double fsh_get_long_double(const char *call, const long double *source, int pe);

void fsh_checked_put(const char *call, void *dest, const void *source, size_t nelems, size_t width,
                     int pe, enum fsh_completion how);
void fsh_checked_get(const char *call, void *dest, const void *source, size_t nelems, size_t width,
                     int pe, enum fsh_completion how);

void fsh_checked_put_strided(const char *call, void *dest, const void *source, ptrdiff_t dst,
                             ptrdiff_t sst, size_t bsize, size_t nblocks, size_t width, int pe);
void fsh_checked_get_strided(const char *call, void *dest, const void *source, ptrdiff_t dst,
                             ptrdiff_t sst, size_t bsize, size_t nblocks, size_t width, int pe);

void fsh_checked_put_signal(const char *call, void *dest, const void *source, size_t nelems,
                            size_t width, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe,
                            enum fsh_completion how);
void fsh_checked_signal(const char *call, uint64_t *sig_addr, uint64_t signal, int sig_op, int pe);
