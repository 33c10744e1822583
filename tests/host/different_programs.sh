#!/usr/bin/env bash
# PEs whose static data differs would overwrite the wrong variables, so init refuses them. It does
# the same when their libraries' versions differ.
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
cat >either <<'SHELL'
#!/bin/sh
[ "$PMIX_RANK" = 0 ] && exec "$BUILD_DIR/tests/host/life_cycle" rounds
exec "$BUILD_DIR/tests/host/leaving" returns
SHELL
chmod +x either
ends_with 1 timeout 20 oshrun -n 2 ./either
said "PE 0 has static_data_bytes=[0-9]+, but PE 1 has static_data_bytes=[0-9]+"

version=$(farshmem-info | sed -n '1s/farshmem //p')
other=${version//[0-9]/9}
LC_ALL=C sed "s/${version//./\\.}/$other/g" "$BUILD_DIR/lib/libfarshmem.so.0" >libfarshmem.so.0
cat >either <<'SHELL'
#!/bin/sh
[ "$PMIX_RANK" = 0 ] || export LD_LIBRARY_PATH="$PWD"
exec "$BUILD_DIR/tests/host/life_cycle" rounds
SHELL
ends_with 1 timeout 20 oshrun -n 2 ./either
said "PE 0 has [a-z_]+=$version, but PE 1 has [a-z_]+=$other"
