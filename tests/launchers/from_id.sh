#!/usr/bin/env bash
# A unique id across two network namespaces. With no launcher, the PEs alone must notice a fault.
# needs: UCX
# shellcheck source=tests/launchers/rig.sh
source "$SOURCE_DIR/tests/launchers/rig.sh"
isolate "$@"
make_two_hosts
program=$BUILD_DIR/tests/launchers/from_id

trap 'tail -v left.log right.log' EXIT

start_pair() {
    rm -f id
    "$program" 0 id "$1" >left.log 2>&1 &
    left=$!
    eventually 10 test -s id
    ip netns exec right "$program" 1 id "$1" >right.log 2>&1 &
    right=$!
    eventually 20 grep -q started left.log
    eventually 20 grep -q started right.log
}

start_pair work
ends_with 0 wait $left
ends_with 0 wait $right

start_pair idle
kill -KILL $right
ends_with 1 wait $left
grep "PE 1 died" left.log || fail "PE 0 did not name the dead PE"

FARSHMEM_LINK_TIMEOUT=1.5 start_pair idle
ip -n right address flush dev wire
ends_with 1 wait $left
ends_with 1 wait $right
grep "link to PE 1" left.log || fail "PE 0 did not name the lost link"
