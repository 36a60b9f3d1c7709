#!/usr/bin/env python3
"""Sets the recall that searches ask for beside what they get. It fails if any falls more than 0.01 short.

A SET is a kind from kinds.py, or a folder with base.* and query.* as .fbin or .u8bin, perhaps with :METRIC after
it. Each line has the worst of the build seeds: the recalls, and after each the share of queries that were scanned.
"""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from warpwalk import Filter, Index

from kinds import KINDS, QUERIES, Draws, Matrix

ASKED = (0.9, 0.95, 0.99)
TOLERANCE = 0.01
# A GPU gives each query of such a call a whole block, as it does a lone one.
SMALL_CALL = 100
WAYS = ("batch", "small", "first", "k1", "k100", "k1000", "half", "tenth", "graph", "written", "grown")


def read(folder: str, name: str) -> Matrix:
    path = next(Path(folder).glob(f"{name}.*bin"))
    values = np.fromfile(path, {".fbin": "f4", ".u8bin": "u1"}[path.suffix], offset=8)
    return values.reshape(np.fromfile(path, "<u4", 2))


def measure(index: Index, queries: Matrix, k: int, call: int, judged: int, allowed: Filter | None) -> Matrix:
    """For each of ASKED, the recall of the first `judged` of `k` hits, and the share scanned. A tie is a hit."""
    kth = index.search(queries, judged, plan="exact", filter=allowed).distances[:, -1:]
    cells = []
    for asked in ASKED:
        parts = np.split(queries, range(call, len(queries), call))
        found = [index.search(part, k, recall=asked, filter=allowed) for part in parts]
        distances = np.concatenate([part.distances[:, :judged] for part in found])
        cells.append(((distances <= kth).mean(), sum(part.scanned for part in found) / len(queries)))
    return np.array(cells)


def measure_graph(index: Index, rows: Matrix) -> Matrix:
    sample = np.arange(0, len(rows), len(rows) // QUERIES)
    exact = index.search(rows[sample], 11, plan="exact")
    kth = np.where((exact.ids == sample[:, None]).any(1), exact.distances[:, 10], exact.distances[:, 9])
    graphs = (index.knn_graph(10, recall=asked)[1] for asked in ASKED)
    return np.array([((g.distances[sample] <= kth[:, None]).mean(), g.scanned / len(rows)) for g in graphs])


def rewritten(index: Index, rows: Matrix) -> Index:
    """A copy in which a fifth of the rows were added, and a twentieth replaced, with no rebuild since."""
    info = index.info()
    built = len(rows) * 4 // 5
    index = Index.build(rows[:built], metric=info.metric, device=info.backend, seed=info.seed)
    for ids in np.array_split(np.r_[built : len(rows), 0:built:16], 25):
        index.upsert(rows[ids], ids)
    return index


def grown(index: Index, rows: Matrix) -> Index:
    """A copy that was built of half the rows, taken at random, and given the rest by `add`."""
    info = index.info()
    built, added = np.array_split(np.random.default_rng(info.seed).permutation(len(rows)), 2)
    index = Index.build(rows[built], built, metric=info.metric, device=info.backend, seed=info.seed)
    for ids in np.array_split(added, 25):
        index.add(rows[ids], ids)
    return index


def ways(index: Index, rows: Matrix, queries: Matrix, wanted: list[str]) -> Iterator[Matrix]:
    shapes = {"small": (10, SMALL_CALL, 10), "first": (10, QUERIES, 1)}
    shapes |= {f"k{k}": (k, QUERIES, k) for k in (1, 100, 1000)}
    for way in wanted:
        step = {"half": 2, "tenth": 10}.get(way)
        allowed = Filter.allow(np.arange(0, len(rows), step)) if step else None
        if way == "graph":
            yield measure_graph(index, rows)
        else:
            remake = {"written": rewritten, "grown": grown}.get(way)
            searched = remake(index, rows) if remake else index
            yield measure(searched, queries, *shapes.get(way, (10, QUERIES, 10)), allowed)


def run(name: str, args: argparse.Namespace) -> bool:
    """Prints a line for each way, and says whether all kept the promise."""
    metric: Any
    if name in KINDS:
        metric, make = KINDS[name]
        rows, queries = make(Draws(args.rows))
    else:
        folder, metric, *_ = f"{name}:l2".split(":")
        name, rows, queries = Path(folder).name, read(folder, "base")[: args.rows], read(folder, "query")
    indexes = (Index.build(rows, metric=metric, device=args.device, seed=seed) for seed in range(args.seeds))
    cells = np.array([list(ways(index, rows, queries[: args.queries], args.ways)) for index in indexes])
    recalls, scanned = cells[..., 0].min(0), cells[..., 1].max(0)
    short = (recalls < np.array(ASKED) - TOLERANCE).any(1)
    for at, way in enumerate(args.ways):
        figures = "".join(f"  {recall:.3f} {share:4.0%}" for recall, share in zip(recalls[at], scanned[at]))
        print(f"{name:22}{way:8}{figures}{'  SHORT' if short[at] else ''}\n", end="", flush=True)
    return not short.any()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", metavar="SET", nargs="*", default=list(KINDS), help="default: every kind")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--queries", type=int, default=QUERIES)
    parser.add_argument("--seeds", type=int, default=1, help="how many builds of each set")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS[:3], help="how to search")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--jobs", type=int, default=1, help="how many sets at once")
    args = parser.parse_args()
    print(f"{'asked':30}" + "".join(f"  {asked:<10}" for asked in ASKED))
    with ThreadPoolExecutor(args.jobs) as pool:
        sys.exit(not all(list(pool.map(lambda name: run(name, args), args.sets))))


if __name__ == "__main__":
    main()
