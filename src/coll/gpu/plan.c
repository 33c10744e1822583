#include "coll/gpu/plan.h"

#include <sys/param.h>

#include "device/kernels/requests.h"
#include "device/kernels/staging.h"
#include "memory/gpu_heap.h"
#include "memory/segment.h"

enum {
    WARP = 32,
    UNIT_BYTES = 16,
    /* An exchange's first warp moves no data. */
    EXCHANGE_WARPS = FARSHMEM_SHORT_CALL_THREADS / WARP - 1,
    /* The least that a block takes, once there are several. */
    EXCHANGE_SHARE_BYTES = 1 << 10,
    REDUCE_SHARE_BYTES = 8 << 10,
    MOVE_SHARE_BYTES = 24 << 10,
    /* Blocks store at different speeds, so those that mostly store take jobs of this length,
     * if that makes enough of them. With fewer, many blocks would sit out the last. */
    SPREAD_JOB_BYTES = 32 << 10,
    MIN_JOBS_PER_BLOCK = 4,
    /* Blocks hold their SMs while a member is late, so only a very long call takes more. */
    USUAL_BLOCKS = 32,
    VERY_LONG_BYTES = 16 << 20
};

/* A collect may have no buffers. No other member reads an alltoallv's source. */
bool fsh_call_is_on_heap(const struct farshmem_collective *request) {
    return (!request->dest || fsh_is_gpu_heap(request->dest)) &&
           (!request->source || request->kind == FARSHMEM_ALLTOALLV ||
            fsh_is_gpu_heap(request->source));
}

static uint64_t offset_word(const void *buffer) {
    uint64_t offset = (uintptr_t)buffer - (uintptr_t)fsh_segments[FSH_GPU_HEAP].base;
    return offset < fsh_gpu_heap_backing()->capacity ? offset : buffer ? FARSHMEM_OFF_THE_HEAP : 0;
}

static unsigned parts_of(size_t bytes, size_t each, unsigned limit) {
    return (unsigned)MIN(MAX(howmany(bytes, each), 1), limit);
}

/* There may be fewer than `jobs`, if the call is too short for them. */
static void divide(struct farshmem_plan *plan, unsigned jobs) {
    plan->job_bytes = farshmem_part_of(plan->part_bytes, 0, jobs).bytes;
    plan->jobs = plan->job_bytes ? (uint32_t)howmany(plan->part_bytes, plan->job_bytes) : 0;
}

static struct fsh_grid plan_exchange(const struct farshmem_team *team,
                                     const struct farshmem_collective *request, unsigned max_blocks,
                                     struct farshmem_plan *plan) {
    int members = team->head.size;
    plan->source_bytes = (uint32_t)farshmem_extents_of(request->kind, request, members).source;
    plan->part_bytes =
        plan->hops == 2 ? farshmem_packet_part((uint32_t)request->bytes, members) : request->bytes;
    plan->space = plan->has_headers ? team->inbox : team->head.scratch;
    plan->row_bytes = plan->has_headers ? team->hop_bytes / plan->hops : team->head.packet_bytes;

    size_t warp_bytes = (size_t)WARP * UNIT_BYTES;
    if (plan->part_bytes <= EXCHANGE_WARPS * warp_bytes) max_blocks = 1;
    divide(plan, parts_of(plan->part_bytes, EXCHANGE_SHARE_BYTES, MIN(max_blocks, USUAL_BLOCKS)));
    unsigned warps = 1 + parts_of(plan->job_bytes, warp_bytes, EXCHANGE_WARPS);
    /* The last block may have to await each member with a thread. */
    return (struct fsh_grid){plan->jobs, MAX(warps, howmany((unsigned)members, WARP)) * WARP};
}

