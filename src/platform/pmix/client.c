#include "platform/pmix/client.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h> /* pmix_common.h uses it without saying so */
#include <unistd.h>

#include <pmix.h>

#include "base/handlers.h"
#include "base/hash.h"
#include "base/report.h"
#include "base/thread.h"
#include "base/waiting.h"

enum { FENCE_PENDING = 1 }; /* PMIx's own codes are 0 or negative */
enum { SMALL_JOB = 8 };

static pmix_proc_t self;
static atomic_int connected_process; /* a forked child must leave the connection alone */
static int job_size;

/* Servers and clients cache values, so each exchange takes a key that was never used. */
static unsigned exchanges, address_exchange;

static bool succeeded(const char *function, pmix_status_t status) {
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return true;
    return fsh_refuse("%s failed: %s", function, PMIx_Error_string(status));
}

static void name_key(pmix_key_t key, unsigned exchange) {
    snprintf(key, sizeof(pmix_key_t), "farshmem.%u", exchange);
}

static pmix_value_t *get(pmix_rank_t rank, const char *key, pmix_data_type_t type) {
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_value_t *value = NULL;
    if (PMIx_Get(&owner, key, NULL, 0, &value) != PMIX_SUCCESS) return NULL;
    if (value->type == type) return value;
    PMIX_VALUE_RELEASE(value);
    return NULL;
}

static void finish_fence(pmix_status_t status, void *result) {
    atomic_store((atomic_int *)result, status);
}

/* Always collects data: Slurm has returned from a fence that collects none without waiting. */
static bool fence(void) {
    pmix_proc_t everyone = self;
    everyone.rank = PMIX_RANK_WILDCARD;
    pmix_info_t collect = {0};
    PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);

    atomic_int result = FENCE_PENDING;
    pmix_status_t status = PMIx_Fence_nb(&everyone, 1, &collect, 1, finish_fence, &result);
    if (status != PMIX_SUCCESS) return succeeded("PMIx_Fence_nb", status);
    struct fsh_waiter waiter = {0};
    while (result == FENCE_PENDING)
        if (fsh_pause(&waiter))
            fsh_fatal(fsh_starting_call, "timed out waiting for all %d PEs to start", job_size);
    return succeeded("PMIx_Fence_nb", result);
}

static bool contribute(const void *data, size_t bytes) {
    pmix_key_t key;
    name_key(key, ++exchanges);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    return succeeded("PMIx_Put", PMIx_Put(PMIX_GLOBAL, key, &value)) &&
           succeeded("PMIx_Commit", PMIx_Commit()) && fence();
}

static void *contribution(unsigned exchange, int pe, size_t *bytes) {
    pmix_key_t key;
    name_key(key, exchange);
    pmix_value_t *value = get((pmix_rank_t)pe, key, PMIX_BYTE_OBJECT);
    if (!value) return NULL;
    *bytes = value->data.bo.size;
    void *copy = malloc(*bytes);
    if (copy) memcpy(copy, value->data.bo.bytes, *bytes);
    PMIX_VALUE_RELEASE(value);
    return copy;
}

/* Copies what `pe` gave in the last exchange, which must be that long. */
static bool fetch(int pe, char *to, size_t bytes) {
    size_t given = 0;
    void *data = contribution(exchanges, pe, &given);
    bool fits = data && given == bytes;
    if (fits) memcpy(to, data, bytes);
    free(data);
    return fits || fsh_refuse("PMIx has %zu bytes from PE %d, not %zu", given, pe, bytes);
}

static bool fetch_each(int first, int count, char *all, size_t bytes) {
    for (int pe = first; pe < first + count; pe++)
        if (!fetch(pe, all + (size_t)pe * bytes, bytes)) return false;
    return true;
}

static int group_size(int leader, int width) {
    return leader + width < job_size ? width : job_size - leader;
}

/* A get is a round trip to the server, and leaves a record here. So in all but small jobs the first
 * PE of each group collects for it, and a PE makes about the square root of the job's size in gets.
 */
static bool allgather(const void *mine, void *all, size_t bytes) {
    if (!contribute(mine, bytes)) return false;
    if (job_size <= SMALL_JOB) return fetch_each(0, job_size, all, bytes);

    int width = (int)ceil(sqrt(job_size)), me = (int)self.rank;
    int members = me % width == 0 ? group_size(me, width) : 0;
    if (!fetch_each(me, members, all, bytes)) return false;
    if (!(members ? contribute((char *)all + (size_t)me * bytes, (size_t)members * bytes)
                  : contribute("", 1)))
        return false;
    for (int leader = 0; leader < job_size; leader += width)
        if (!fetch(leader, (char *)all + (size_t)leader * bytes,
                   (size_t)group_size(leader, width) * bytes))
            return false;
    return true;
}

static bool publish(const void *address, size_t bytes) {
    address_exchange = exchanges + 1;
    return contribute(address, bytes);
}

static void *lookup(int pe, size_t *bytes) { return contribution(address_exchange, pe, bytes); }

/* PMIx starts a thread, and may load plugins that install handlers. */
static bool connect_to_server(void) {
    struct fsh_handlers handlers;
    fsh_save_handlers(&handlers);
    sigset_t previous = fsh_block_signals();
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    fsh_restore_handlers(&handlers);
    fsh_restore_signals(&previous);
    if (status != PMIX_SUCCESS)
        return fsh_refuse("the environment names a PMIx server, but PMIx_Init failed: %s",
                          PMIx_Error_string(status));
    connected_process = getpid();
    return true;
}

static uint64_t hash_node_name(void) {
    pmix_value_t *name = get(self.rank, PMIX_HOSTNAME, PMIX_STRING);
    if (!name) return 0;
    uint64_t hash = fsh_hash(FSH_EMPTY_HASH, name->data.string, strlen(name->data.string));
    PMIX_VALUE_RELEASE(name);
    return hash;
}

bool fsh_pmix_channel(struct fsh_channel *channel) {
    if (!connected_process && !connect_to_server()) return false;
    pmix_value_t *size = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32);
    if (!size) return fsh_refuse("the PMIx server does not know the job's size");
    job_size = (int)size->data.uint32;
    PMIX_VALUE_RELEASE(size);
    *channel = (struct fsh_channel){.my_pe = (int)self.rank,
                                    .n_pes = job_size,
                                    .node = hash_node_name(),
                                    .shares_output = true,
                                    .allgather = allgather,
                                    .publish = publish,
                                    .lookup = lookup};
    return true;
}

static bool take_connection(void) { return atomic_exchange(&connected_process, 0) == getpid(); }

void fsh_pmix_disconnect(void) {
    if (take_connection()) PMIx_Finalize(NULL, 0);
}

void fsh_pmix_abort(int status) {
    if (take_connection()) PMIx_Abort(status, "farshmem ended the job", NULL, 0);
}
