#!/usr/bin/env bash
# Runs programs that need PyTorch, Triton, Numba or CuPy, on the package as it lies in the source
# tree or a bundle. TORCH_PYTHON may name a Python that has them.
#
# The arguments are the number of ranks, a program of frameworks/, examples/ or bench/, and its own.
# The program may also be a folder here, for pytest: package.sh needs more than a bundle has.
#
# test: timeout=600 args="0 triton_builds,0 numba_builds,4 symm_mem_calls cpu"
# test: timeout=300 args="4 symm_mem_calls cpu" env=FARSHMEM_PES_PER_NODE=2 needs=UCX
# test: on=gpu cores=4 timeout=300 args="2 ring,2 numba_calls,3 job,3 pytorch -k cuda"
# test: on=gpu cores=4 timeout=300 args="4 torch_all_reduce,2 triton_put farshmem,2 triton_put nvshmem"
# test: on=gpu cores=4 timeout=300 args="4 tensor_parallel,4 expert_exchange,4 gather_matmul,4 symm_mem_calls cuda,4 triton_calls"
# test: on=gpu cores=4 timeout=300 args="4 tensor_parallel,4 expert_exchange,4 gather_matmul,4 symm_mem_calls cuda,4 triton_calls" env=FARSHMEM_PES_PER_NODE=1 needs=UCX
# needs: CUDA
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
ranks=$1 python=${TORCH_PYTHON:-python3}
program=$(find "$SOURCE_DIR"/{tests/python,examples,bench} -name "$2.py" -o -type d -name "$2")
shift 2
command=("$program" "$@")
[[ ! -d $program ]] || command=(-m pytest "${command[@]}")

imports() {
    grep -Eqr "^(import|from) (farshmem\.)?$1\b" "$program"
}

for package in torch triton numba cupy pytest; do
    ! imports $package ||
        "$python" -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('$package'))" ||
        skip "no $package; TORCH_PYTHON may name a Python with it"
done
! imports triton || [[ -e $BUILD_DIR/lib/libfarshmem_device.bc ]] || skip "built without clang"
! imports numba || [[ -e $BUILD_DIR/lib/libfarshmem_device.ltoir ]] || skip "built without LTO-IR"

mkdir -p farshmem/include/farshmem
cp "$SOURCE_DIR"/python/farshmem/*.* farshmem
ln -s "$BUILD_DIR/lib" farshmem
headers=("$SOURCE_DIR"/include/* "$SOURCE_DIR/device")
[[ ! -d $BUILD_DIR/include/farshmem ]] || headers=("$BUILD_DIR"/include/farshmem/*)
ln -s "${headers[@]}" farshmem/include/farshmem
cc -shared -fPIC -I"$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')" \
    "$SOURCE_DIR"/python/native/*.c -o farshmem/_native.so

export PYTHONPATH=$PWD:$SOURCE_DIR/examples:$SOURCE_DIR/bench${PYTHONPATH:+:$PYTHONPATH}
export PYTHONUNBUFFERED=1 OMP_NUM_THREADS=1
export TRITON_CACHE_DIR=$SHARED_DIR/triton TORCH_EXTENSIONS_DIR=$SHARED_DIR/torch CUPY_CACHE_DIR=$PWD
export TORCHINDUCTOR_CACHE_DIR=$SHARED_DIR/inductor TORCHINDUCTOR_COMPILE_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
PATH=$PATH:$(dirname "$(command -v "$python")") # for ninja
export GLOO_SOCKET_IFNAME=lo NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0
export NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME=lo NVSHMEM_REMOTE_TRANSPORT=none NVSHMEM_DISABLE_NCCL=1
export FARSHMEM_TIMEOUT=${FARSHMEM_TIMEOUT:-100}
((ranks > 0)) || exec "$python" "${command[@]}"
[[ ! -v CUDA_MPS_ACTIVE_THREAD_PERCENTAGE ]] || CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=$((100 / ranks))
imports torch || exec oshrun -n "$ranks" "$python" "${command[@]}"
exec "$python" -m torch.distributed.run --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 \
    --local-addr 127.0.0.1 --nproc-per-node "$ranks" "${command[@]}"
