#include "coll/gpu/collectives.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/world.h"
#include "coll/gpu/copy_engines.h"
#include "coll/gpu/plan.h"
#include "device/kernels/requests.h"
#include "device/kernels/staging.h"
#include "memory/gpu_domain.h"
#include "memory/gpu_heap.h"
#include "platform/cuda/context.h"
#include "platform/cuda/kernel.h"
#include "platform/cuda/stream_pool.h"
#include "team/gpu/team.h"
#include "transport/gpu/rma.h"

enum { WARP = 32, UNIT_BYTES = 16, BLOCKS_PER_SM = 2 };

enum kernel {
    SYNC,
    FLAT,
    OPEN,
    CLOSE,
    TREE,
    ANY_EXCHANGE,
    BROADCAST_EXCHANGE,
    FCOLLECT_EXCHANGE,
    ALLTOALL_EXCHANGE,
    SUM_EXCHANGES, /* for half, bfloat16 and float: a reduce and a reduce-scatter of each */
    KERNELS = SUM_EXCHANGES + 6
};

/* fsh_world.gpu.collectives */
struct fsh_gpu_collectives {
    fsh_kernel kernels[KERNELS];
    bool start_early;
    unsigned sms_per_pe; /* a kernel that takes more may keep out those that it waits for */
    /* Threads may make blocking calls on different teams in any order, so each needs a stream. */
    struct fsh_stream_pool streams;
};

/* A call on its way into a stream. */
struct stream_call {
    struct farshmem_call_name name;
    struct farshmem_collective request;
    struct farshmem_rows rows;
    struct farshmem_plan plan; /* of a flat team */
    struct fsh_gpu_team *team;
    unsigned max_blocks;
    fsh_stream stream;
};

/* Under an MPS percentage the driver counts only this PE's share of the SMs. Shares may overlap. */
static unsigned count_own_sms(void) {
    const struct fsh_cuda_device *device = fsh_cuda_my_device();
    const char *percentage = getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
    int users = fsh_world.gpu.domain->pes_on_my_gpu;
    if (device->under_mps && percentage && strtod(percentage, NULL) * users <= 100)
        users = MIN(users, 2);
    return MAX(1, device->multiprocessors / users);
}

fsh_status fsh_gpu_collectives_start(void) {
    static const struct {
        const char *file, *name;
    } places[KERNELS] = {[SYNC] = {"sync", "farshmem_sync_team"},
                         [FLAT] = {"flat_collectives", "farshmem_flat_collective"},
                         [OPEN] = {"flat_collectives", "farshmem_open"},
                         [CLOSE] = {"flat_collectives", "farshmem_close"},
                         [TREE] = {"tree_collectives", "farshmem_tree_collective"},
                         [ANY_EXCHANGE] = {"exchange", "farshmem_exchange_any"},
                         [BROADCAST_EXCHANGE] = {"exchange", "farshmem_exchange_broadcast"},
                         [FCOLLECT_EXCHANGE] = {"exchange", "farshmem_exchange_fcollect"},
                         [ALLTOALL_EXCHANGE] = {"exchange", "farshmem_exchange_alltoall"},
                         [SUM_EXCHANGES] = {"exchange", "farshmem_exchange_reduce_half"},
                         {"exchange", "farshmem_exchange_reduce_scatter_half"},
                         {"exchange", "farshmem_exchange_reduce_bfloat16"},
                         {"exchange", "farshmem_exchange_reduce_scatter_bfloat16"},
                         {"exchange", "farshmem_exchange_reduce_float"},
                         {"exchange", "farshmem_exchange_reduce_scatter_float"}};
    struct fsh_gpu_collectives *self = fsh_world.gpu.collectives = calloc(1, sizeof *self);
    if (!self) return fsh_out_of_memory(sizeof *self);
    pthread_mutex_init(&self->streams.lock, NULL);
    for (int i = 0; i < KERNELS; i++)
        FSH_TRY(fsh_cuda_kernel(places[i].file, places[i].name, &self->kernels[i]));
    self->start_early = fsh_cuda_can_start_early(self->kernels[SYNC]);
    self->sms_per_pe = count_own_sms();
    return FSH_OK;
}

