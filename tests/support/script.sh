# shellcheck shell=bash
# Sourced by the tests that are scripts. tests/run starts each in an empty folder, with BUILD_DIR
# and SOURCE_DIR set and the build's tools on the PATH. SHARED_DIR lasts for the whole run.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

need() {
    local program
    for program; do command -v "$program" >/dev/null || skip "no $program"; done
}

need_fuzzer() {
    clang -fsanitize=fuzzer,address -x c -o has-fuzzer - 2>/dev/null \
        <<<'int LLVMFuzzerTestOneInput(void) { return 0; }' || skip "no clang with libFuzzer"
}

built_with() {
    grep -qx "$1" "$BUILD_DIR/features"
}

# ends_with STATUS|nonzero COMMAND...: leaves what the command printed in the file "output".
ends_with() {
    local wanted=$1 status=0
    shift
    "$@" >output 2>&1 || status=$?
    cat output
    [[ $status == "$wanted" || ($wanted == nonzero && $status != 0) ]] ||
        fail "status $status, not $wanted, from: $*"
}

said() {
    grep -Eq -- "$1" output || fail "nothing matches: $1"
}

# snapshot_source FOLDER: a git repository of the files as they are now, committed or not.
snapshot_source() {
    git init -q "$1"
    git -C "$1" --work-tree="$SOURCE_DIR" add --all
    git -C "$1" -c user.name=test -c user.email=test@localhost commit -q -m Snapshot
}

# eventually SECONDS COMMAND...
eventually() {
    local tries=$(($1 * 20))
    shift
    until "$@"; do
        ((--tries)) || fail "still not true: $*"
        sleep 0.05
    done
}
