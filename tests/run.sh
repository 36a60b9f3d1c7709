#!/usr/bin/env bash
# Sets up all that the Rust and Python tests need, under target/, and runs them.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 -m venv target/venv
source target/venv/bin/activate
# This mostly waits, so it runs beside the build. pip caches the hnswlib that it compiles, so it must suit any CPU.
HNSWLIB_NO_NATIVE=1 pip install --quiet --no-compile --requirement python/requirements-dev.txt &
cargo test --workspace
wait $!

rm -rf target/wheels
maturin build --manifest-path python/Cargo.toml --profile dev --target-dir target --out target/wheels
wheel=$(echo target/wheels/*.whl)
# pip would keep an earlier build of the same version.
pip install --quiet --force-reinstall --no-deps "$wheel"
pip install --quiet --no-compile "$wheel[ray,sklearn]"
pytest -q python/tests
