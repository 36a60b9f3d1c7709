#!/usr/bin/env bash
# Every check that needs a GPU.
#
#   tests/gpu.sh pack DIR            builds the checks and the wheel into DIR, with a copy of this script
#   tests/gpu.sh run DIR [STEP...]   runs them, on a host that needs no Rust and an idle GPU
#
# Steps: doctor contract small faults stress service python c huge memcheck racecheck (default: all, in that order).
# LOGS is the folder for each step's log (default: DIR/logs). LIMIT is the seconds that a step may
# take (default: 14400). LIVE_SECONDS is how long `stress` searches under churn (default: 300).
set -euo pipefail

all_steps=(doctor contract small faults stress service python c huge memcheck racecheck)

usage() {
  sed -n '2,/^set /s/^# \?//p' "$0" >&2
  exit 2
}

pack() {
  local root
  root=$(dirname "$0")/..
  mkdir -p "$1"
  local options=(--manifest-path "$root/Cargo.toml" --release --locked --workspace --exclude warpwalk-capi)
  options+=(--message-format json-render-diagnostics)
  executables() { sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'; }
  cargo build "${options[@]}" --bin warpwalk --example service --test contract --test faults | executables | while read -r built; do
    name=${built##*/}
    strip -o "$bin/${name%-*}" "$built"
  done
  strip -o "$bin/units" "$(cargo test "${options[@]}" --lib --no-run | executables)"
  python3 -m pip wheel --quiet --no-deps --wheel-dir "$bin/python" "$root/python"
  # The other Python tests ask for the CPU by name.
  cp "$root"/python/tests/{conftest,oracle,test_gpu,test_attributes,test_async,test_merge,test_row_types}.py "$bin/python"
  "$root/capi/check.sh"
  mkdir "$bin/c"
  cp -r "$root"/capi/{warpwalk.h,examples,tests} "$bin/c"
  strip -o "$bin/c/libwarpwalk.so" "$root/target/capi/lib/libwarpwalk.so"
  ln -s libwarpwalk.so "$bin/c/$(objdump -p "$bin/c/libwarpwalk.so" | awk '/SONAME/ { print $2 }')"
  # Each program holds the kernel image, which so wide a window finds again.
  XZ_OPT=--lzma2=preset=2,dict=64MiB tar -C "$bin" -cJf "$1/checks.tar.xz" warpwalk service contract faults units python c
  install "$0" "$1/gpu.sh"
  du -h "$1/checks.tar.xz"
}

# Runs a command for what is left of the step's time. In the foreground, so that Ctrl-C reaches it.
limited() {
  timeout --foreground --verbose --kill-after 5 $((deadline > SECONDS ? deadline - SECONDS : 1)) "$@"
}

step_doctor() {
  # It exits with 0 on a host with no GPU, too.
  limited "$bin/warpwalk" doctor | awk '{ print } /^status +working$/ { ok = 1 } END { exit !ok }'
}
step_contract() { limited "$bin/contract" cuda::; }
# The same on the least of the cards, with no memory pools.
step_small() { WARPWALK_SMALL_GPU=1 step_contract; }
step_faults() { limited "$bin/faults"; }
step_stress() { limited "$bin/warpwalk" stress --device cuda --live-seconds "${LIVE_SECONDS:-300}"; }
step_service() { limited "$bin/service" cuda; }
# Under WARPWALK_REQUIRE_GPU, a missing GPU, PyTorch or CuPy fails these tests.
step_python() {
  limited python3 -m pip install --no-index --no-deps --target "$bin/site" "$bin"/python/*.whl &&
    PYTHONPATH=$bin/site${PYTHONPATH:+:$PYTHONPATH} limited python3 -m pytest "$bin/python"
}
step_c() (
  cd "$bin/c"
  flags=(-g -pthread -fsanitize=address -I. -L. -lwarpwalk "-Wl,-rpath,$PWD" -ldl)
  # The driver maps memory in the sanitizer's gap, and keeps some to the end.
  export ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0
  cc tests/*.c "${flags[@]}" -o calls && cc examples/threads.c "${flags[@]}" -o threads &&
    limited ./calls cuda:0 && limited ./threads cuda 100000
)
step_huge() { limited "$bin/units" --ignored huge:: | awk '{ print } / 1 passed/ { ok = 1 } END { exit !ok }'; }
step_memcheck() { sanitize memcheck $((($(nproc) + 3) / 4)) --rows 20000 --threads 16 --cold-starts 12 --searches 400; }
# Each racecheck process keeps eight cores busy, and a large case would take it hours.
step_racecheck() {
  WARPWALK_SHRINK=16 sanitize racecheck $((($(nproc) + 7) / 8)) --rows 2000 --threads 4 --cold-starts 1 --searches 8 --max-batch 1600
}

# Runs a stress of the given size and the contract's cases under a tool, the cases in `jobs` processes.
sanitize() {
  local tool=$1 jobs=$2 cases job at skipped pids=() failed=0
  shift 2
  # A refused driver call is the library's to report, and the cases check that it does.
  local sanitizer=(limited compute-sanitizer --tool "$tool" --error-exitcode 99 --report-api-errors no)
  mapfile -t cases < <("$bin/contract" --list | sed -n 's/: test$//p')
  "${sanitizer[@]}" "$bin/warpwalk" stress --device cuda --shared-gpu "$@" >"$bin/$tool.stress" 2>&1 &
  pids+=($!)
  for ((job = 0; job < jobs; job++)); do
    # The harness takes one filter, but any number of names to skip.
    skipped=() at=0
    for name in "${cases[@]}"; do
      if [[ $name != cuda::* || $tool:$name == racecheck:cuda::large::* ]] || ((at++ % jobs != job)); then skipped+=(--skip "$name"); fi
    done
    "${sanitizer[@]}" "$bin/contract" --test-threads 1 --exact "${skipped[@]}" >"$bin/$tool.$job" 2>&1 &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || failed=$?; done
  tail -v -n +1 "$bin/$tool".*
  ((at > 0)) || failed=1
  return "$failed"
}

run() {
  local dir=$1 logs=${LOGS:-$1/logs} table='' failed=0 step started code result
  shift
  (($#)) || set -- "${all_steps[@]}"
  for step; do [[ " ${all_steps[*]} " == *" $step "* ]] || usage; done
  export WARPWALK_REQUIRE_GPU=1
  mkdir -p "$logs"
  tar -C "$bin" -xJf "$dir/checks.tar.xz"
  # One at a time: `faults` fills the card, and `stress` counts its free memory.
  for step; do
    started=$SECONDS deadline=$((SECONDS + ${LIMIT:-14400})) code=0
    "step_$step" >"$logs/$step.log" 2>&1 || code=$?
    # A sanitizer that is cut off leaves its program running on the GPU.
    pkill -KILL -f "$bin/" || true
    case $code in
      0) result=passed ;;
      124 | 137) result='TIMED OUT' failed=1 ;;
      *) result=FAILED failed=1 ;;
    esac
    echo "== $step: $result"
    tail -n $((code ? 25 : 6)) "$logs/$step.log" | cut -c -300
    table+=$(printf '\n%-10s %-10s %4d s' "$step" "$result" $((SECONDS - started)))
  done
  printf '\nlogs are in %s%s\n' "$logs" "$table"
  return "$failed"
}

bin=$(mktemp -d)
trap 'rm -rf "$bin"' EXIT
case ${1:-}:$# in
  pack:2) pack "$2" ;;
  run:1) usage ;;
  run:*) run "${@:2}" ;;
  *) usage ;;
esac
