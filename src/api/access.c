/* The public questions about what can be reached. A wrong PE or address is an answer, not an error.
 */
#include <shmem.h>

#include "api/check.h"

static bool exists(const char *call, int pe) {
    fsh_check_started(call);
    return pe >= 0 && pe < fsh_job.n_pes;
}

static bool is_accessible(const char *call, const void *address, int pe) {
    return exists(call, pe) && fsh_kind_of(address) < FSH_CONTROL;
}

int shmem_pe_accessible(int pe) { return exists(__func__, pe); }

int shmem_addr_accessible(const void *addr, int pe) { return is_accessible(__func__, addr, pe); }

void *shmem_ptr(const void *dest, int pe) {
    if (!is_accessible(__func__, dest, pe)) return NULL;
    return pe == fsh_job.my_pe ? (void *)dest
                               : fsh_check_remote(__func__, "dest", dest, 1, pe).mapped;
}
