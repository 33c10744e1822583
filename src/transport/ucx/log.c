/* Keeps UCX quiet about links that break only because the job is ending. */
#include "base/abort.h"
#include "base/job_status.h"
#include "base/waiting.h"
#include "transport/ucx/ucx.h"

/* A dead PE's sockets close at once, while the news of its death passes from PE to PE. */
enum { GRACE_NS = FSH_SECOND, QUIET_PERIOD_NS = 2 * FSH_SECOND };

bool fsh_ucx_job_is_ending(void) {
    /* A burst of errors waits once. */
    uint64_t now = fsh_now_ns(), deadline = fsh_ucx.grace_end_ns;
    if (now > deadline + QUIET_PERIOD_NS) fsh_ucx.grace_end_ns = deadline = now + GRACE_NS;
    while (!fsh_job_is_over() && fsh_now_ns() < deadline) fsh_sleep_ns(FSH_MILLISECOND);
    if (fsh_is_aborting()) fsh_ucx.is_halted = true; /* a process that goes on must close UCX */
    return fsh_job_is_over();
}

/* The handler serves the whole process, so it delays a line but never holds one back for later: an
 * MPI library may abort right after its own. */
static ucs_log_func_rc_t filter(const char *file, unsigned line, const char *function,
                                ucs_log_level_t level, const ucs_log_component_config_t *component,
                                const char *format, va_list arguments) {
    (void)file, (void)line, (void)function, (void)component, (void)format, (void)arguments;
    bool is_noise =
        level == UCS_LOG_LEVEL_WARN
            ? fsh_job_is_over()
            : level == UCS_LOG_LEVEL_ERROR &&
                  (fsh_job_has_failed() || (fsh_ucx.open_backends && fsh_ucx_job_is_ending()));
    return is_noise ? UCS_LOG_FUNC_RC_STOP : UCS_LOG_FUNC_RC_CONTINUE;
}

void fsh_ucx_filter_log(void) {
    if (!fsh_ucx.has_log_filter) fsh_ucx.ucs_log_push_handler(filter);
    fsh_ucx.has_log_filter = true;
}
