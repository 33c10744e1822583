#!/usr/bin/env bash
# The manual's links lead somewhere, and the library holds the messages that it explains.
# needs: CUDA UCX
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"

for page in "$SOURCE_DIR"/*.md "$SOURCE_DIR"/docs/*.md; do
    while read -r target; do
        [[ -e ${page%/*}/$target ]] || fail "$page links to $target, which is missing"
    done < <(grep -Po '\]\(\K(?!https?:)[^)#]+' "$page")
done

# shellcheck disable=SC2016 # the backquotes are Markdown's
sed -n '/^## /,$p' "$SOURCE_DIR/docs/troubleshooting.md" | cut -s -d'|' -f2 | grep -o '`[^`]*`' |
    tr -d '`' >messages
[[ -s messages ]] || fail "found no messages"
while read -r message; do
    grep -Fq -- "$message" "$BUILD_DIR/lib/libfarshmem.so" || fail "the library never says: $message"
done <messages
