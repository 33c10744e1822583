// The short and middling collectives of flat teams. The calls that programs make most each have a
// kernel of their own, for whole aligned units, which has nothing to test or choose.
#define FARSHMEM_DRIVER_MODULE
#define FARSHMEM_ONLY_TREES false
#include "exchange.cuh"

using namespace farshmem;

#define EXCHANGE_KERNEL(name)                                                                      \
    KERNEL(farshmem_exchange_##name, FARSHMEM_SHORT_CALL_THREADS, 2,                               \
           const __grid_constant__ farshmem_plan plan)

#define MOVING_KERNEL(name, kind)                                                                  \
    EXCHANGE_KERNEL(name) { run_exchange<kind, true>(c, call, plan, NoReducer{}); }

#define SUMMING_KERNELS(name, type)                                                                \
    EXCHANGE_KERNEL(reduce_##name) {                                                               \
        run_exchange<FARSHMEM_REDUCE, true>(c, call, plan, Reducer<type, FARSHMEM_REDUCE_SUM>{});  \
    }                                                                                              \
    EXCHANGE_KERNEL(reduce_scatter_##name) {                                                       \
        run_exchange<FARSHMEM_REDUCE_SCATTER, true>(c, call, plan,                                 \
                                                    Reducer<type, FARSHMEM_REDUCE_SUM>{});         \
    }

MOVING_KERNEL(broadcast, FARSHMEM_BROADCAST)
MOVING_KERNEL(fcollect, FARSHMEM_FCOLLECT)
MOVING_KERNEL(alltoall, FARSHMEM_ALLTOALL)
SUMMING_KERNELS(half, FARSHMEM_HALF)
SUMMING_KERNELS(bfloat16, FARSHMEM_BFLOAT16)
SUMMING_KERNELS(float, FARSHMEM_FLOAT)

EXCHANGE_KERNEL(any) {
    with_kind<FARSHMEM_INCLUSIVE_SCAN, FARSHMEM_EXCLUSIVE_SCAN>(c, [&](auto kind, auto reducer) {
        run_exchange<kind.value, false>(c, call, plan, reducer);
    });
}
