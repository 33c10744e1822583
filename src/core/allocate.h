/* Allocation from the two symmetric heaps. Everything but fsh_heap_close is collective, checks that
 * the PEs agree, and fails on all of them or on none, after saying why. */
#pragma once

#include "memory/backing.h"
#include "memory/segment.h"

/* The segment's base and copies are set, and it is empty. Grows it to cover `backing->reserved`
 * and `room` more bytes. */
bool fsh_heap_open(const char *call, enum fsh_kind kind, const struct fsh_backing *backing,
                   size_t room);

/* Forgets the heap's blocks and empties its segment. The backing's owner unmaps the chunks. */
void fsh_heap_close(enum fsh_kind kind);

/* Adds one chunk of exactly `bytes`, from which nothing will be allocated. NULL on failure. */
void *fsh_heap_annex(const char *call, enum fsh_kind kind, size_t bytes);

struct fsh_wish {
    size_t bytes;     /* not 0 */
    size_t alignment; /* a power of two, or 0 for the heap's own */
    bool zeroed;
};

/* Each is a barrier. `block` is in either heap; any other address ends the job. */
void *fsh_allocate(const char *call, enum fsh_kind kind, struct fsh_wish wish);
void *fsh_reallocate(const char *call, void *block, size_t bytes);
void fsh_free(const char *call, void *block);
