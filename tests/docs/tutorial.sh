#!/usr/bin/env bash
# Each piece of code in the tutorial is an excerpt of an example, so it is compiled and run.
set -euo pipefail

examples=$(sed 's/^ *//' "$SOURCE_DIR"/examples/*.cu)
excerpts=0 excerpt='' inside=no
while read -r line; do
    if [[ $line == '```cuda' ]]; then
        inside=yes excerpt=''
    elif [[ $line == '```' && $inside == yes ]]; then
        inside=no excerpts=$((excerpts + 1))
        [[ $examples == *"$excerpt"* ]] || { echo "not in any example:$excerpt" && exit 1; }
    else
        excerpt+=$'\n'$line
    fi
done <"$SOURCE_DIR/docs/tutorial.md"
((excerpts > 0))
