/* Copies between a message and the program's memory. A word there may be a flag that another thread
 * polls or updates, so an aligned one moves in a single access. */
#pragma once

#include <stdint.h>
#include <string.h>

/* The release pairs with the acquire in a wait. */
#define FSH_STORE_WORD(type, to, from)                                                             \
    do {                                                                                           \
        type word;                                                                                 \
        memcpy(&word, from, sizeof word);                                                          \
        __atomic_store_n((type *)(to), word, __ATOMIC_RELEASE);                                    \
    } while (0)

#define FSH_LOAD_WORD(type, to, from)                                                              \
    do {                                                                                           \
        type word = __atomic_load_n((const type *)(from), __ATOMIC_ACQUIRE);                       \
        memcpy(to, &word, sizeof word);                                                            \
    } while (0)

static inline void fsh_copy_in(void *memory, const void *message, size_t bytes) {
    if (bytes == 8 && (uintptr_t)memory % 8 == 0)
        FSH_STORE_WORD(uint64_t, memory, message);
    else if (bytes == 4 && (uintptr_t)memory % 4 == 0)
        FSH_STORE_WORD(uint32_t, memory, message);
    else if (bytes == 2 && (uintptr_t)memory % 2 == 0)
        FSH_STORE_WORD(uint16_t, memory, message);
    else if (bytes)
        memcpy(memory, message, bytes);
}

static inline void fsh_copy_out(void *message, const void *memory, size_t bytes) {
    if (bytes == 8 && (uintptr_t)memory % 8 == 0)
        FSH_LOAD_WORD(uint64_t, message, memory);
    else if (bytes == 4 && (uintptr_t)memory % 4 == 0)
        FSH_LOAD_WORD(uint32_t, message, memory);
    else if (bytes)
        memcpy(message, memory, bytes);
}
