#!/usr/bin/env bash
# Installs the wheel, the crate and the CLI outside the checkout, both from packages built here and from a
# git URL, and runs a search with each. It tests the last commit. The programs are the README's own.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
cd "$away"

# This checks what is shipped, not how fast it is, so nothing is optimised.
export CARGO_TARGET_DIR=$root/target/install CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false
export MATURIN_PEP517_ARGS='--profile dev --config profile.dev.package.warpwalk.opt-level=0'

git clone --quiet "$root" source
url=file://$away/source
readme() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" source/README.md; }

# Each takes a name for its folder, and then what tells the installer where warpwalk is.
try_python() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet "${@:2}"
  readme python | "$1/bin/python" | grep .
}
try_crate() {
  cargo new --quiet --vcs none "$1"
  readme rust >"$1/src/main.rs"
  (cd "$1" && cargo add --quiet warpwalk "${@:2}" && cargo run --quiet)
}
try_cli() {
  cargo install --quiet --debug --root "$1" "${@:2}"
  "$1/bin/warpwalk" build source/examples/digits/base.u8bin "$1/digits.warpwalk"
  "$1/bin/warpwalk" search "$1/digits.warpwalk" source/examples/digits/query.u8bin -k 3 | sed -n 1,3p | grep .
}

python3 -m pip wheel --quiet --no-deps --wheel-dir packages source/python
rm -f "$CARGO_TARGET_DIR"/package/*.crate
cargo package --quiet --manifest-path source/Cargo.toml --workspace --no-verify
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do tar -C packages -xmzf "$crate"; done
library=$(echo "$away"/packages/warpwalk-[0-9]*/)

set -x
try_python python-wheel packages/*.whl
try_python python-git "git+$url#subdirectory=python"
try_crate crate-package --path "$library"
try_crate crate-git --git "$url"
try_cli cli-package --path packages/warpwalk-cli-*/ --config "patch.crates-io.warpwalk.path='$library'"
try_cli cli-git --git "$url" warpwalk-cli
