#!/usr/bin/env bash
# PRRTE, the launcher of Open MPI 5, across two network namespaces. Its PMIx is newer than ours.
# needs: UCX
# test: timeout=120
# shellcheck source=tests/launchers/rig.sh
source "$SOURCE_DIR/tests/launchers/rig.sh"
PATH=$PATH:$cache/prrte/bin
need prterun
isolate "$@"
make_two_hosts
# PRRTE puts its own libraries, another UCX among them, on the PEs' search path.
check_launcher 2 "$(command -v prterun)" --allow-run-as-root --bind-to none \
    --prtemca plm_ssh_agent "$PWD/remote_shell" --host left:2,right:2 -n 4 env -u LD_LIBRARY_PATH
