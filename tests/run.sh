#!/usr/bin/env bash
# Sets up all that the Rust and Python tests need, under target/, and runs them.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$PWD/target/python

cargo test --workspace

python3 -m venv "$python/venv"
source "$python/venv/bin/activate"
pip install --quiet --requirement python/requirements-dev.txt
rm -rf "$python/wheels"
maturin build --manifest-path python/Cargo.toml --profile dev --target-dir "$python" --out "$python/wheels"
wheel=$(echo "$python"/wheels/*.whl)
# pip would keep an earlier build of the same version.
pip install --quiet --force-reinstall --no-deps "$wheel"
pip install --quiet "$wheel[ray,sklearn]"
pytest -q python/tests
