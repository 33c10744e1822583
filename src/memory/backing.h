/* What stands behind a heap. Both heaps grow by chunks, which node mates share as descriptors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct fsh_backing {
    size_t granularity; /* of chunk sizes and offsets */
    size_t capacity;    /* the most that the heap can grow to */
    size_t reserved;    /* the bytes at its start that belong to the library */

    /* Makes and maps this PE's chunk. Gives a descriptor that the caller closes, or -1 and a
     * reason. */
    int (*create)(size_t offset, size_t bytes, const char **reason);
    /* Maps a mate's chunk, if that mate's heap is one that this PE maps. */
    bool (*attach)(int node_rank, int descriptor, size_t offset, size_t bytes, const char **reason);
    /* Undoes as much of the two above as was done, after some PE failed. */
    void (*discard)(size_t offset, size_t bytes);
};
