#!/usr/bin/env bash
# PEs whose static data differs would overwrite the wrong variables, so init refuses them. It does
# the same when their libraries' versions differ, and warns of builds that differ in another way.
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
need readelf objcopy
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

id=$(readelf -n "$BUILD_DIR/tests/host/life_cycle" | sed -n 's/.*Build ID: //p')
objcopy --dump-section .note.gnu.build-id=note "$BUILD_DIR/tests/host/life_cycle" rebuilt
printf '\377%.0s' {1..8} | dd of=note bs=1 seek=16 conv=notrunc status=none
objcopy --update-section .note.gnu.build-id=note rebuilt
rm libfarshmem.so.0
cat >either <<'SHELL'
#!/bin/sh
[ "$PMIX_RANK" = 0 ] && exec "$BUILD_DIR/tests/host/life_cycle" nested
LD_LIBRARY_PATH="$BUILD_DIR/lib" exec ./rebuilt nested
SHELL
ends_with 0 timeout 20 oshrun -n 2 ./either
said "PE 0 runs build ${id:0:16} of the program, but PE 1 build f{16}"
