#!/usr/bin/env python3
"""Compare warpwalk with cuVS's CAGRA, in one run on one card.

    pip install -r benches/requirements.txt && cargo build --release -p warpwalk-cli
    benches/compare.py fetch KIT              needs a network, and no GPU
    benches/compare.py run KIT OUT            needs a GPU, g++ and the CUDA 13 toolkit, and no network
    benches/compare.py report OUT/results.jsonl

The sets are made on the spot, with 10,000 queries each. They are not SIFT1M or any published set.

    sift      SIFT descriptors of the photographs in scikit-image and scikit-learn; 128 x u8
    text384   all-MiniLM-L6-v2 embeddings of passages of installed Python sources; 384 x f32
    text768   the same passages, pooled after layers 4 and 6 and joined; 768 x f32
    text1536  the same passages, pooled inside the last layer's feed-forward block; 1,536 x f32
    short384  the rows of text384, with queries of five tokens, which are harder to answer
    bits384   whether each value of text384 is above its mean; 384 packed bits, by the Hamming distance
    bits1536  the same of text1536

A folder with base.fbin or base.u8bin, the same for query, and truth.ibin (squared L2) is a set too. With an
empty file named `hamming`, its bytes are packed bits.
"""

import argparse
import math
import signal
import sys
from dataclasses import fields
from pathlib import Path

from comparison import results, table
from comparison.run import MADE_SETS, MODES, Run

TARGET = Path(__file__).resolve().parents[1] / "target"


def fetch(args: argparse.Namespace) -> None:
    from comparison.fetch import pack_cuvs, pack_model

    args.kit.mkdir(parents=True, exist_ok=True)
    pack_model(args.kit)
    pack_cuvs(args.kit, args.sm)


def run(args: argparse.Namespace) -> None:
    if results.OURS in args.sides and not args.warpwalk.is_file():
        sys.exit(f"{args.warpwalk} is missing: build it, or name it with --warpwalk")
    # Unwinding ends the children, which would otherwise keep the GPU.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    args.out.mkdir(parents=True, exist_ok=True)
    path = args.out / "results.jsonl"
    Run(**{field.name: getattr(args, field.name) for field in fields(Run)}).go(results.Log(path))
    rows = results.read([path])
    show(rows, args.out)
    sys.exit(1 if results.select(rows, kind="failure") else 0)


def report(args: argparse.Namespace) -> None:
    show(results.read(args.files), args.out or args.files[0].parent)


def show(rows: list[results.Row], out: Path) -> None:
    print(table.render(rows), flush=True)
    from comparison import plots

    out.mkdir(parents=True, exist_ok=True)
    plots.draw(rows, out)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = top.add_subparsers(required=True)

    command = commands.add_parser("fetch", help="pack cuVS and the text model into a folder")
    command.set_defaults(action=fetch)
    command.add_argument("kit", type=Path)
    command.add_argument(
        "--sm", type=int, default=90, help="whose kernels to keep (default: 90, for an H100)"
    )

    command = commands.add_parser("run", help="make the sets, time both sides, and report")
    command.set_defaults(action=run)
    add, sides = command.add_argument, [results.OURS, results.CUVS]
    add("kit", type=Path, help="the folder that fetch filled")
    add("out", type=Path, help="where results.jsonl, which must be new, and the plots go")
    add("--sets", nargs="+", default=list(MADE_SETS), help="names of made sets, or folders")
    add("--modes", nargs="+", choices=MODES, default=MODES)
    add("--sides", nargs="+", choices=sides, default=sides)
    add("--rows", type=int, default=1_000_000, help="rows of a made set; scale takes this and ten times it")
    add("--warpwalk", type=Path, default=TARGET / "release/warpwalk", help="the command to time")
    add("--device", default="cuda:0", help="warpwalk's device; cuVS takes the first that is visible")
    add("--work", type=Path, default=TARGET / "compare", help="where sets are kept between runs (13 GB)")
    add("--seconds", type=float, default=math.inf, help="leave out cuVS's later steps to end by then")
    add("--timeout", type=float, default=40, help="the most seconds that warpwalk may go without a result")

    command = commands.add_parser("report", help="print the table and draw the plots of saved results")
    command.set_defaults(action=report)
    command.add_argument("files", nargs="+", type=Path)
    command.add_argument("--out", type=Path, help="where the plots go (default: beside the first file)")
    return top


if __name__ == "__main__":
    arguments = parser().parse_args()
    try:
        arguments.action(arguments)
    except OSError as error:
        sys.exit(f"error: {error}")
