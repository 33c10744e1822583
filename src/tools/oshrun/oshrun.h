/* oshrun is two processes. The one that the user starts only passes signals on; its child, the
 * supervisor, runs the job. So even a SIGKILL of oshrun leaves someone to clean up. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* oshrun's own failures, numbered as timeout(1) and env(1) number theirs. */
enum { EXIT_OSHRUN = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

/* main.c */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);
__attribute__((format(printf, 1, 2))) _Noreturn void die(const char *format, ...);
void *allocated(void *memory);

/* job.c. `signals` are blocked already. Both return the exit status. */
int run_job(int pes, char **command, const char *folder, const sigset_t *signals);
int await_output(int status, const sigset_t *signals);

/* output.c. Copies whole lines, so that two PEs never write into each other's. */
struct output {
    int from, to; /* `from` is -1 once closed */
    size_t held;
    char line[16384];
};
int output_open(struct output *output, int to); /* returns the PE's end */
bool output_forward(struct output *output);     /* false if there was nothing to read */
void output_flush(struct output *output);

/* writer.c. Once started, it queues what it is given, and raises SIGIO as the backlog shrinks. */
void writer_start(void);
void writer_add(int to, const char *text, size_t bytes);
size_t writer_backlog(void); /* in bytes */
int writer_status(void);     /* to exit with; 0 unless a write has failed */

/* processes.c */
pid_t start_process(char **command, char **environment, const int streams[3]);
int exit_status(int wait_status);
void kill_descendants(void);

/* mps.c */
void mps_start(int pes, const char *folder);
void mps_stop(void);
