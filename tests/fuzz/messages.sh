#!/usr/bin/env bash
# A short, seeded run of libFuzzer on the message decoder. FUZZ_RUNS sets a longer one.
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
need clang
net=$SOURCE_DIR/src/transport/net
clang -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
    -I"$SOURCE_DIR"/{src,.,tests} -o fuzzer "$SOURCE_DIR/tests/fuzz/messages.c" \
    "$net"/{wire,incoming,serve,ticket,outgoing,peer,post,rdma,region}.c \
    "$BUILD_DIR/libinternal.a" -Wl,--gc-sections
./fuzzer -seed=1 -runs="${FUZZ_RUNS:-30000}" -max_len=512 -len_control=0 2>output ||
    fail "$(tail -n 60 output)"
said "^Done [0-9]+ runs"
