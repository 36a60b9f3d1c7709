#!/usr/bin/env bash
# Rebuilds warpwalk.fatbin, the kernel image that the crate embeds. With --check, fails if the
# committed image is not what the sources give. Needs g++, and micromamba to fetch a pinned nvcc.
set -euo pipefail
cd "$(dirname "$0")"

# Code from a 12.x compiler loads on every driver from 525 on.
version=12.9.86
toolkit=${XDG_CACHE_HOME:-$HOME/.cache}/warpwalk/nvcc-$version
if [ ! -x "$toolkit/bin/nvcc" ]; then
  micromamba create --yes --quiet --prefix "$toolkit" --channel conda-forge "cuda-nvcc-impl=$version"
fi

image=$(mktemp)
trap 'rm -f "$image"' EXIT
# The PTX lets a driver compile for cards newer than these.
targets=(-gencode 'arch=compute_80,code=[sm_80,compute_80]')
for arch in 89 90 100 120; do targets+=(-gencode "arch=compute_$arch,code=sm_$arch"); done
"$toolkit/bin/nvcc" -O3 -std=c++17 -Werror all-warnings --threads 0 -fatbin -Xfatbin -compress-all \
  "${targets[@]}" warpwalk.cu -o "$image"

if [ "${1:-}" != --check ]; then
  install -m 644 "$image" warpwalk.fatbin
elif ! cmp --silent "$image" warpwalk.fatbin; then
  echo "kernels/warpwalk.fatbin is stale: run kernels/build.sh" >&2
  exit 1
fi
