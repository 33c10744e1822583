#!/usr/bin/env bash
# A short, seeded run of libFuzzer on the settings parser. FUZZ_RUNS sets a longer one.
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
need_fuzzer
clang -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
    -I"$SOURCE_DIR/src" -o fuzzer "$SOURCE_DIR/tests/fuzz/settings.c" \
    "$SOURCE_DIR"/src/base/{settings,log,status,world}.c -lm
mkdir seeds
for name in $(grep -oE '"(FAR)?SHMEM_[A-Z_]+"' "$SOURCE_DIR/src/base/settings.c" | xargs); do
    echo "$name=1.5" >"seeds/$name"
done
./fuzzer -seed=1 -runs="${FUZZ_RUNS:-5000}" -max_len=160 -close_fd_mask=2 seeds 2>output ||
    fail "$(tail -n 60 output)"
said "^Done [0-9]+ runs"
