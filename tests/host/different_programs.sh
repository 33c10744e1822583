#!/usr/bin/env bash
# Different executables may share the heaps, but not each other's static data. Init refuses PEs
# whose libraries' versions differ.
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
need cc
[[ -e $BUILD_DIR/Makefile ]] || skip "a bundle has no build tree"
cat >program.c <<'C'
#include "support/expect.h"
long VARIABLES, lock, array[1000];
static const long constant = 5;
int main(int argc, char **argv) {
    shmem_init();
    int other = 1 - shmem_my_pe();
    long *cell = shmem_malloc(sizeof *cell);
    shmem_long_p(cell, 7, other);
    shmem_long_p(&received, 8, shmem_my_pe());
    shmem_barrier_all();
    EXPECT(argc == 2 && *cell == 7 && received == 8 && balance == 1000);
    if (strcmp(argv[1], "heap") == 0) {
        EXPECT(shmem_addr_accessible(cell, other) && !shmem_addr_accessible(&received, other));
        EXPECT(!shmem_pe_accessible(other) && !shmem_ptr(&received, other));
    }
    shmem_barrier_all();
    if (strcmp(argv[1], "put") == 0) shmem_long_p(&received, 42, other);
    if (strcmp(argv[1], "constant") == 0) shmem_long_g(&constant, other);
    if (strcmp(argv[1], "lock") == 0) shmem_test_lock(&lock);
    if (strcmp(argv[1], "sum") == 0) shmem_long_sum_reduce(SHMEM_TEAM_WORLD, array, array, 1000);
    shmem_barrier_all();
    EXPECT(balance == 1000 && received == (strcmp(argv[1], "put") == 0 ? 42 : 8));
    shmem_finalize();
}
C

# build NAME VARIABLES BUILD_ID
build() {
    cc -I"$SOURCE_DIR"/{include,tests,} -o "$1" -D"VARIABLES=$2" -Wl,--build-id="$3" program.c \
        -L"$BUILD_DIR/lib" -lfarshmem -Wl,-rpath,"$BUILD_DIR/lib",--enable-new-dtags "${sanitizers[@]}"
}

# pair PROGRAM PROGRAM ARGUMENT
pair() {
    # shellcheck disable=SC2016 # Each PE expands its own rank.
    timeout 20 oshrun -n 2 sh -c '[ "$PMIX_RANK" = 0 ] && exec "./$0" "$2"; exec "./$1" "$2"' "$@"
}

mapfile -t sanitizers < <(grep -o -- '-fsanitize=[a-z,]*' "$BUILD_DIR/options" | sort -u)
build first received=1,balance=1000 sha1
build rebuilt received=1,balance=1000 0x0123456789abcdef
build swapped balance=1000,received=1 sha1
build larger 'received=1,balance=1000,more[100000]' sha1
build first_without_id received=1,balance=1000 none
build swapped_without_id balance=1000,received=1 none

layouts=(0)
! built_with UCX || layouts+=(1)
for pes_per_node in "${layouts[@]}"; do
    export FARSHMEM_PES_PER_NODE=$pes_per_node
    ends_with 0 pair first swapped heap
    ends_with 0 pair first larger heap
    ends_with 0 pair first rebuilt put
    for use in put constant lock sum; do
        ends_with 1 pair first swapped "$use"
        said "static data, but PE [01] runs another executable"
    done
done
unset FARSHMEM_PES_PER_NODE
ends_with 0 pair first_without_id first_without_id put
ends_with 1 pair first_without_id swapped_without_id put
said "runs another executable"

version=$(farshmem-info | sed -n '1s/farshmem //p')
other=${version//[0-9]/9}
LC_ALL=C sed "s/${version//./\\.}/$other/g" "$BUILD_DIR/lib/libfarshmem.so.0" >libfarshmem.so.0
cat >with_other_library <<'SHELL'
#!/bin/sh
LD_LIBRARY_PATH="$PWD" exec ./first "$@"
SHELL
chmod +x with_other_library
ends_with 1 pair first with_other_library put
said "PE 0 has [a-z_]+=$version, but PE 1 has [a-z_]+=$other"
