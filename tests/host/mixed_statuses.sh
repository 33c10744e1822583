#!/usr/bin/env bash
# PEs that all leave without finalize are not taken for dead, though their statuses differ.
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"

cat >leave.c <<'C'
#include <shmem.h>

int main(void) {
    shmem_init();
    return shmem_my_pe() == 0 ? 3 : 0;
}
C
oshcc leave.c -o leave
# shellcheck disable=SC2016 # each PE's own shell expands it
ends_with 0 oshrun -n 2 sh -c './leave; echo "status $?"'
said 'status 3'
said 'status 0'
