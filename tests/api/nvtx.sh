#!/bin/bash
# Under a profiler, host calls appear as named ranges. The profiler here only prints them.
# needs: CUDA
source "$SOURCE_DIR/tests/support/script.sh"
need nvcc

cat >profiler.c <<'END'
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

static int push(const char *name) { return printf("<%s", name); }
static int pop(void) { return printf(">"); }

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t table_for) {
    const NvtxExportTableCallbacks *callbacks = table_for(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
END

cat >program.c <<'END'
#include <shmem.h>

int main(void) {
    static long cell, one = 1;
    shmem_init();
    shmem_long_put(&cell, &one, 1, 0);
    shmem_quiet();
    shmem_long_wait_until(&cell, SHMEM_CMP_EQ, 1);
    shmem_barrier_all();
    shmem_finalize();
}
END

nvcc -shared -cudart none -Xcompiler -fPIC profiler.c -o profiler.so
oshcc program.c -o program
ends_with 0 env NVTX_INJECTION64_PATH="$PWD/profiler.so" ./program
said '<shmem_long_put><shmem_quiet><shmem_long_wait_until><shmem_barrier_all>'
