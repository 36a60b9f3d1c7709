#!/usr/bin/env python3
"""Compare an exported index with FAISS's own HNSW: its speed in FAISS, and the time from vectors to a file.

Needs warpwalk and faiss-cpu. FAISS gets its best graph for each kind of rows, and every graph gets the
efSearch at which it just reaches the recall. Searches run on one thread, in turns, and are timed by that
thread's CPU time. Builds use every core, and are timed by the clock and, for a busy machine, by CPU time.
Fails if an export is too slow.
"""

import argparse
import math
import sys
import tempfile
import time
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import warpwalk

from kinds import KINDS, Draws, Matrix, Metric, unit

K = 10
RECALL = 0.95
LEAST_RATIO = 0.9
WIDEST_BEAM = 2048
ROUNDS = 7
USUAL_KINDS = ["meanings", "gaussian_24", "blobs", "far_clusters", "near_copies", "skewed_factors"]


class Judge:
    """Holds the queries, and knows how far off their k-th neighbours are. A tie counts as a hit."""

    def __init__(self, rows: Matrix, queries: Matrix, metric: int) -> None:
        self.rows, self.queries, self.metric = rows, queries, metric
        # FAISS's scan rounds, so it only proposes.
        _, candidates = faiss.knn(queries, rows, 4 * K, metric)
        self.bounds = np.sort(self.distances(candidates))[:, K - 1, None]

    def distances(self, ids: Matrix) -> Matrix:
        found, queries = self.rows[ids].astype(np.float64), self.queries[:, None]
        terms = (found - queries) ** 2 if self.metric == faiss.METRIC_L2 else -found * queries
        return np.where(ids < 0, np.inf, terms.sum(2))

    def recall(self, ids: Matrix) -> float:
        return float((self.distances(ids) <= self.bounds).mean())


@dataclass
class Point:
    """One efSearch, and what it gives."""

    beam: int
    recall: float
    distances: float
    seconds: float = math.inf


@dataclass
class Graph:
    name: str
    build_seconds: Matrix
    """As `clocks` counts them."""
    index: Any
    points: list[Point] = field(default_factory=list)
    """Either side of the recall; one if the least beam passes it, and none if no beam does."""

    def search(self, judge: Judge, beam: int) -> Matrix:
        params = faiss.SearchParametersHNSW()
        params.efSearch = beam
        return self.index.search(judge.queries, K, params=params)[1]

    def try_beam(self, judge: Judge, beam: int) -> Point:
        stats = faiss.cvar.hnsw_stats  # type: ignore[attr-defined]  # FAISS's stubs lack it.
        stats.reset()
        recall = judge.recall(self.search(judge, beam))
        return Point(beam, recall, stats.ndis / len(judge.queries))

    def tune(self, judge: Judge) -> None:
        def passes(beam: int) -> bool:
            return self.try_beam(judge, beam).recall >= RECALL

        if enough := next(filter(passes, (2**power for power in range(WIDEST_BEAM.bit_length()))), None):
            least = bisect_left(range(enough), True, lo=enough // 2 + 1, key=passes)
            self.points = [self.try_beam(judge, beam) for beam in (least - 1, least) if beam > 0]

    def at_recall(self, cost: Callable[[Point], float]) -> float:
        if len(self.points) < 2:
            return cost(self.points[0]) if self.points else math.inf
        return float(np.interp(RECALL, [point.recall for point in self.points], list(map(cost, self.points))))

    @property
    def seconds(self) -> float:
        return self.at_recall(lambda point: point.seconds)

    @property
    def distances(self) -> float:
        return self.at_recall(lambda point: point.distances)


def clocks() -> Matrix:
    """The time, and the CPU time of all threads."""
    return np.array([time.perf_counter(), time.process_time()])


def export(rows: Matrix, metric: Metric, device: str, path: Path) -> Graph:
    started = clocks()
    index = warpwalk.Index.build(rows, metric=metric, device=device)
    index.export_faiss(path)
    seconds = clocks() - started
    return Graph(f"warpwalk on {index.info().backend}", seconds, faiss.read_index(str(path)))


def build_own(rows: Matrix, metric: int, links: int, build_beam: int, path: Path) -> Graph:
    started = clocks()
    index = faiss.IndexHNSWFlat(rows.shape[1], links, metric)
    index.hnsw.efConstruction = build_beam
    index.add(rows)
    faiss.write_index(index, str(path))
    seconds = clocks() - started
    return Graph(f"FAISS M={links} efConstruction={build_beam}", seconds, faiss.read_index(str(path)))


def time_searches(graphs: list[Graph], judge: Judge) -> None:
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    for _, graph in product(range(ROUNDS), graphs):
        for point in graph.points:
            started = time.thread_time()
            graph.search(judge, point.beam)
            point.seconds = min(point.seconds, (time.thread_time() - started) / len(judge.queries))
    faiss.omp_set_num_threads(threads)


def compare(kind: str, args: argparse.Namespace, path: Path) -> bool:
    """Prints a line for each graph, and says whether the export is fast enough."""
    metric, make = KINDS[kind]
    scaled = (unit(part) if metric == "cosine" else part for part in make(Draws(args.rows)))
    rows, queries = (np.ascontiguousarray(part, np.float32) for part in scaled)
    judge = Judge(rows, queries, faiss.METRIC_L2 if metric == "l2" else faiss.METRIC_INNER_PRODUCT)
    ours = export(rows, metric, args.device, path)
    peers = [build_own(rows, judge.metric, *pair, path) for pair in product(args.links, args.build_beams)]
    for graph in ours, *peers:
        graph.tune(judge)
    time_searches([ours, *peers], judge)

    print(f"{kind}: {len(rows):,} x {rows.shape[1]}, {metric}, at recall@{K} {RECALL}")
    for graph in ours, *peers:
        found = f"not reached by efSearch {WIDEST_BEAM}"
        if graph.points:
            beam = graph.points[-1].beam
            found = (
                f"efSearch {beam:4}, {graph.distances:6,.0f} distances, {1 / graph.seconds:7,.0f} a second"
            )
        seconds, cpu_seconds = graph.build_seconds
        print(f"  {graph.name:32} to a file in {seconds:6.2f} s ({cpu_seconds:6.1f} of CPU); {found}")
    best = min(peers, key=lambda peer: peer.seconds)
    if best.points:
        speed, build = best.seconds / ours.seconds, best.build_seconds[0] / ours.build_seconds[0]
        print(f"  against {best.name}: searched {speed:.2f} times as fast, and built {build:.1f} times")
    sys.stdout.flush()
    return LEAST_RATIO * ours.seconds <= best.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=USUAL_KINDS, help="of those in kinds.py")
    parser.add_argument("--device", default="auto", help="where warpwalk builds")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--links", type=int, nargs="+", default=[8, 16, 32], help="FAISS's M")
    parser.add_argument("--build-beams", type=int, nargs="+", default=[40, 200], help="its efConstruction")
    args = parser.parse_args()
    if unknown := set(args.kinds) - set(KINDS):
        parser.error(f"kinds.py has no {', '.join(sorted(unknown))}")

    # Neither side pays for starting a device or its threads.
    warpwalk.Index.build(np.eye(8), device=args.device)
    faiss.IndexHNSWFlat(8, 8).add(np.eye(8))
    with tempfile.TemporaryDirectory() as folder:
        slow = [kind for kind in args.kinds if not compare(kind, args, Path(folder, "index.faiss"))]
    sys.exit(f"under {LEAST_RATIO} times FAISS's speed: {', '.join(slow)}" if slow else None)


if __name__ == "__main__":
    main()