static unsigned blocks_for_long_call(const struct farshmem_team_head *team,
                                     const struct farshmem_collective *request) {
    if (request->kind == FARSHMEM_ALLTOALLV) return FARSHMEM_MAX_CREW; /* its length is not known */
    bool root_pushes =
        request->kind == FARSHMEM_BROADCAST && team->shape == FARSHMEM_SHAPE_FLAT_PCIE;
    size_t part = root_pushes ? request->bytes : farshmem_part_bytes(request, team->size);
    bool is_very_long = part >= (size_t)VERY_LONG_BYTES / team->size;
    bool may_stage = !fsh_call_is_on_heap(request);
    bool computes = request->kind >= FARSHMEM_REDUCE;
    return parts_of(part, computes || may_stage ? REDUCE_SHARE_BYTES : MOVE_SHARE_BYTES,
                    is_very_long && !may_stage ? FARSHMEM_MAX_CREW : USUAL_BLOCKS);
}

/* All members on streams must give the same answer. */
static bool may_be_usual(const struct farshmem_team_head *team,
                         const struct farshmem_collective *request) {
    return team->shape == FARSHMEM_SHAPE_FLAT && team->packet_bytes && request->bytes &&
           request->kind < FARSHMEM_INCLUSIVE_SCAN && !farshmem_is_uneven(request->kind) &&
           request->kind != FARSHMEM_ALLTOALL_STRIDED;
}

static struct fsh_grid plan_long_call(const struct farshmem_team_head *team,
                                      const struct farshmem_collective *request,
                                      unsigned max_blocks, struct farshmem_plan *plan) {
    const uint64_t *words = plan->signature.words;
    plan->has_headers = may_be_usual(team, request);
    plan->part_bytes = farshmem_part_bytes(request, team->size);
    plan->must_stage =
        team->size > 1 && (words[FARSHMEM_SIGNATURE_DEST] == FARSHMEM_OFF_THE_HEAP ||
                           words[FARSHMEM_SIGNATURE_SOURCE] == FARSHMEM_OFF_THE_HEAP);
    plan->is_unusual = !plan->is_aligned ||
                       (request->dest == request->source && !farshmem_is_divided(request->kind));

    unsigned blocks = blocks_for_long_call(team, request);
    blocks = MIN(blocks, max_blocks);
    bool spreads = request->kind == FARSHMEM_BROADCAST || request->kind == FARSHMEM_FCOLLECT;
    unsigned jobs = spreads ? parts_of(plan->part_bytes, SPREAD_JOB_BYTES, UINT16_MAX) : 1;
    divide(plan, jobs >= MIN_JOBS_PER_BLOCK * blocks ? jobs : blocks);
    return (struct fsh_grid){blocks, FARSHMEM_MAX_THREADS};
}

struct fsh_grid fsh_plan_call(const struct fsh_gpu_team *on_gpu,
                              const struct farshmem_collective *request, unsigned max_blocks,
                              struct farshmem_plan *plan) {
    const struct farshmem_team *team = &on_gpu->record;
    size_t pitch = farshmem_is_divided(request->kind) ? 0 : request->bytes;
    uintptr_t addresses = (uintptr_t)request->dest | (uintptr_t)request->source | pitch;
    *plan = (struct farshmem_plan){.team = team->head,
                                   .record = on_gpu->address,
                                   .signature = farshmem_signature_of(request->kind, request,
                                                                      offset_word(request->dest),
                                                                      offset_word(request->source)),
                                   .mark = farshmem_mark_of(request),
                                   .is_aligned = addresses % UNIT_BYTES == 0};
    plan->hash = farshmem_hash_of(&plan->signature);

    bool is_short = farshmem_fits(team->head.packet_bytes, request->kind, request->bytes);
    int hops = farshmem_packet_hops(&team->head, team->hop_bytes, request->kind, request->bytes);
    if (!is_short && !hops) return plan_long_call(&team->head, request, max_blocks, plan);
    plan->hops = is_short ? 1 : (uint8_t)hops;
    plan->has_headers = !is_short;
    return plan_exchange(team, request, max_blocks, plan);
}
