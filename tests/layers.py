#!/usr/bin/env python3
"""Checks that imports run one way: down the layers of docs/architecture.md, and never in a circle."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATES = ["src", "capi/src", "cli/src", "python/src"]
CRATE_ROOTS = ["lib.rs", "main.rs"]

# From the top down. A folder imports only from later rows, so those of one row never import each other.
LAYERS = {
    "src": [
        ["tests"],
        ["lib.rs"],
        ["gpu.rs", "interop"],
        ["index"],
        ["cpu", "cuda", "format"],
        ["search"],
        ["graph"],
        ["distance", "rows"],
        ["util"],
        ["types"],
    ],
    "src/cuda": [
        ["mod.rs"],
        ["edit.rs"],
        ["index.rs", "user_stream.rs"],
        ["search", "build"],
        ["offload"],
        ["pipeline"],
        ["storage"],
        ["runtime", "simulated"],
        ["driver", "kernels"],
    ],
    "kernels": [["warpwalk.cu"], ["search", "build"], ["distance"], ["storage"], ["common"]],
}

COMMENT = re.compile(r"//.*")
INLINE_MODULE = re.compile(r"^mod \w+ \{.*?^\}", re.MULTILINE | re.DOTALL)
PATH_OR_TREE = re.compile(r"(?<![:\w])(crate|super|self)::(?:\w+::)*(\{[^;]*\}|\w+|\*)")


def paths_in(tree: str) -> Iterator[list[str]]:
    """The paths that a `use` tree names."""
    prefixes, path = [], []
    for token in re.findall(r"\bas \w+|[\w*]+|[{},]", tree + ","):
        if token == "{":
            prefixes.append(path)
        elif token in "},":
            if path != (prefixes[-1] if prefixes else []):
                yield path
            if token == "}":
                prefixes.pop()
            path = prefixes[-1] if prefixes else []
        elif not token.startswith("as "):
            path = [*path, token]


def file_of(module: Path) -> Path | None:
    names = [module.with_suffix(".rs"), *(module / name for name in ["mod.rs", *CRATE_ROOTS])]
    return next((name for name in names if name.is_file()), None)


def rust_imports(crate: Path, file: Path) -> Iterator[Path]:
    own = file.parent if file.name in ["mod.rs", *CRATE_ROOTS] else file.with_suffix("")
    code = INLINE_MODULE.sub(lambda module: re.sub("(?<!:)super::", "self::", module[0]), file.read_text())
    code = COMMENT.sub("", code)
    # A parent names its children with no prefix.
    for child in re.findall(r"\bmod (\w+);", code):
        code = re.sub(rf"(?<![:\w]){child}::", f"self::{child}::", code)
    for tree in PATH_OR_TREE.finditer(code):
        for path in paths_in(tree[0]):
            module = own
            for name in path:
                inner = {"crate": crate, "super": module.parent, "self": module}.get(name, module / name)
                if not file_of(inner):
                    break
                module = inner
            yield file_of(module)


def imports() -> Iterator[tuple[Path, Path]]:
    for crate in CRATES:
        for file in (ROOT / crate).rglob("*.rs"):
            yield from ((file, imported) for imported in rust_imports(ROOT / crate, file))
    for file in (ROOT / "kernels").rglob("*.cu*"):
        for name in re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE):
            yield file, (file.parent / name).resolve()


def faults() -> Iterator[str]:
    # For each folder, which of its entries import which, and one import that shows it.
    folders = defaultdict(lambda: defaultdict(dict))
    for pair in imports():
        source, target = (path.relative_to(ROOT) for path in pair)
        if source != target:
            depth = next(at for at, name in enumerate(source.parts) if name != target.parts[at])
            uses = folders["/".join(source.parts[:depth])][source.parts[depth]]
            uses[target.parts[depth]] = f"{source} imports {target}"

    for folder, layers in LAYERS.items():
        rows = {name: row for row, names in enumerate(layers) for name in names}
        for source, uses in folders[folder].items():
            for target, example in uses.items():
                if unplaced := {source, target} - rows.keys():
                    yield f"{folder}/{unplaced.pop()} has no layer"
                elif rows[target] <= rows[source]:
                    yield f"{example}, which is not below it"

    for uses in folders.values():
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            yield "a circle: " + "; ".join(uses[source][target] for target, source in pairwise(error.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join(sorted(set(faults()))) or None)
