#!/usr/bin/env python3
"""Adds warpwalk to a checkout of VIBE or of ann-benchmarks: the adapter, its settings, and its image's recipe."""

import argparse
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent

SWEEPS = {
    "recall": [0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999],
    "effort": [0.125, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3, 4, 6, 8, 12],
}


class Harness(NamedTuple):
    package: str
    recipe: str
    image: str
    wheel_folder: str
    """Where the recipe finds the wheel, from the root of the checkout."""
    on_gpu: str
    """The setting that keeps the GPU's entry out of a run on the CPU."""
    metrics: dict[str, list[str]]
    """For each type of point."""


HARNESSES = [
    Harness(
        "vibe",
        "image.def",
        "singularity_image: warpwalk",
        "images",
        "gpu: true",
        {kind: ["euclidean", "cosine", "normalized", "ip"] for kind in ("float", "int8", "uint8")}
        | {"binary": ["hamming"]},
    ),
    Harness(
        "ann_benchmarks",
        "Dockerfile",
        "docker_tag: ann-benchmarks-warpwalk",
        "ann_benchmarks/algorithms/warpwalk",
        "disabled: true",
        {"float": ["euclidean", "angular"], "bit": ["hamming"]},
    ),
]


def entry(harness: Harness, device: str) -> Iterator[str]:
    yield f"  - name: warpwalk-{'cpu' if device == 'cpu' else 'gpu'}"
    yield f"    module: {harness.package}.algorithms.warpwalk"
    yield "    constructor: Warpwalk"
    yield f"    {harness.image}"
    if device != "cpu":
        yield f"    {harness.on_gpu}"
    yield "    base_args: ['@metric']"
    yield "    run_groups:"
    for name, values in SWEEPS.items():
        yield f"      {name}:"
        yield f"        args: [['{device}']]"
        yield f"        query_args: [['{name}'], {values}]"


def config(harness: Harness) -> Iterator[str]:
    """Only the forms of YAML that the harnesses' own files use, since VIBE has a reader of its own."""
    for kind, metrics in harness.metrics.items():
        yield f"{kind}:"
        for metric in metrics:
            yield f"  {metric}:"
            for device in ("cpu", "cuda"):
                yield from entry(harness, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--wheel", type=Path, help="warpwalk's wheel, for the image; --local runs need none")
    args = parser.parse_args()
    harness = next((h for h in HARNESSES if (args.checkout / h.package / "algorithms/base").is_dir()), None)
    if harness is None:
        parser.error(f"{args.checkout} is a checkout of neither VIBE nor ann-benchmarks")
    if args.wheel and not (args.wheel.is_file() and args.wheel.match("warpwalk-*.whl")):
        parser.error(f"{args.wheel} is no wheel of warpwalk")

    folder = args.checkout / harness.package / "algorithms/warpwalk"
    folder.mkdir(exist_ok=True)
    for name in ("module.py", harness.recipe):
        shutil.copy(HERE / name, folder)
    (folder / "config.yml").write_text("".join(f"{line}\n" for line in config(harness)))
    if args.wheel:
        (args.checkout / harness.wheel_folder).mkdir(exist_ok=True)
        shutil.copy(args.wheel, args.checkout / harness.wheel_folder)


if __name__ == "__main__":
    main()
