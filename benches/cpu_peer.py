#!/usr/bin/env python3
"""Compare warpwalk's CPU back end with hnswlib, on the same set and the same cores.

A set is a folder with base.fbin or base.u8bin, the same for query, and truth.ibin (squared L2).
Needs numpy and hnswlib, which pip compiles for this processor. hnswlib gets its best graph
for each recall; warpwalk gets its defaults and the effort knob.
"""

import argparse
import json
import math
import subprocess
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import hnswlib  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

K = 10
RECALLS = (0.95, 0.99)
BEAMS = (10, 12, 15, 19, 24, 30, 38, 48, 60, 80, 100, 140, 200, 300, 500)
TYPES = {".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1", ".ibin": "<i4"}


@dataclass
class Frontier:
    """One graph: its build time, and (recall, queries a second) as the search widens."""

    name: str
    build_seconds: float
    points: list[tuple[float, float]]

    def speed_at(self, recall: float) -> float:
        """Queries a second, interpolated on a log scale; 0 if the recall is never reached."""
        speeds = [speed for reached, speed in self.points if reached >= recall]
        for (low, fast), (high, slow) in pairwise(self.points):
            if low < recall <= high:
                speeds.append(fast * math.pow(slow / fast, (recall - low) / (high - low)))
        return max(speeds, default=0.0)

    def show(self) -> None:
        points = "  ".join(f"{recall:.3f}:{speed:,.0f}" for recall, speed in self.points)
        print(f"{self.name}: built in {self.build_seconds:.2f} s\n  {points}", flush=True)


def read(folder: Path, stem: str) -> NDArray[Any]:
    path = next(path for path in folder.glob(f"{stem}.*") if path.suffix in TYPES)
    rows, columns = np.fromfile(path, "<u4", 2)
    return np.fromfile(path, TYPES[path.suffix], offset=8).reshape(rows, columns)


def run_hnswlib(folder: Path, links: int, build_beam: int) -> Frontier:
    base, queries = (read(folder, stem).astype(np.float32) for stem in ("base", "query"))
    truth = read(folder, "truth")[:, None, :K]
    index = hnswlib.Index("l2", base.shape[1])
    started = time.perf_counter()
    index.init_index(len(base), M=links, ef_construction=build_beam)
    index.add_items(base)
    frontier = Frontier(f"hnswlib M={links} ef_construction={build_beam}", time.perf_counter() - started, [])
    for beam in BEAMS:
        index.set_ef(beam)
        fastest = math.inf
        for _ in range(5):
            started = time.perf_counter()
            ids, _ = index.knn_query(queries, K)
            fastest = min(fastest, time.perf_counter() - started)
        recall = float(np.any(ids[:, :, None] == truth, axis=2).mean())
        frontier.points.append((recall, len(queries) / fastest))
        if recall >= max(RECALLS):
            break
    return frontier


def run_warpwalk(folder: Path, binary: str) -> Frontier:
    command = [binary, "bench", str(folder), "--device", "cpu", "--json"]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    lines = [json.loads(line) for line in output.splitlines()]
    seconds = min(line["seconds"] for line in lines if line["kind"] == "build")
    points = [(line["recall"], line["qps"]) for line in lines if line["kind"] == "batch"]
    return Frontier("warpwalk", seconds, points)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--warpwalk", default="target/release/warpwalk", help="the binary")
    parser.add_argument("--links", type=int, nargs="+", default=[12, 16, 24, 32], help="hnswlib's M")
    parser.add_argument("--build-beams", type=int, nargs="+", default=[100, 200], help="its ef_construction")
    args = parser.parse_args()

    ours = run_warpwalk(args.set, args.warpwalk)
    ours.show()
    peers = []
    for links in args.links:
        for build_beam in args.build_beams:
            peers.append(run_hnswlib(args.set, links, build_beam))
            peers[-1].show()
    for recall in RECALLS:
        theirs, name = max((peer.speed_at(recall), peer.name) for peer in peers)
        speed = ours.speed_at(recall)
        ratio = f"{speed / theirs:.2f}x {name}" if theirs else "hnswlib does not get there"
        print(f"recall {recall}: {speed:,.0f} queries a second against {theirs:,.0f}, {ratio}")
    quickest = min(peers, key=lambda peer: peer.build_seconds)
    print(
        f"build: {quickest.build_seconds / ours.build_seconds:.2f}x as fast as the quickest, {quickest.name}"
    )


if __name__ == "__main__":
    main()
