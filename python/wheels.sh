#!/usr/bin/env bash
# Builds wheels that install on any Linux with glibc 2.28 or later, into target/dist.
#
#   python/wheels.sh [ARCH...]    x86_64, aarch64, or by default both
#
# Rust needs each target, as from `rustup target add aarch64-unknown-linux-gnu`. PROFILE is cargo's (default: release).
set -euo pipefail
cd "$(dirname "$0")/.."
(($#)) || set -- x86_64 aarch64

# Zig links against the symbols of an old glibc, for either architecture, so no container is needed.
python3 -m venv target/wheel-tools
source target/wheel-tools/bin/activate
pip install --quiet --constraint python/requirements-dev.txt maturin auditwheel==6.8.2 ziglang==0.17.1

for arch; do
  rm -f target/dist/*_"$arch".whl
  maturin build --manifest-path python/Cargo.toml --locked --profile "${PROFILE:-release}" --target-dir target \
    --target "$arch-unknown-linux-gnu" --zig --compatibility manylinux_2_28 --auditwheel check --out target/dist
  auditwheel show target/dist/*manylinux_2_28_"$arch".whl
done
