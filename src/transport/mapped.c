#include "transport/mapped.h"

/* With a constant `piece`, each copy compiles to one load and one store. */
__attribute__((always_inline)) static inline void copy_pieces(char *to, ptrdiff_t to_stride,
                                                              const char *from,
                                                              ptrdiff_t from_stride, size_t piece,
                                                              size_t count) {
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        memmove(to + i * to_stride, from + i * from_stride, piece);
}

void fsh_mapped_copy_strided(void *to, ptrdiff_t to_stride, const void *from, ptrdiff_t from_stride,
                             size_t piece, size_t count) {
    if (piece == 1)
        copy_pieces(to, to_stride, from, from_stride, 1, count);
    else if (piece == 2)
        copy_pieces(to, to_stride, from, from_stride, 2, count);
    else if (piece == 4)
        copy_pieces(to, to_stride, from, from_stride, 4, count);
    else if (piece == 8)
        copy_pieces(to, to_stride, from, from_stride, 8, count);
    else if (piece == 16)
        copy_pieces(to, to_stride, from, from_stride, 16, count);
    else
        copy_pieces(to, to_stride, from, from_stride, piece, count);
}
