/* Rounding of sizes and addresses. */
#pragma once

#include <stddef.h>

static inline size_t fsh_round_down(size_t value, size_t unit) {
    return unit & (unit - 1) ? value - value % unit : value & ~(unit - 1);
}

static inline size_t fsh_round_up(size_t value, size_t unit) {
    return fsh_round_down(value + unit - 1, unit);
}
