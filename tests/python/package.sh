#!/usr/bin/env bash
# Installs the Python package in a fresh environment, and runs pytest there. The wheel takes its
# library from the build tree. To save time the other two ways build a host-only one, unoptimized.
# test: args=wheel,sdist,git,bare,torch timeout=300
# test: args=wheel on=emulator timeout=300
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
need git mpirun
wheels=${XDG_CACHE_HOME:-$HOME/.cache}/farshmem/wheels
tools=$wheels/tools/bin
[[ -e $wheels/complete ]] || skip "no Python packages: run scripts/install-packages test"
[[ -e $SOURCE_DIR/.git ]] || skip "not a git checkout"
export PIP_NO_INDEX=1 PIP_FIND_LINKS=$wheels PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_CACHE_DIR=1
export FARSHMEM_CONFIGURE_FLAGS='--without-cuda --disable-dependency-tracking CFLAGS=-O0'
export OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
export OMPI_MCA_orte_tmpdir_base=$PWD # An mpirun that ends removes the folder that others share.

snapshot_source origin
git clone -q origin source
cp -r source/tests/python tests

# The first case of a run builds it for the others.
build_wheel() {
    {
        flock 9
        if [[ ! -d $SHARED_DIR/wheelhouse ]]; then
            FARSHMEM_BUILD_DIR=$BUILD_DIR "$tools/pip" -q wheel --no-deps --wheel-dir dist ./source
            PATH=$tools:$PATH auditwheel repair --zip-compression-level 1 dist/*.whl
            mv wheelhouse "$SHARED_DIR"
        fi
    } 9>"$SHARED_DIR/wheel.lock"
    ln -s "$SHARED_DIR/wheelhouse" .
}

# install PACKAGE...
install() {
    [[ -d env ]] || "$tools/python" -m venv --without-pip env
    "$tools/pip" -q --python env/bin/python install --no-compile "$@" pytest numpy
    PATH=$PWD/env/bin:${PATH#"$BUILD_DIR/bin:"}
    unset FARSHMEM_CONFIGURE_FLAGS
    rm -rf source origin
}

every_launcher() {
    oshrun -n 3 python -m pytest tests/job
    mpirun --oversubscribe -n 2 python -m pytest tests/job
    local per_node=0
    if built_with UCX; then per_node=1; fi
    FARSHMEM_PES_PER_NODE=$per_node python tests/from_id.py 2 python -m pytest tests/job
}

from_wheel() {
    build_wheel
    install wheelhouse/*.whl mpi4py
    local package=(env/lib/*/site-packages/farshmem) file
    for file in _symm_mem.cpp $(cd "$BUILD_DIR" && compgen -G 'lib/libfarshmem_device.*'); do
        [[ -s ${package[0]}/$file ]] || fail "the wheel lacks $file"
    done
    every_launcher
    python -m pytest tests/endings ${TEST_HAS_GPU:+-k cuda}
}

from_sdist() {
    "$tools/python" -m build --sdist --outdir dist source >/dev/null
    install dist/*.tar.gz
    oshrun -n 3 python -m pytest tests/job
}

from_git() {
    install "git+file://$PWD/origin"
    oshrun -n 3 python -m pytest tests/job
}

# The system's copies of the wheel's dependencies are hidden, in a namespace that only this test sees.
from_bare() {
    unshare --mount true 2>/dev/null || skip "hiding libraries needs root"
    build_wheel
    install wheelhouse/*.whl
    for library in env/lib/*/site-packages/farshmem.libs/*; do
        name=${library##*/}
        compgen -G "${library%.libs/*}/licenses/${name%%[-_.]*}*/copyright" || fail "$name has no licence"
    done
    oshcc "$SOURCE_DIR/examples/jacobi_host.c" -o jacobi
    ends_with 0 unshare --mount bash -e <<'SHELL'
ldconfig -p | grep -E 'lib(pmix|hwloc|event|munge|uc[pstm]|udev)' | sed 's/.*=> //' |
    xargs realpath | sort -u | xargs -n 1 mount --bind /dev/null
for plugins in /usr/lib/*/{pmix*,hwloc}; do [[ ! -d $plugins ]] || mount -t tmpfs none "$plugins"; done
if "$BUILD_DIR/bin/oshrun" -n 1 true; then exit 1; fi
oshrun -n 2 python "$SOURCE_DIR/examples/average.py"
oshrun -n 2 ./jacobi 128 10
oshrun -n 2 farshmem-info --check
SHELL
    said 'Every point agrees'
}

from_torch() {
    local python=${TORCH_PYTHON:-python3}
    "$python" -c 'import torch' 2>/dev/null || skip "no PyTorch; TORCH_PYTHON may name a Python with it"
    build_wheel
    "$python" -m venv --without-pip --system-site-packages env
    install wheelhouse/*.whl
    TORCHINDUCTOR_CACHE_DIR=$PWD/inductor GLOO_SOCKET_IFNAME=lo python -m torch.distributed.run \
        --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1 --nproc-per-node 3 \
        -m pytest tests/pytorch
}

"from_$1"
