/* Scalars travel through the untyped code as their bit patterns, in the low bytes of a uint64_t. */
#pragma once

#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low bytes must come first");

/* CUDA's two 16-bit classes, which C++ passes as C passes these. */
struct __half {
    uint16_t bits;
};
struct __nv_bfloat16 {
    uint16_t bits;
};

union fsh_scalar {
    uint64_t bits;
    uint32_t low_bits;
    float as_float;
    double as_double;
};

static inline uint64_t fsh_bits_of_float(float value) {
    return (union fsh_scalar){.as_float = value}.low_bits;
}

static inline uint64_t fsh_bits_of_double(double value) {
    return (union fsh_scalar){.as_double = value}.bits;
}

static inline float fsh_float_of_bits(uint64_t bits) {
    return (union fsh_scalar){.bits = bits}.as_float;
}

static inline double fsh_double_of_bits(uint64_t bits) {
    return (union fsh_scalar){.bits = bits}.as_double;
}
