/* For a test program whose argument names one of its functions. */
#pragma once

#include "support/expect.h"

struct scenario {
    const char *name;
    void (*play)(void);
};

#define SCENARIO(function)                                                                         \
    { #function, function }

/* `scenarios` ends with an empty entry. */
static inline void play_scenario(const struct scenario *scenarios, int argc, char **argv) {
    EXPECT(argc > 1);
    test_subject = argv[1];
    while (scenarios->name && strcmp(scenarios->name, argv[1]) != 0) scenarios++;
    EXPECT(scenarios->name != NULL);
    scenarios->play();
}
