#!/usr/bin/env bash
# Indexes the digits, then shows each query's three nearest images.
set -euo pipefail
cd "$(dirname "$0")/../.."

# The library is optimised in this profile too, and the command's file formats compile in half the time.
warpwalk() { cargo run --package warpwalk-cli --quiet -- "$@"; }

cargo build --package warpwalk-cli
mkdir -p target
warpwalk build examples/digits/base.u8bin target/digits.warpwalk
warpwalk search target/digits.warpwalk examples/digits/query.u8bin -k 3 | sed -n 1,10p
