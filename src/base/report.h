/* Messages. Each is one line on stderr: "farshmem[PE 3]: shmem_long_p: PE 9 is outside 0..3". */
#pragma once

#define FSH_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define FSH_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

void fsh_report(const char *call, const char *format, ...) FSH_PRINTF(2);

/* Prints only under SHMEM_DEBUG. */
void fsh_debug(const char *call, const char *format, ...) FSH_PRINTF(2);

/* Reports, then ends the whole job with status 1. Any thread may call it, with any lock held. */
_Noreturn void fsh_fatal(const char *call, const char *format, ...) FSH_PRINTF(2)
    __attribute__((cold));
