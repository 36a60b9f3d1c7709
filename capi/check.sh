#!/usr/bin/env bash
# Installs the C library under target/capi, and runs the example and the C tests against it under AddressSanitizer.
# It needs no GPU. With --write-header, it first brings the committed header up to date.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/target/capi

# Compiling cargo-c takes longer than all the tests, so a host that lacks it gets conda-forge's build.
PATH=$PATH:$PWD/target/cargo-c/bin
command -v cargo-cinstall >/dev/null || micromamba create --quiet --yes --prefix "$PWD/target/cargo-c" --channel conda-forge cargo-c=0.10.19

rm -rf "$out"
# cargo-c always names a target, so it cannot use the tests' build of warpwalk. Its own is unoptimised, to end sooner.
cargo cinstall --locked --package warpwalk-capi --profile dev --config profile.dev.package.warpwalk.opt-level=0 \
  --prefix "$out" --libdir lib

[[ ${1-} != --write-header ]] || cp "$out/include/warpwalk.h" capi/
diff -u capi/warpwalk.h "$out/include/warpwalk.h" || { echo "capi/warpwalk.h is stale: run $0 --write-header" >&2 && exit 1; }

export PKG_CONFIG_PATH=$out/lib/pkgconfig
read -ra shared <<<"$(pkg-config --cflags --libs warpwalk) -Wl,-rpath,$out/lib"
read -ra static <<<"$(pkg-config --cflags --libs --static warpwalk | sed 's/-lwarpwalk/-l:libwarpwalk.a/')"
strict=(-Wall -Wextra -Wpedantic -Werror)
compile() { cc -std=gnu11 "${strict[@]}" -g -pthread -fsanitize=address,undefined -fno-sanitize-recover=all -o "$out/$1" "${@:2}"; }

c++ "${strict[@]}" -fsyntax-only -x c++ capi/warpwalk.h
compile threads capi/examples/threads.c "${shared[@]}" -ldl
compile tests capi/tests/*.c "${shared[@]}"
# The manual's program. It has no path to the shared library, so it runs only if it holds the static one.
sed -n '/^```c$/,/^```$/{/^```/!p}' docs/c.md >"$out/manual.c"
compile manual "$out/manual.c" "${static[@]}"

cd "$out"
./threads cpu
./tests
./manual
