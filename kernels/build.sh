#!/usr/bin/env bash
# Rebuilds the kernel image that the crate embeds, and the Rust twins of the kernels' arguments. Needs g++, and
# micromamba to fetch a pinned nvcc. The same sources give the same image, byte for byte.
#
# With --check, fails if either is not what this script last made from these sources. That needs no compiler.
set -euo pipefail
cd "$(dirname "$0")"
export LC_ALL=C

bindings=../src/cuda/kernels/generated.rs
sums() { sha256sum build.sh warpwalk.cu */*.cu* warpwalk.fatbin; }

if [ "${1:-}" = --check ]; then
  sums | diff warpwalk.sha256 - && ./bindings.py | diff "$bindings" - && exit
  echo "the kernel image or its bindings are stale: run kernels/build.sh" >&2
  exit 1
fi

# Code from a 12.x compiler loads on every driver from 525 on.
version=12.9.86
toolkit=${XDG_CACHE_HOME:-$HOME/.cache}/warpwalk/nvcc-$version
if [ ! -x "$toolkit/bin/nvcc" ]; then
  micromamba create --yes --quiet --prefix "$toolkit" --channel conda-forge "cuda-nvcc-impl=$version"
fi

# The sm_80 code runs on every card of 8.x. The PTX lets a driver compile for cards newer than these.
targets=(-gencode 'arch=compute_80,code=[sm_80,compute_80]')
for arch in 90 100 120; do targets+=(-gencode "arch=compute_$arch,code=sm_$arch"); done
"$toolkit/bin/nvcc" -O3 -std=c++17 -Werror all-warnings --threads 0 -fatbin -Xfatbin -compress-all \
  "${targets[@]}" warpwalk.cu -o warpwalk.fatbin
./bindings.py >"$bindings"
sums >warpwalk.sha256
