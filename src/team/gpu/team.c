#include "team/gpu/team.h"

#include <pthread.h>
#include <shmem_constants.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/waiting.h"
#include "base/world.h"
#include "memory/gpu_domain.h"
#include "memory/gpu_heap.h"
#include "memory/segment.h"
#include "platform/cuda/memory.h"
#include "team/gpu/tree.h"

_Static_assert((int)FARSHMEM_PREDEFINED_TEAMS == (int)FSH_PREDEFINED_TEAMS, "kernels must agree");

/* A longer call is worth an opening, and several blocks. */
enum { MAX_HOP_BYTES = 64 << 10 };

/* fsh_world.gpu.teams */
struct fsh_gpu_teams {
    pthread_mutex_t lock;
    fsh_stream stream;
    int32_t *lists[FARSHMEM_TEAM_SLOTS]; /* GPU memory, which only finalize may free */
    struct fsh_gpu_team *live[FARSHMEM_TEAM_SLOTS];
};

/* Declares a variable for lock(), which unlocks at the end of the enclosing block. */
#define LOCKED_TEAMS __attribute__((cleanup(unlock))) struct fsh_gpu_teams *

static struct fsh_gpu_teams *lock(void) {
    pthread_mutex_lock(&fsh_world.gpu.teams->lock);
    return fsh_world.gpu.teams;
}

static void unlock(struct fsh_gpu_teams **teams) { pthread_mutex_unlock(&(*teams)->lock); }

/* A GPU address. */
static struct farshmem_teams *area(void) {
    return (struct farshmem_teams *)fsh_segments[FSH_GPU_HEAP].base;
}

static bool has_spares(void) { return fsh_world.job.n_nodes > 1; }

size_t fsh_gpu_teams_bytes(void) {
    return has_spares() ? sizeof(struct farshmem_teams) : offsetof(struct farshmem_teams, spares);
}

/* A slot's copy has room for the list of any later team. */
static fsh_status upload_list(struct fsh_gpu_teams *teams, const struct fsh_team *team) {
    int32_t **copy = &teams->lists[team->slot];
    if (!*copy) *copy = fsh_cuda_allocate((size_t)fsh_world.job.n_pes * sizeof **copy);
    if (!*copy)
        return fsh_error(FSH_ERR_NO_MEMORY, "no GPU memory for a team's list of members: %s",
                         fsh_error_message());
    return fsh_cuda_copy(*copy, team->members.list, (size_t)team->members.size * sizeof **copy,
                         teams->stream);
}

/* Finds the even step, in heap slots, between members that all map each other. */
static bool is_flat(const struct fsh_members *members, int *slot_step) {
    if (members->size > FARSHMEM_FLAT_MEMBERS) return false;
    int first = fsh_member_pe(members, 0);
    *slot_step = 0;
    for (int rank = 1; rank < members->size; rank++) {
        int pe = fsh_member_pe(members, rank);
        int slots = fsh_gpu_slot_of(pe) - fsh_gpu_slot_of(first);
        if (rank == 1) *slot_step = slots;
        if (fsh_world.gpu.domain->leader_of[pe] != fsh_world.gpu.domain->leader_of[first] ||
            slots != rank * *slot_step)
            return false;
    }
    return true;
}

bool fsh_gpu_world_is_flat(void) {
    int slot_step;
    return is_flat(&fsh_world.team->members, &slot_step);
}

/* The predefined teams that programs use most, and the first that they make, have wide inboxes. */
static char *wide_inbox_of(int slot) {
    static const int predefined[] = {SHMEM_TEAM_WORLD, SHMEMX_TEAM_NODE, SHMEMX_TEAM_GPU_SHARED};
    enum { COUNT = sizeof predefined / sizeof *predefined };
    for (int i = 0; i < FARSHMEM_WIDE_INBOXES; i++)
        if (slot == (i < COUNT ? predefined[i] : FSH_PREDEFINED_TEAMS + i - COUNT))
            return area()->wide_inboxes[i];
    return NULL;
}

