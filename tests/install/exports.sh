#!/usr/bin/env bash
# The library exports exactly the names in exports.txt, with their versions. A released name stays
# for good; after adding names, run `make update-exports`.
# shellcheck source=tests/support/script.sh
source "$SOURCE_DIR/tests/support/script.sh"
make -s --no-print-directory -C "$BUILD_DIR" list-exports >exports.txt
diff "$SOURCE_DIR/tests/install/exports.txt" exports.txt
