#!/bin/sh
# Lists the sources and makes ./configure. Run it again after adding or removing a file.
set -eu
cd "$(dirname "$0")"

scripts/list-sources >sources.am.new
if cmp -s sources.am.new sources.am; then
    rm sources.am.new
else
    mv sources.am.new sources.am
fi
autoreconf --install
