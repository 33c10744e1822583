/* Checks of typed waits and tests, on conditions that already hold. A wrong width or sign shows as
 * a wrong answer or a timeout. */
#pragma once

#include "case.h"

/* A comparison that -3 meets and 5 does not, but only when they are read with the right sign. */
static inline void single_out_negative(struct type type, struct call *call) {
    call->cmp = type.kind == SIGNED ? SHMEM_CMP_LT : SHMEM_CMP_GT;
    call->cmp_value = encode(type, 5);
}

static inline void check_one_variable(const struct typed_case *test, struct call *call,
                                      struct arena *arena) {
    call->ivars = arena->local;
    call->sig_addr = (uint64_t *)call->ivars;
    single_out_negative(test->type, call);
    store_numbers(test->type, arena->local, counting(-3, 8), shmem_my_pe());
    perform(test, call);
    if (mentions(test, "signal") && !strstr(test->name, "on_stream"))
        EXPECT(holds(test->type, &call->result, -3));
    if (!mentions(test, "test")) return;

    EXPECT_EQ(AS(int, call->result), 1);
    call->ivars = (char *)arena->local + test->type.width;
    perform(test, call);
    EXPECT_EQ(AS(int, call->result), 0);
}

static inline void check_wait_set(const struct typed_case *test, struct call *call,
                                  struct arena *arena) {
    const struct numbers ivars = {{5, -3, 5, -3}};
    const struct numbers bounds = {{5, 5, 5, 5}};
    const int status[4] = {mentions(test, "all"), mentions(test, "any"), mentions(test, "all"), 0};
    store_numbers(test->type, arena->local, ivars, shmem_my_pe());
    store_numbers(test->type, arena->values, bounds, shmem_my_pe());
    write_own(arena->status, status, sizeof status);
    call->ivars = arena->local;
    call->nelems = 4;
    call->status = arena->status;
    call->indices = arena->indices;
    call->cmp_values = arena->values;
    single_out_negative(test->type, call);
    perform(test, call);

    size_t indices[2];
    if (mentions(test, "any")) {
        EXPECT_EQ(AS(size_t, call->result), 3);
    } else if (mentions(test, "some")) {
        EXPECT_EQ(AS(size_t, call->result), 2);
        read_own(indices, arena->indices, sizeof indices);
        EXPECT(indices[0] == 1 && indices[1] == 3);
    } else if (mentions(test, "test")) {
        EXPECT_EQ(AS(int, call->result), 1);
        call->status = NULL;
        perform(test, call);
        EXPECT_EQ(AS(int, call->result), 0);
    }
}
