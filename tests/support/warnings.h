/* Lets a test read the warnings of long waits. A PE's standard error goes to a file that all PEs
 * share, in the test's folder. */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <regex.h>
#include <unistd.h>

#include "support/expect.h"

#define STILL ": still waiting after [0-9.]+ s for "
#define WARNINGS_FILE "warnings"

enum { WARNING_TRIES = 4000, WARNING_PAUSE_US = 10000 };

static inline void capture_warnings(void) {
    int file = open(WARNINGS_FILE, O_WRONLY | O_CREAT | O_APPEND, 0600);
    EXPECT(file >= 0 && dup2(file, STDERR_FILENO) >= 0);
    close(file);
}

/* The lines of `pe` that match, after the prefix. `shown` is NULL, or gets every line. */
static inline int match_warnings(int pe, const char *pattern, FILE *shown) {
    char whole[400], line[1024];
    regex_t regex;
    snprintf(whole, sizeof whole, "^farshmem\\[PE %d\\]: %s", pe, pattern);
    EXPECT_EQ(regcomp(&regex, whole, REG_EXTENDED | REG_NEWLINE), 0);
    FILE *file = fopen(WARNINGS_FILE, "r");
    int count = 0;
    while (file && fgets(line, sizeof line, file)) {
        count += regexec(&regex, line, 0, NULL, 0) == 0;
        if (shown) fputs(line, shown);
    }
    if (file) fclose(file);
    regfree(&regex);
    return count;
}

static inline int count_warnings(int pe, const char *pattern) {
    return match_warnings(pe, pattern, NULL);
}

static inline void await_warning(int pe, const char *pattern) {
    for (int tries = 0; tries < WARNING_TRIES; tries++) {
        if (count_warnings(pe, pattern)) return;
        usleep(WARNING_PAUSE_US);
    }
    printf("PE %d did not print: %s\n", pe, pattern);
    EXPECT(match_warnings(pe, pattern, stdout));
}
