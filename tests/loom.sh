#!/bin/sh
# Runs the loom models. LOOM_MAX_PREEMPTIONS=3 searches deeper.
set -eu
cd "$(dirname "$0")/.."
# Only this crate gets the flags, so it shares its dependencies with the other tests.
models=$(cargo rustc --package warpwalk --lib --profile test --message-format json-render-diagnostics \
  -- --cfg loom -C opt-level=1 | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
# One at a time: loom must replay each exactly, and all share the process's list of staffs.
exec "${models:?the models did not build}" tests::models --test-threads 1 "$@"