void fsh_gpu_collectives_stop(void) {
    if (fsh_world.gpu.collectives) fsh_stream_pool_clear(&fsh_world.gpu.collectives->streams);
    free(fsh_world.gpu.collectives);
    fsh_world.gpu.collectives = NULL;
}

static fsh_status launch(struct stream_call *call, enum kernel kernel, unsigned blocks,
                         unsigned threads) {
    const struct fsh_gpu_collectives *self = fsh_world.gpu.collectives;
    struct fsh_launch shape = {.blocks = MIN(blocks, MAX(call->max_blocks, 1)),
                               .threads = threads,
                               .stream = call->stream,
                               .starts_early = self->start_early};
    void *third = kernel >= ANY_EXCHANGE ? (void *)&call->plan : &call->rows;
    return fsh_cuda_launch(self->kernels[kernel], shape,
                           (void *[]){&call->request, &call->name, third, &call->plan});
}

static enum kernel exchange_kernel(const struct stream_call *call) {
    const struct farshmem_collective *c = &call->request;
    if (!call->plan.is_aligned || c->bytes % UNIT_BYTES || c->kind >= FARSHMEM_INCLUSIVE_SCAN)
        return ANY_EXCHANGE;
    if (c->kind == FARSHMEM_BROADCAST) return BROADCAST_EXCHANGE;
    if (c->kind == FARSHMEM_FCOLLECT) return FCOLLECT_EXCHANGE;
    if (c->kind == FARSHMEM_ALLTOALL) return ALLTOALL_EXCHANGE;
    if (c->op != FARSHMEM_REDUCE_SUM || c->type < FARSHMEM_HALF || c->type > FARSHMEM_FLOAT)
        return ANY_EXCHANGE;
    return SUM_EXCHANGES + 2 * (c->type - FARSHMEM_HALF) + (c->kind == FARSHMEM_REDUCE_SCATTER);
}

/* More threads take longer to start and to sync, which pays only where each has much to copy. */
static unsigned threads_for_hops(size_t bytes) {
    bool is_short = bytes <= (size_t)FARSHMEM_MAX_THREADS * UNIT_BYTES;
    return is_short ? FARSHMEM_SHORT_CALL_THREADS : FARSHMEM_MAX_THREADS;
}

static fsh_status launch_tree(struct stream_call *call) {
    const struct farshmem_team *team = &call->team->record;
    const struct farshmem_collective *request = &call->request;
    if (farshmem_goes_in_one_hop(team, request->kind, request->bytes) ||
        farshmem_goes_in_two_hops(team, request->kind, request->bytes) ||
        farshmem_goes_on_copies(team, request->kind, request->bytes))
        return launch(call, TREE, 1, threads_for_hops(request->bytes));
    unsigned blocks =
        MIN(farshmem_channels_for(team, request), fsh_world.gpu.collectives->sms_per_pe);
    return launch(call, TREE, blocks, FARSHMEM_MAX_THREADS);
}

static bool uses_copy_engines(const struct stream_call *call) {
    return call->max_blocks == 0 && fsh_call_is_on_heap(&call->request) &&
           fsh_copy_engines_can_run(&call->request);
}

static fsh_status launch_copies(struct stream_call *call) {
    const struct farshmem_team_head *team = &call->team->record.head;
    struct farshmem_collective *request = &call->request;
    char *own_block = request->dest + team->rank * request->bytes;
    if (request->kind == FARSHMEM_FCOLLECT && request->dest == request->source && team->rank) {
        FSH_TRY(fsh_cuda_copy(own_block, request->source, request->bytes, call->stream));
        request->source = own_block;
    }
    FSH_TRY(launch(call, OPEN, 1, WARP));
    FSH_TRY(fsh_copy_engines_run(team, request, call->stream));
    return launch(call, CLOSE, 1, WARP);
}

