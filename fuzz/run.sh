#!/usr/bin/env bash
# Runs each target on its seed files, and then for a few seconds more, with no tool but cargo.
# It is a check that the targets work. README.md says how to fuzz in earnest.
set -euo pipefail
cd "$(dirname "$0")/.."

found=$(mktemp -d)
trap 'rm -rf "$found"' EXIT
mkdir -p fuzz/artifacts
fuzz() {
  mkdir "$found/$1"
  # Only the target's own code is instrumented, so the crates below it are shared with other builds.
  cargo rustc --manifest-path fuzz/Cargo.toml --target-dir target --bin "$1" -- -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-{level=3,inline-8bit-counters,pc-table}
  RAYON_NUM_THREADS=1 "target/debug/$1" -seed=1 -max_total_time=3 -verbosity=0 -print_funcs=0 \
    -print_final_stats=1 -artifact_prefix=fuzz/artifacts/ "$found/$1" "${@:2}"
}
fuzz load tests/golden
fuzz import tests/interop/fixtures
fuzz operations -max_len=200 -len_control=0
fuzz readers cli/tests/fixtures -max_len=400
