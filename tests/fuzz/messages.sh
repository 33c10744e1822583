#!/usr/bin/env bash
# A short, seeded run of libFuzzer on the message decoder. FUZZ_RUNS sets a longer one.
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
need_fuzzer
net=$SOURCE_DIR/src/transport/net
read -ra libraries < <(pkg-config --libs pmix hwloc)
clang -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE \
    -I"$SOURCE_DIR"/{src,.,tests} -o fuzzer "$SOURCE_DIR/tests/fuzz/messages.c" \
    "$net"/{wire,receive,handlers,replies,send,endpoint,engine,post,rdma,registration}.c \
    "$BUILD_DIR/libinternal.a" "${libraries[@]}" -Wl,--gc-sections

# Seeds: each type of record, for 8 bytes of the host heap and of the GPU heap, five times over.
mkdir seeds
body_bytes=(8 16 24 8 8 8 8)
for type in "${!body_bytes[@]}"; do
    for kind in 0 2; do
        body=${body_bytes[type]}
        message=($((16 + body)) 0 0 0 0 0 0 0 0 0 8 0 0 0 "$type" "$kind" 2 1)
        for _ in 1 2 3 4 5; do
            printf '%b' "$(printf '\\x%02x' "${message[@]}")"
            head -c "$body" /dev/zero
        done >"seeds/$type-$kind"
    done
done

./fuzzer seeds -seed=1 -runs="${FUZZ_RUNS:-20000}" -max_len=512 -len_control=0 2>output ||
    fail "$(tail -n 60 output)"
said "^Done [0-9]+ runs"