/* A quarter of the scratch is the inbox of a tree that has no wide one. */
static void describe_tree(const struct fsh_members *members, struct farshmem_team *record) {
    fsh_gpu_tree_links(members, record);
    record->local_size = fsh_gpu_local_size(members);
    record->node_size =
        fsh_gpu_runs_are_nodes(members, record->local_size) ? record->local_size : 1;
    if (!record->inbox) {
        record->inbox_bytes = record->scratch_bytes / 4;
        record->scratch_bytes -= record->inbox_bytes;
        record->inbox = record->head.scratch + record->scratch_bytes;
    }
    if (members->size <= FARSHMEM_HOP_MEMBERS)
        record->hop_bytes = MIN(record->inbox_bytes / (2 * members->size), MAX_HOP_BYTES) & ~15U;
}

static void describe(const struct fsh_team *team, struct farshmem_team *record) {
    const struct fsh_members *members = &team->members;
    bool is_large = team->slot < FARSHMEM_LARGE_SLOTS;
    char *wide_inbox = wide_inbox_of(team->slot);
    *record = (struct farshmem_team){
        .head = {.handle = team->handle, .size = members->size, .rank = team->my_rank},
        .scratch_bytes = is_large ? FARSHMEM_LARGE_SCRATCH : FARSHMEM_SMALL_SCRATCH,
        .inbox = wide_inbox,
        .inbox_bytes = wide_inbox ? FARSHMEM_WIDE_INBOX : 0,
        .local_size = 1,
        .start = members->start,
        .stride = members->stride,
    };
    record->head.scratch = is_large ? area()->large_scratch[team->slot]
                                    : area()->small_scratch[team->slot - FARSHMEM_LARGE_SLOTS];
    int slot_step;
    if (!is_flat(members, &slot_step)) {
        describe_tree(members, record);
        record->may_borrow_spare = !is_large && has_spares();
        return;
    }
    record->head.shape =
        fsh_world.gpu.domain->has_pcie ? FARSHMEM_SHAPE_FLAT_PCIE : FARSHMEM_SHAPE_FLAT;
    record->head.pitch = slot_step * (int64_t)fsh_gpu_heap_backing()->capacity;
    /* Each sender has two places, used in turn, and flags double the data. */
    record->head.packet_bytes = (record->scratch_bytes / (4 * members->size)) & ~15U;
    record->hop_bytes = (record->inbox_bytes / (4 * members->size)) & ~31U;
}

static fsh_status upload(const struct fsh_team *team, struct farshmem_team *record) {
    LOCKED_TEAMS teams = lock();
    teams->live[team->slot] = team->on_gpu;
    if (team->members.list) {
        FSH_TRY(upload_list(teams, team));
        record->list = teams->lists[team->slot];
    }
    FSH_TRY(fsh_cuda_copy(&area()->records[team->slot], record, sizeof *record, teams->stream));
    return fsh_cuda_stream_wait(teams->stream);
}

fsh_status fsh_gpu_team_create(struct fsh_team *team) {
    if (team->slot >= FARSHMEM_TEAM_SLOTS) return FSH_OK;
    struct fsh_gpu_team *made = aligned_alloc(_Alignof(struct fsh_gpu_team), sizeof *made);
    if (!made) return fsh_out_of_memory(sizeof *made);
    fsh_call_order_init(&made->order, &area()->records[team->slot].finished);
    made->address = &area()->records[team->slot];
    describe(team, &made->record);
    team->on_gpu = made;
    return upload(team, &made->record);
}

static void forget(struct fsh_team *team) {
    if (team->on_gpu) fsh_call_order_destroy(&team->on_gpu->order);
    free(team->on_gpu);
    team->on_gpu = NULL;
}

static fsh_status read_record(int slot, struct farshmem_team *record) {
    LOCKED_TEAMS teams = lock();
    FSH_TRY(fsh_cuda_copy(record, &area()->records[slot], sizeof *record, teams->stream));
    return fsh_cuda_stream_wait(teams->stream);
}

