#!/usr/bin/env bash
# Each piece of code in the manual is an excerpt of an example, or else compiles on its own page.
# needs: CUDA
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"

examples=$(sed 's/^ *//' "$SOURCE_DIR"/examples/*.c*)
pieces=0
for page in "$SOURCE_DIR"/README.md "$SOURCE_DIR"/docs/*.md; do
    [[ $page != */api.md ]] || continue # it is generated from the same table as the headers
    piece='' inside=no
    : >code.cu
    while read -r line; do
        if [[ $line == '```c' || $line == '```cuda' ]]; then
            inside=yes piece=''
        elif [[ $line == '```' && $inside == yes ]]; then
            inside=no pieces=$((pieces + 1))
            [[ $examples == *"$piece"* ]] || echo "$piece" >>code.cu
        else
            piece+=$'\n'$line
        fi
    done <"$page"
    [[ ! -s code.cu ]] || oshcc -include shmemx.h -c code.cu || fail "$page does not compile"
done
((pieces > 0))
