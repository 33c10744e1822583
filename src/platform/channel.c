#include "platform/channel.h"

#include <stdlib.h>
#include <string.h>

#include "base/report.h"
#include "platform/pmix/client.h"

static bool gather_alone(const void *mine, void *all, size_t bytes) {
    memcpy(all, mine, bytes);
    return true;
}

/* PMIx_Init cannot tell: it fails in the same way with no server as with an unreachable one. */
bool fsh_has_launcher(void) { return getenv("PMIX_NAMESPACE") || getenv("PMIX_RANK"); }

bool fsh_launcher_channel(struct fsh_channel *channel) {
    if (fsh_has_launcher()) return fsh_pmix_channel(channel);

    static const char *const job_sizes[] = {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE",
                                            "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS",
                                            "WORLD_SIZE"};
    for (size_t i = 0; i < sizeof job_sizes / sizeof *job_sizes; i++) {
        const char *size = getenv(job_sizes[i]);
        if (size && strtol(size, NULL, 10) > 1)
            return fsh_refuse("%s=%s, but the launcher offers no PMIx server; use oshrun, Open "
                              "MPI's mpirun or srun --mpi=pmix, or start with shmemx_init_attr",
                              job_sizes[i], size);
    }
    *channel = (struct fsh_channel){.n_pes = 1, .allgather = gather_alone};
    return true;
}

static int (*callers_allgather)(const void *, void *, size_t, void *);
static void *callers_context;

static bool gather_by_callback(const void *mine, void *all, size_t bytes) {
    int result = callers_allgather(mine, all, bytes, callers_context);
    return result == 0 || fsh_refuse("the allgather callback returned %d, not 0", result);
}

void fsh_callback_channel(struct fsh_channel *channel, int my_pe, int n_pes,
                          int (*allgather)(const void *, void *, size_t, void *), void *context) {
    callers_allgather = allgather;
    callers_context = context;
    *channel =
        (struct fsh_channel){.my_pe = my_pe, .n_pes = n_pes, .allgather = gather_by_callback};
}