/* The streams themselves may be gone by now, so the kernels say how far they have come. */
static fsh_status await_calls(const struct fsh_team *team) {
    FSH_WAITER(waiter);
    for (struct farshmem_team record;;) {
        FSH_TRY(read_record(team->slot, &record));
        if (record.finished == team->on_gpu->order.last_sequence &&
            record.signature[FARSHMEM_SIGNATURE_OPERATION] == 0)
            return FSH_OK;
        FSH_TRY(fsh_pause(&waiter, "team %d's last collective on the GPU", team->handle));
    }
}

/* A collective returns only once all that was sent to this member has arrived, so nothing can land
 * after the clearing. */
fsh_status fsh_gpu_team_destroy(struct fsh_team *team) {
    const struct farshmem_team *record = &team->on_gpu->record;
    FSH_TRY(await_calls(team));
    LOCKED_TEAMS teams = lock();
    FSH_TRY(fsh_cuda_zero(&area()->records[team->slot], sizeof *record, teams->stream));
    FSH_TRY(fsh_cuda_zero(area()->signals[team->slot], sizeof area()->signals[0], teams->stream));
    FSH_TRY(fsh_cuda_zero(record->head.scratch, record->scratch_bytes, teams->stream));
    if (record->inbox) FSH_TRY(fsh_cuda_zero(record->inbox, record->inbox_bytes, teams->stream));
    FSH_TRY(fsh_cuda_stream_wait(teams->stream));
    teams->live[team->slot] = NULL;
    forget(team);
    return FSH_OK;
}

fsh_status fsh_gpu_teams_start(void) {
    struct fsh_gpu_teams *teams = fsh_world.gpu.teams = calloc(1, sizeof *teams);
    if (!teams) return fsh_out_of_memory(sizeof *teams);
    pthread_mutex_init(&teams->lock, NULL);
    FSH_TRY(fsh_cuda_stream_create(&teams->stream));
    FSH_TRY(fsh_cuda_zero(area(), offsetof(struct farshmem_teams, pool), teams->stream));
    for (struct fsh_team *team = fsh_world.team; team; team = fsh_team_after(team))
        FSH_TRY(fsh_gpu_team_create(team));
    return FSH_OK;
}

fsh_stream fsh_gpu_teams_stream(void) { return fsh_world.gpu.teams->stream; }

/* A new call then finds no team. One that is under way, unless the host has planned it, finds every
 * member's signals in this one's heap. */
bool fsh_gpu_teams_cut_off(fsh_stream stream) {
    struct fsh_gpu_teams *teams = fsh_world.gpu.teams;
    if (pthread_mutex_trylock(&teams->lock)) return false;
    for (int slot = 0; slot < FARSHMEM_TEAM_SLOTS; slot++) {
        struct farshmem_team_head *head = &area()->records[slot].head;
        struct fsh_cuda_store stores[] = {{&head->handle, INT32_MAX, sizeof head->handle},
                                          {&head->pitch, 0, sizeof head->pitch}};
        if (teams->live[slot]) (void)!fsh_cuda_store(stores, 2, stream);
    }
    pthread_mutex_unlock(&teams->lock);
    return true;
}

void fsh_gpu_teams_release_streams(void) {
    struct fsh_gpu_teams *teams = fsh_world.gpu.teams;
    bool is_idle = false;
    if (!teams || pthread_mutex_trylock(&teams->lock)) return;
    if (fsh_cuda_stream_is_idle(teams->stream, &is_idle) == FSH_OK && is_idle)
        for (int slot = 0; slot < FARSHMEM_TEAM_SLOTS; slot++)
            if (teams->live[slot]) fsh_call_order_release(&teams->live[slot]->order, teams->stream);
    pthread_mutex_unlock(&teams->lock);
}

void fsh_gpu_teams_stop(void) {
    struct fsh_gpu_teams *teams = fsh_world.gpu.teams;
    if (!teams) return;
    for (struct fsh_team *team = fsh_world.team; team; team = fsh_team_after(team)) forget(team);
    fsh_cuda_stream_destroy(teams->stream);
    for (int slot = 0; slot < FARSHMEM_TEAM_SLOTS; slot++)
        if (teams->lists[slot]) fsh_cuda_free(teams->lists[slot]);
    free(teams);
    fsh_world.gpu.teams = NULL;
}
