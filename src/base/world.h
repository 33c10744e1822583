/* The state of the running library. A process has one world, which is static so that a fast path
 * reaches it with no load of a pointer. Each layer keeps its own state in an object that hangs
 * here, and whose definition is private to that layer. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/settings.h"
#include "base/status.h"
#include "base/wait_list.h"

/* Who is in the job, and on which node. Fixed from init to finalize. */
struct fsh_job {
    int my_pe;
    int n_pes;         /* 0 outside init..finalize, so that one range check covers both mistakes */
    int parents_n_pes; /* 0 unless this process is a fork of a PE; `n_pes` is then 0 */
    int n_nodes;
    int local_size; /* the PEs of this node are its "local peers", this PE among them */
    int local_rank;
    int cpus_per_pe;                /* on this machine, rounded down */
    const int *local_peers;         /* local_size PEs, ascending */
    const int32_t *node_of;         /* for each PE; nodes are numbered in the order of first PEs */
    const int16_t *local_rank_of;   /* for each PE: its rank in this node, or -1 on another node */
    const bool *runs_other_program; /* for each PE; NULL if all run the same executable */
};

/* How host threads wait: see waiting.h. */
struct fsh_wait_policy {
    bool (*_Atomic progress)(void);
    int (*_Atomic should_give_up)(void); /* see fsh_check_interrupt */
    atomic_bool is_oversubscribed, is_starting;
    atomic_bool opens_ranges; /* see FSH_RANGE */
};

/* How far an early end of the job has come: see abort.h. */
struct fsh_abort_state {
    atomic_int thread; /* the one that ends this process, or 0 */
    bool is_prepared;
    atomic_bool is_requested; /* by this PE's shmem_global_exit */
    int status;
    _Atomic uint64_t reports_deadline; /* 0 until a wait has timed out, on any PE */
    const struct fsh_abort_notifier *_Atomic notifier;
    void (*_Atomic hook)(void);
    pthread_once_t hook_once;
};

/* A failure that this process outlives: see job_status.h. */
struct fsh_job_status {
    atomic_bool is_fatal; /* even under SHMEMX_ERRORS_RETURN, as the Python package has it */
    _Atomic fsh_status status;
    atomic_int aborts;          /* threads that are in shmemx_abort */
    atomic_int cleaning_thread; /* the one of them that undoes the job, or 0 */
    _Atomic uint64_t since_ns;
    pthread_mutex_t lock; /* for the rest */
    int pe;
    char reason[FSH_MESSAGE_CHARS];
};

/* The threads that have made a call under SHMEMX_ERRORS_RETURN: see calls.h. */
struct fsh_callers {
    pthread_mutex_t lock;
    struct fsh_caller *first;
    pthread_key_t key; /* takes a thread off the list as it exits */
    bool has_key, has_membarrier;
};

/* With either of these, scalars leave the inline path. They share a byte, which that tests once. */
enum fsh_mode { FSH_ERRORS_RETURN = 1, FSH_COUNTS_TRAFFIC = 2 };

/* Inits nest. */
struct fsh_init_state {
    pthread_mutex_t lock;
    atomic_int depth; /* inits that no finalize has matched yet */
    atomic_int thread_level;
    atomic_bool has_start_pes;        /* only its first call counts */
    _Atomic unsigned spare_ids_ended; /* calls of fsh_rendezvous_end_spares */
};

/* See runtime/gpu/idle.h. */
struct fsh_gpu_idle_wait {
    pthread_t thread;
    bool has_thread;
    fsh_status outcome;
    atomic_bool is_done;
};

/* The GPU side. Each object is NULL until it is first opened. */
struct fsh_gpu_side {
    atomic_bool has_started;
    atomic_bool is_suspended; /* the heap has no memory but the library's own area */
    struct fsh_gpu_domain *domain;
    struct fsh_gpu_heap *heap;
    struct fsh_gpu_stream *_Atomic stream; /* for host calls on GPU memory */
    struct fsh_on_stream *on_stream;       /* for calls on the program's streams */
    struct fsh_gpu_teams *teams;
    struct fsh_gpu_collectives *collectives;
    struct fsh_gpu_service_thread *service_thread;
    struct fsh_gpu_watchdog *watchdog;
    struct farshmem_error_record *_Atomic abort_record; /* set while an abort must stop kernels */
    bool has_abort_exit_handler;
    struct fsh_gpu_idle_wait idle_wait;
    atomic_bool wants_block_table;
    struct farshmem_block_table *block_table; /* the host's copy */
    struct farshmem_state *device_state; /* what every module holds; its pointers are for kernels */
};

/* What the process's exit handlers know: see runtime/exit.h. */
struct fsh_exit_state {
    bool has_handlers, has_gpu_handler;
    bool finalizes; /* the exit stands for a finalize */
    bool has_synced_for_finalize;
    int status;
};

struct fsh_world {
    struct fsh_job job;
    atomic_uchar modes; /* enum fsh_mode */
    struct fsh_job_status job_status;
    struct fsh_init_state init;
    struct fsh_wait_policy wait;
    struct fsh_abort_state abort;
    struct fsh_exit_state exit;
    struct fsh_gpu_side gpu;
    atomic_int log_pe_plus_one; /* the PE that messages name, also before init has finished */
    struct fsh_bootstrap *bootstrap;
    struct fsh_pmi *pmi; /* NULL unless a PMI-1 launcher is connected */
    struct fsh_host_heap *host_heap;
    struct fsh_team_table *teams;
    struct fsh_team *team; /* SHMEM_TEAM_WORLD */
    struct fsh_active_set *_Atomic active_sets;
    _Atomic uint32_t last_team_id;
    struct fsh_settings settings;
    struct fsh_cuda_context *cuda; /* NULL until the GPU side first starts */
    struct fsh_net *net;           /* the network engine; NULL in a job of one PE */
    struct fsh_proxy *proxy;       /* NULL unless kernels here need one */
    struct fsh_peer_stats *stats;  /* for each PE; NULL unless FARSHMEM_STATS is set */
    struct fsh_listed_waits waits;
    struct fsh_callers callers;
};

extern struct fsh_world fsh_world;

static inline bool fsh_is_local_peer(int pe) { return fsh_world.job.local_rank_of[pe] >= 0; }

static inline bool fsh_gpu_has_started(void) {
    return atomic_load_explicit(&fsh_world.gpu.has_started, memory_order_acquire);
}

static inline bool fsh_errors_return(void) {
    return atomic_load_explicit(&fsh_world.modes, memory_order_relaxed) & FSH_ERRORS_RETURN;
}

static inline void fsh_set_mode(enum fsh_mode mode, bool is_on) {
    if (is_on)
        fsh_world.modes |= mode;
    else
        fsh_world.modes &= ~mode;
}

static inline bool fsh_gpu_is_suspended(void) {
    return atomic_load_explicit(&fsh_world.gpu.is_suspended, memory_order_relaxed);
}

static inline bool fsh_is_forked_child(void) { return fsh_world.job.parents_n_pes != 0; }

/* Such a PE shares the heaps, but its static data and constants are other variables. */
static inline bool fsh_runs_other_program(int pe) {
    return fsh_world.job.runs_other_program && fsh_world.job.runs_other_program[pe];
}
