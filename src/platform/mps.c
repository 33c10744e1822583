#include "platform/mps.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/waiting.h"

/* The daemon knows a process by its id in the daemon's own PID namespace. If a server's id names a
 * server here too, that namespace is ours, and our id cannot be another client's. Of commands that
 * come at once, as the PEs' do, the daemon takes one. The others fail with status 1, or succeed
 * with no answer. An idle server's list is empty too, so then the whole search is repeated. */
static const char script[] =
    "exec </dev/null >/dev/null 2>&1\n"
    "ask() {\n"
    "    until answer=$(echo \"$@\" | nvidia-cuda-mps-control); do [ $? = 1 ] || exit 1; done\n"
    "    [ \"$answer\" ] || answered=false\n"
    "}\n"
    "answered=false\n"
    "until $answered; do\n"
    "    answered=true\n"
    "    ask get_server_list\n"
    "    for server in $answer; do\n"
    "        read -r name <\"/proc/$server/comm\" && [ \"$name\" = nvidia-cuda-mps ] || continue\n"
    "        ask get_client_list $server\n"
    "        for client in $answer; do\n"
    "            [ $client = $PPID ] || continue\n"
    "            ask terminate_client $server $client\n"
    "            [ \"$answer\" = 0 ] && exit 0\n"
    "        done\n"
    "    done\n"
    "done\n"
    "exit 1\n";

#define TIMEOUT_NS ((uint64_t)2 * FSH_SECOND)

/* Not system(), which takes a lock and cannot be given a deadline. */
bool fsh_mps_terminate_client(void) {
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the shell's status would be lost */
    sigset_t no_signals;
    sigemptyset(&no_signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    /* In a group of its own, the shell escapes a launcher's SIGTERM to ours. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    pid_t shell;
    char *const arguments[] = {"sh", "-c", (char *)script, NULL};
    int error = posix_spawn(&shell, "/bin/sh", NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    if (error) return false;

    for (uint64_t deadline = fsh_now_ns() + TIMEOUT_NS; fsh_now_ns() < deadline;) {
        int status = 0;
        pid_t ended = waitpid(shell, &status, WNOHANG);
        if (ended) return ended == shell && status == 0;
        fsh_sleep_ns(FSH_MILLISECOND);
    }
    kill(-shell, SIGKILL);
    return false;
}
