#include "platform/monitor.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/report.h"
#include "base/thread.h"
#include "platform/sockets/stream.h"

enum { CHECK_PERIOD_MS = 20 };

static pthread_t thread;
static int alarm_bell = -1;
static atomic_bool is_stopping;

/* The sockets, then the bell. */
static struct pollfd watched[FSH_MOST_MONITORED + 1];
static int n_sockets;
static bool (*hear)(int index);

static pthread_mutex_t check_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*check)(void);

static bool run_check(void) {
    pthread_mutex_lock(&check_lock);
    bool has_check = check != NULL;
    if (has_check) check();
    pthread_mutex_unlock(&check_lock);
    return has_check;
}

static void *run(void *unused) {
    (void)unused;
    while (!is_stopping) {
        int timeout = run_check() ? CHECK_PERIOD_MS : -1;
        if (poll(watched, (nfds_t)n_sockets + 1, timeout) <= 0) continue;
        for (int i = 0; i < n_sockets; i++)
            if (watched[i].revents && !hear(i)) watched[i].fd = -1;
        if (watched[n_sockets].revents) eventfd_read(alarm_bell, &(eventfd_t){0});
    }
    return NULL;
}

bool fsh_monitor_start(const int *sockets, int count, bool (*listener)(int index)) {
    alarm_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (alarm_bell < 0) return fsh_refuse("cannot make an eventfd: %s", strerror(errno));
    for (int i = 0; i <= count; i++)
        watched[i] = (struct pollfd){.fd = i < count ? sockets[i] : alarm_bell, .events = POLLIN};
    n_sockets = count;
    hear = listener;
    is_stopping = false;
    int error = fsh_thread_start(&thread, "farshmem-watch", run, NULL);
    if (error) fsh_close(&alarm_bell);
    return !error || fsh_refuse("cannot start a thread: %s", strerror(error));
}

void fsh_monitor_stop(void) {
    if (alarm_bell < 0) return;
    is_stopping = true;
    eventfd_write(alarm_bell, 1);
    pthread_join(thread, NULL);
    fsh_close(&alarm_bell);
}

void fsh_monitor_set_check(void (*new_check)(void)) {
    pthread_mutex_lock(&check_lock);
    check = new_check;
    pthread_mutex_unlock(&check_lock);
    if (alarm_bell >= 0) eventfd_write(alarm_bell, 1);
}
