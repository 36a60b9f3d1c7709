#!/bin/sh
# Runs the loom models of the CUDA runtime. LOOM_MAX_PREEMPTIONS=3 searches deeper.
set -eu
cd "$(dirname "$0")/.."
# The flag rebuilds every dependency, so the models keep their own build directory.
export RUSTFLAGS="--cfg loom" CARGO_PROFILE_DEV_OPT_LEVEL=1
exec cargo test --target-dir target/loom -p warpwalk --lib tests::models "$@"
