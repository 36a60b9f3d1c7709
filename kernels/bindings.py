#!/usr/bin/env python3
"""Prints the Rust twin of each struct, enum and constant that the kernels' sources mark `HOST_TOO`."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Pointers are addresses on the device. A type that is not here must be marked itself.
SCALARS = {"u32": "u32", "u64": "u64", "float": "f32"}
# A number in hex is a pattern of bits, and any other whole number is a size.
CONSTANTS = [(r"u32 (\w+) = (0x\w+)u", "u32"), (r"u32 (\w+) = (.*)", "usize"), (r"float (\w+) = (.*)f", "f32")]
# `Pod` refuses a struct with hidden padding, so C and Rust cannot lay one out differently.
DERIVE = "#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]"

MARKED = re.compile(r"^HOST_TOO (struct \w+ \{$.*?^\};|[^;]*;)", re.MULTILINE | re.DOTALL)
METHOD = re.compile(r"^  (template <.*>\s+)?INLINE [^{]*\{(.*|\n(    .*\n|\n|#.*\n)*  )\}$", re.MULTILINE)


def fields(body: str) -> Iterator[str]:
    for line in METHOD.sub("", body).splitlines():
        if field := re.fullmatch(r"\s*(?:const )?(\w+)(\*?) (\w+(?:, \w+)*);\s*", line):
            kind = "u64" if field[2] else SCALARS.get(field[1], field[1])
            yield from (f"    pub {name}: {kind},\n" for name in field[3].split(", "))
        elif line.strip():
            sys.exit(f"not a plain field: {line}")


def twin(item: str) -> str:
    if struct := re.fullmatch(r"struct (\w+) \{(.*)\};", item, re.DOTALL):
        return f"{DERIVE}\n#[repr(C)]\npub(crate) struct {struct[1]} {{\n{''.join(fields(struct[2]))}}}"
    if enum := re.fullmatch(r"enum (\w+) : u32 \{ (\w+(?:, \w+)*) \};", item):
        values = (f"    pub const {name}: Self = Self({at});\n" for at, name in enumerate(enum[2].split(", ")))
        newtype = f"{DERIVE}\n#[repr(transparent)]\npub(crate) struct {enum[1]}(u32);"
        return f"{newtype}\n\nimpl {enum[1]} {{\n{''.join(values)}}}"
    for pattern, kind in CONSTANTS:
        if constant := re.fullmatch(f"constexpr {pattern};", item):
            return f"pub(crate) const {constant[1]}: {kind} = {constant[2]};"
    sys.exit(f"not a struct, an enum or a constant: {item}")


if __name__ == "__main__":
    folder = Path(__file__).parent
    print("//! Written by `kernels/build.sh` from the kernels' sources, which explain each item. Do not edit.")
    print("\nuse bytemuck::{Pod, Zeroable};")
    for source in sorted(folder.glob("*/*.cu*")):
        if items := MARKED.findall(re.sub(r" *//.*", "", source.read_text())):
            print(f"\n// kernels/{source.relative_to(folder)}", *map(twin, items), sep="\n\n")
