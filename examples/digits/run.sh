#!/usr/bin/env bash
# Indexes the digits, then shows each query's three nearest images.
set -euo pipefail
cd "$(dirname "$0")/../.."

# So few rows need no optimisation, which would take minutes. `cargo install --path cli` gives the fast command.
export CARGO_PROFILE_DEV_OPT_LEVEL=0
warpwalk() { cargo run --package warpwalk-cli --quiet -- "$@"; }

cargo build --package warpwalk-cli
mkdir -p target
warpwalk build examples/digits/base.u8bin target/digits.warpwalk
warpwalk search target/digits.warpwalk examples/digits/query.u8bin -k 3 | sed -n 1,10p
