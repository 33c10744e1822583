// The long collectives of flat teams.
#define FARSHMEM_DRIVER_MODULE
#define FARSHMEM_ONLY_TREES false
#include "usual_call.cuh"

using namespace farshmem;

KERNEL(farshmem_flat_collective, FARSHMEM_MAX_THREADS, 2,
       const __grid_constant__ farshmem_rows rows, const __grid_constant__ farshmem_plan plan) {
    assume_one_dimension(FARSHMEM_MAX_THREADS);
    if (!run_flat_call(call.text, c, rows, plan)) return;
    Block::sync();
    release_team<Block>(plan.record);
    mark_finished(c, call);
}

// The copy engines work between these two.
KERNEL(farshmem_open, 32, 1) {
    wait_for_earlier_kernels();
    Task task = make_task(begin_call<Warp>(call.text, c.kind, c), c.kind, c);
    Warp::sync();
    open_call_here<Warp>(task, c.kind);
}

KERNEL(farshmem_close, 32, 1) {
    wait_for_earlier_kernels();
    const Task task = {
        {call.text, record_of(call.text, c.team), Signature(c.kind, c).hash()}, c, 0, {}};
    sync_flat<Warp>(task);
    close_call<Warp>(task);
    release_team<Warp>(task.record);
    mark_finished(c, call);
}
