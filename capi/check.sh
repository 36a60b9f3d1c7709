#!/usr/bin/env bash
# Installs the C library under target/capi, and runs the example and the C tests against it under AddressSanitizer.
# It needs no GPU. With --write-header, it first brings the committed header up to date.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/target/capi

# Compiling cargo-c takes longer than all the tests, so a host that lacks it gets conda-forge's build.
PATH=$PATH:$PWD/target/cargo-c/bin
command -v cargo-cinstall >/dev/null ||
  micromamba create --quiet --yes --prefix "$PWD/target/cargo-c" --channel conda-forge cargo-c=0.10.19

rm -rf "$out"
# cargo-c holds a cargo of its own, and in one folder the two would keep redoing each other's builds.
# So it compiles warpwalk again, which is quick with no optimisation.
cargo cinstall --locked --package warpwalk-capi --profile dev --config profile.dev.package.warpwalk.opt-level=0 \
  --target-dir target/capi-build --prefix "$out" --libdir lib

[[ ${1-} != --write-header ]] || cp "$out/include/warpwalk.h" capi/
if ! diff -u capi/warpwalk.h "$out/include/warpwalk.h"; then
  echo "capi/warpwalk.h is stale: run capi/check.sh --write-header" >&2
  exit 1
fi

export PKG_CONFIG_PATH=$out/lib/pkgconfig
read -ra shared <<<"$(pkg-config --cflags --libs warpwalk) -Wl,-rpath,$out/lib"
read -ra static <<<"$(pkg-config --cflags --libs --static warpwalk | sed 's/-lwarpwalk/-l:libwarpwalk.a/')"
strict=(-Wall -Wextra -Wpedantic -Werror)
compile() {
  cc -std=gnu11 "${strict[@]}" -g -pthread -fsanitize=address,undefined -fno-sanitize-recover=all -o "$out/$1" "${@:2}"
}

c++ "${strict[@]}" -fsyntax-only -x c++ capi/warpwalk.h
compile threads capi/examples/threads.c "${shared[@]}" -ldl
compile tests capi/tests/*.c "${shared[@]}" -ldl
# The manual's program. It has no path to the shared library, so it runs only if it holds the static one.
sed -n '/^```c$/,/^```$/{/^```/!p}' docs/c.md >"$out/manual.c"
compile manual "$out/manual.c" "${static[@]}"

cd "$out"
./threads cpu
./tests
./manual
