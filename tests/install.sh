#!/usr/bin/env bash
# Installs the wheel, the crate, the CLI and the C library outside the checkout, both from packages built here and
# from a git URL, and runs a search with each. It tests the last commit. The programs are the manual's own.
#
#   tests/install.sh [PART...]    python, crate, cli, c, or by default all
#
# The last needs cargo-c: on the PATH, or where capi/check.sh puts it.
set -euo pipefail
(($#)) || set -- python crate cli c
root=$(cd "$(dirname "$0")/.." && pwd)
PATH=$PATH:$root/target/cargo-c/bin
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
cd "$away"

# This checks what is shipped, not how fast it is, so nothing is optimised.
export CARGO_TARGET_DIR=$root/target/install CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false
export MATURIN_PEP517_ARGS='--profile dev --config profile.dev.package.warpwalk.opt-level=0'

git clone --quiet "$root" source
url=file://$away/source
program() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{/^\`\`\`/!p}" "source/$2"; }

# Each takes a name for its folder, and then what tells the installer where warpwalk is.
try_python() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet "${@:2}"
  program python README.md | "$1/bin/python" | grep .
}
try_crate() {
  cargo new --quiet --vcs none "$1"
  program rust README.md >"$1/src/main.rs"
  (cd "$1" && cargo add --quiet warpwalk "${@:2}" && cargo run --quiet)
}
try_cli() {
  cargo install --quiet --debug --root "$1" "${@:2}"
  "$1/bin/warpwalk" build source/examples/digits/base.u8bin "$1/digits.warpwalk"
  "$1/bin/warpwalk" search "$1/digits.warpwalk" source/examples/digits/query.u8bin -k 3 | sed -n 1,3p | grep .
}
try_c() {
  (cd "$2" && cargo cinstall --package warpwalk-capi --profile dev --target-dir "$CARGO_TARGET_DIR/c" \
    --prefix "$away/$1" --libdir lib)
  program c docs/c.md >"$1/search.c"
  read -ra flags <<<"$(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs warpwalk)"
  cc "$1/search.c" "${flags[@]}" -o "$1/search"
  LD_LIBRARY_PATH=$1/lib "$1/search" | grep .
}

rm -f "$CARGO_TARGET_DIR"/package/*.crate
cargo package --quiet --manifest-path source/Cargo.toml --workspace --no-verify
mkdir packages
for crate in "$CARGO_TARGET_DIR"/package/*.crate; do tar -C packages -xmzf "$crate"; done
library=$(echo "$away"/packages/warpwalk-[0-9]*/)
patch="patch.crates-io.warpwalk.path='$library'"

part_python() {
  python3 -m pip wheel --quiet --no-deps --wheel-dir packages source/python
  try_python python-wheel packages/*.whl
  try_python python-git "git+$url#subdirectory=python"
}
part_crate() {
  try_crate crate-package --path "$library"
  try_crate crate-git --git "$url"
}
part_cli() {
  try_cli cli-package --path packages/warpwalk-cli-*/ --config "$patch"
  try_cli cli-git --git "$url" warpwalk-cli
}
part_c() {
  # In a file, since cbindgen runs a cargo of its own, which gets no --config.
  mkdir packages/.cargo
  echo "$patch" >packages/.cargo/config.toml
  try_c c-package packages/warpwalk-capi-*/
  # cargo-c takes no URL.
  git clone --quiet "$url" c-clone
  try_c c-git c-clone
}

set -x
for part; do "part_$part"; done