static fsh_status launch_call(void *context) {
    struct stream_call *call = context;
    if (call->request.kind <= FARSHMEM_BARRIER) return launch(call, SYNC, 1, WARP);
    if (call->team->record.head.shape == FARSHMEM_SHAPE_TREE) return launch_tree(call);
    unsigned room = fsh_world.gpu.collectives->sms_per_pe * BLOCKS_PER_SM;
    struct fsh_grid grid =
        fsh_plan_call(call->team, &call->request, MIN(room, MAX(call->max_blocks, 1)), &call->plan);
    if (call->plan.hops) return launch(call, exchange_kernel(call), grid.blocks, grid.threads);
    if (uses_copy_engines(call)) return launch_copies(call);
    return launch(call, FLAT, grid.blocks, grid.threads);
}

static fsh_status check_scratch(const struct farshmem_team *team,
                                const struct farshmem_collective *request) {
    unsigned max_members = team->scratch_bytes / FARSHMEM_ALLTOALLV_SCRATCH;
    if (request->kind == FARSHMEM_ALLTOALLV && (unsigned)team->head.size > max_members)
        return fsh_error(FSH_ERR_ARGUMENT,
                         "the team has %d members, but its scratch space serves only %u; a PE's "
                         "first %d teams have the most",
                         team->head.size, max_members, FARSHMEM_LARGE_SLOTS);
    bool has_data = request->bytes || farshmem_is_uneven(request->kind);
    if (!has_data || fsh_call_is_on_heap(request) || farshmem_can_stage(team, request))
        return FSH_OK;
    return fsh_error(FSH_ERR_ARGUMENT,
                     "dest and source must be on the GPU heap, since the team's scratch space is "
                     "too small to stage them for %d members; a PE's first %d teams have the most",
                     team->head.size, FARSHMEM_LARGE_SLOTS);
}

static fsh_status enqueue(const struct fsh_collective *c, fsh_stream stream, uint32_t *sequence) {
    struct fsh_team *team = c->team;
    if (!team->on_gpu) FSH_TRY(fsh_gpu_team_create(team)); /* an active set's, at first use */
    if (!team->on_gpu)
        return fsh_error(FSH_ERR_ARGUMENT,
                         "this team was made while %d others existed; only the first %d teams can "
                         "work on the GPU heap",
                         team->slot, FARSHMEM_TEAM_SLOTS);

    FSH_TRY(check_scratch(&team->on_gpu->record, &c->request));

    struct stream_call call = {.request = c->request,
                               .rows = c->rows,
                               .team = team->on_gpu,
                               .max_blocks = (unsigned)team->max_blocks,
                               .stream = stream};
    memcpy(call.name.text, c->name, strnlen(c->name, sizeof call.name.text - 1));
    call.request.team = team->handle;
    fsh_status status = fsh_call_order_enqueue(&call.team->order, stream, &call.request.sequence,
                                               launch_call, &call);
    *sequence = call.request.sequence;
    return status;
}

fsh_status fsh_gpu_collective_enqueue(const struct fsh_collective *c) {
    return enqueue(c, c->stream, &(uint32_t){0});
}

fsh_status fsh_gpu_collective(const struct fsh_collective *c) {
    struct fsh_stream_pool *pool = &fsh_world.gpu.collectives->streams;
    struct fsh_pooled_stream *taken;
    uint32_t sequence = 0;
    FSH_TRY(fsh_gpu_quiet()); /* the host may have just put to its own source */
    FSH_TRY(fsh_stream_pool_take(pool, &taken));
    fsh_status status = enqueue(c, taken->stream, &sequence);
    if (status == FSH_OK) status = fsh_cuda_stream_wait(taken->stream);
    if (status == FSH_OK) fsh_call_order_finished(&c->team->on_gpu->order, sequence);
    fsh_stream_pool_return(pool, taken);
    return status;
}
