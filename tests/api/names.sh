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
preprocess -dM | awk '$2 ~ /^nvshmemx?_[a-z0-9_]*$/ { print $2, $3 }' | sort >aliases
called_in host.i >on_host
grep -P '^static\b' host.i | called_in >inline
called_in "$SOURCE_DIR"/include/*.h "$SOURCE_DIR"/include/generated/shmemx_*.h |
    grep -E '_(warp|block|bulk|launch|gridsize)$' | sort -u - on_host >declared
nm -D --defined-only --without-symbol-versions "$BUILD_DIR/lib/libfarshmem.so" >symbols
grep -oP "$public$" symbols | sort >exported
(($(wc -l <declared) > 5000)) || fail "the headers were not understood"

none "declared but not exported" "$(comm -23 on_host inline | comm -23 - exported)"
none "exported but not declared" "$(comm -13 on_host exported)"
none "another name for nothing" "$(cut -d' ' -f2 aliases | sort -u | comm -23 - declared)"
none "not at its routine's address" "$(awk '{ at[$3] = $1 } END {
    for (name in at) if (name ~ /^p/ && at[name] != at[substr(name, 2)]) print name }' symbols)"

# A call by another name counts for the routine.
called_in -r "$SOURCE_DIR/tests" --include='*.c' --include='*.cpp' --include='*.cu' \
    --include='*.h' --include='*.cuh' >called
join called aliases | cut -d' ' -f2 | sort -u - called >tested
none "not called by any test" "$(grep -v ^p declared | comm -23 - tested)"
