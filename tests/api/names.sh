#!/bin/bash
# Every name that the headers declare is exported and is called by some test, and the other way
# round. Each profiling name is the routine itself.
source "$SOURCE_DIR/tests/support/script.sh"
export LC_ALL=C
need cc nm

public='\b(p?(shmemx?_\w+|start_pes|_my_pe|_num_pes|shmalloc|shfree|shrealloc|shmemalign)|nvshmemx?_\w+)'

called_in() {
    grep -ohP "$public(?<!_t)(?=\)?\()" "$@" | sort -u
}

none() {
    [[ -z $2 ]] || fail "$1: $(xargs <<<"$2")"
}

preprocess() {
    printf '#include <%s>\n' pshmem.h nvshmemx.h |
        cc -E -P -I"$SOURCE_DIR" -I"$SOURCE_DIR/include" -x c "$@" -
}

preprocess >host.i
none "a macro" "$(preprocess -dM | grep -oP '^#define \Knvshmemx?_\w+')"
called_in host.i >on_host
grep -P '^static\b' host.i | called_in >inline || true # They need CUDA's headers on the path.
called_in "$SOURCE_DIR"/include/*.h "$SOURCE_DIR"/include/generated/shmemx_*.h |
    grep -E '_(warp|block|bulk|launch|launch_attr|gridsize)$' >in_cuda
called_in "$SOURCE_DIR/include/generated/nvshmem_names.h" | sort -u - in_cuda on_host >declared
nm -D --defined-only "$BUILD_DIR/lib/libfarshmem.so" | cut -d@ -f1 >symbols
grep -oP "$public$" symbols | sort >exported
(($(wc -l <declared) > 5000)) || fail "the headers were not understood"

none "declared but not exported" "$(comm -23 on_host inline | comm -23 - exported)"
none "exported but not declared" "$(comm -13 on_host exported)"
none "not at its routine's address" "$(awk '{ at[$3] = $1 } END {
    for (name in at) if (name ~ /^p/ && at[name] != at[substr(name, 2)]) print name }' symbols)"

called_in -r "$SOURCE_DIR/tests" --include='*.c' --include='*.cpp' --include='*.cu' \
    --include='*.h' --include='*.cuh' >tested
none "not called by any test" "$(grep -v ^p declared | comm -23 - tested)"
