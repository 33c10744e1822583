#!/usr/bin/env bash
# Open MPI's mpirun, across two network namespaces.
# needs: UCX
# test: timeout=120
# shellcheck source=tests/launchers/rig.sh
source "$SOURCE_DIR/tests/launchers/rig.sh"
need mpirun
isolate "$@"
make_two_hosts
check_launcher 2 mpirun --mca plm_rsh_agent "$PWD/remote_shell" --bind-to none \
    --host left:2,right:2 -n 4
# Dealt out in turn, a node's PEs are not consecutive.
ends_with 0 mpirun --mca plm_rsh_agent "$PWD/remote_shell" --bind-to none --map-by node \
    --host left:2,right:2 -n 4 "$job" work 4 2
