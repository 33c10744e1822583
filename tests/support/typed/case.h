/* The generated tests wrap each public name in a function that takes its arguments from a `struct
 * call`. The other files here fill that in and check the outcome, whatever the type. */
#pragma once

#include <float.h>
#include <stdint.h>

#include "support/expect.h"

enum number_kind { SIGNED, UNSIGNED, HALF, BFLOAT16, FLOAT, DOUBLE, LONG_DOUBLE };

/* Worked out by the compiler, so that it checks the library's table of types. */
struct type {
    enum number_kind kind;
    size_t width;
    bool is_complex;
};

// clang-format off
#define INTEGER(T) {(T)-1 < (T)1 ? SIGNED : UNSIGNED, sizeof(T), false}
#define REAL(kind, width) {kind, width, false}
#define COMPLEX(kind, T) {kind, sizeof(T), true}
#define BITS(size) {UNSIGNED, (size) / 8, false}
// clang-format on

enum { WIDEST = 16, ELEMENTS = 16 };

struct scalar {
    unsigned char bytes[WIDEST];
} __attribute__((aligned(WIDEST)));

/* A field for each name that a parameter can have. */
struct call {
    struct scalar value, cond, cmp_value, result;
    shmem_ctx_t ctx;
    shmem_team_t team;
    void *dest, *source, *fetch, *ivars, *cmp_values, *pWrk;
    uint64_t *sig_addr, signal;
    int *status;
    size_t *indices;
    long *pSync;
    size_t nelems, bsize, nblocks;
    ptrdiff_t dst, sst;
    int pe, cmp, sig_op, PE_root, PE_start, logPE_stride, PE_size;
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define AS(T, scalar) (*(T *)(void *)&(scalar))

struct typed_case {
    const char *name;
    const char *routine; /* the name without prefix, type, size and form */
    struct type type;
    bool has_context;
    unsigned threads; /* that call it in a kernel; 0 on the host */
    void (*wrapper)(struct call *call);
};

/* Makes the call and waits for it. Each test program defines this. */
static void perform(const struct typed_case *test, struct call *call);

static inline bool mentions(const struct typed_case *test, const char *word) {
    return strstr(test->routine, word) != NULL;
}

/* `value` is small, so every type holds it exactly, or wrapped if it is unsigned. */
static inline struct scalar encode(struct type type, long value) {
    struct scalar scalar;
    float as_float = (float)value;
    double as_double = (double)value;
    long double as_long_double = (long double)value;
    uint32_t bits = 0;
    memcpy(&bits, &as_float, sizeof bits);
    memset(&scalar, type.kind <= UNSIGNED && value < 0 ? 0xff : 0, sizeof scalar);

    if (type.kind == HALF && value != 0) /* the exponent's bias falls from 127 to 15 */
        bits = (bits >> 16 & 0x8000) | ((bits & 0x7fffffff) - (112U << 23)) >> 13;
    if (type.kind == BFLOAT16) bits >>= 16;

    if (type.kind <= UNSIGNED)
        memcpy(&scalar, &value, sizeof value);
    else if (type.kind == DOUBLE)
        memcpy(&scalar, &as_double, sizeof as_double);
    else if (type.kind == LONG_DOUBLE)
        memcpy(&scalar, &as_long_double, sizeof as_long_double);
    else
        memcpy(&scalar, &bits, sizeof bits);
    return scalar;
}

static inline bool holds(struct type type, const void *element, long value) {
    struct scalar expected = encode(type, value);
    bool is_padded = type.kind == LONG_DOUBLE && LDBL_MANT_DIG == 64;
    return memcmp(element, &expected, is_padded ? 10 : type.width) == 0;
}

/* The symmetric memory of a case. */
struct arena {
    struct scalar local[ELEMENTS];  /* used by this PE alone */
    struct scalar target[ELEMENTS]; /* the previous PE's target, and a collective's `dest` */
    struct scalar values[ELEMENTS];
    uint64_t signal;
    int status[4];
    size_t indices[4];
};

struct numbers {
    long at[ELEMENTS];
};

static inline struct numbers counting(long first, long step) {
    struct numbers numbers;
    for (int i = 0; i < ELEMENTS; i++) numbers.at[i] = first + i * step;
    return numbers;
}

static inline void store_numbers(struct type type, void *array, struct numbers numbers, int pe) {
    unsigned char packed[ELEMENTS * WIDEST];
    for (size_t i = 0; i < ELEMENTS; i++) {
        struct scalar scalar = encode(type, numbers.at[i]);
        memcpy(packed + i * type.width, &scalar, type.width);
    }
    shmem_putmem(array, packed, ELEMENTS * type.width, pe);
    shmem_quiet();
}

static inline void expect_numbers(struct type type, void *array, struct numbers numbers, int pe) {
    unsigned char packed[ELEMENTS * WIDEST];
    shmem_getmem(packed, array, ELEMENTS * type.width, pe);
    for (size_t i = 0; i < ELEMENTS; i++)
        EXPECT(holds(type, packed + i * type.width, numbers.at[i]));
}
