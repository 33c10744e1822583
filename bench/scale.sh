#!/bin/bash
# Prints what each PE costs in jobs of 4 to 64 PEs on this machine: first as one node, then as nodes
# of 4 PEs joined by TCP over the loopback device.
#
#   bench/scale.sh BUILD_DIR
set -euo pipefail
build=${1:?usage: bench/scale.sh BUILD_DIR}
make -s -C "$build" bin/oshrun bench/scale >&2

rows() {
    for pes in "$@"; do "$build/bin/oshrun" -n "$pes" "$build/bench/scale"; done
    for pes in "$@"; do "$build/bench/scale" "$pes"; done
}

echo "| Start | PEs | Nodes | Init ms | Init CPU ms | Barrier µs | malloc KiB | Resident KiB |"
echo "|---|--:|--:|--:|--:|--:|--:|--:|"
rows 4 8 16 32 64
export UCX_TLS=tcp,self UCX_NET_DEVICES=lo FARSHMEM_PES_PER_NODE=4
rows 8 16 32 64
