"""Measures an index as a service uses it: beside writes, other threads and other work on the GPU.

    python benches/live.py                      every measurement, on the first GPU
    python benches/live.py threads churn        only these
    python benches/live.py --scale 0.01         on a hundredth of the rows

It needs PyTorch, which makes the rows and stands for a model that shares the GPU. Each result is one JSON line.
"""

# Each lambda is timed in the turn of the loop that makes it.
# ruff: noqa: B023

import argparse
import asyncio
import itertools
import json
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import warpwalk
from numpy.typing import NDArray
from warpwalk import Filter, Index, col

DIM = 128
RANK = 16
CLUSTERS = 1000
TENANTS = 1000

Result = dict[str, Any]


def timed(work: Callable[[], object]) -> float:
    """In milliseconds."""
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def median_time(work: Callable[[], object], runs: int) -> float:
    return statistics.median(timed(work) for _ in range(runs))


@contextmanager
def meanwhile(work: Callable[[], object], threads: int = 1) -> Iterator[list[float]]:
    """Repeats `work` on other threads. The list gets the time of each call."""
    times: list[float] = []
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            times.append(timed(work))

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield times
        finally:
            stop.set()
    for thread in running:
        thread.result()


def rate(work: Callable[[], object], threads: int, seconds: float = 1.0) -> int:
    with meanwhile(work, threads) as times:
        time.sleep(seconds / 5)
        before, start = len(times), time.perf_counter()
        time.sleep(seconds)
        return round((len(times) - before) / (time.perf_counter() - start))


def resident_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmRSS:")[1].split()[0])


class Bench:
    def __init__(self, device: str, scale: float) -> None:
        self.device, self.scale = device, scale
        self.random = np.random.default_rng(0)
        self.new_ids = itertools.count(1 << 40)
        self.queries = self.rows(10_000, seed=1)
        self.next_query = itertools.cycle(self.queries).__next__

    def sized(self, rows: int) -> int:
        return max(round(rows * self.scale), 1)

    def rows(self, count: int, seed: int, drift: float = 0, dim: int = DIM) -> NDArray[np.float16]:
        """Clusters in a space of few dimensions, with noise. Each moves its own way, by `drift` times its width."""
        fixed, own = (torch.Generator(self.device).manual_seed(number) for number in (0, seed))

        def normal(source: torch.Generator, *shape: int) -> torch.Tensor:
            return torch.randn(shape, generator=source, device=self.device)

        axes = normal(fixed, RANK, dim)
        centres = 2 * normal(fixed, CLUSTERS, RANK) + drift * normal(fixed, CLUSTERS, RANK)
        chosen = torch.randint(CLUSTERS, (count,), generator=own, device=self.device)
        points = (centres[chosen] + normal(own, count, RANK)) @ axes + 0.5 * normal(own, count, dim)
        return points.half().cpu().numpy()

    @cached_property
    def large(self) -> Index:
        return Index.build(self.rows(self.sized(5_000_000), seed=2), device=self.device)

    def some_ids(self, index: Index, share: float) -> NDArray[np.int64]:
        return np.flatnonzero(self.random.random(len(index)) < share)

    def add_one(self, index: Index) -> None:
        index.add(self.next_query() * 1.01, next(self.new_ids))

    def upserts(self) -> Result:
        """The first writes after the build."""
        index, size = self.large, self.sized(10_000)
        parts = np.split(self.rows(50 * size, seed=3), 50)
        ids = np.split(self.random.permutation(len(index))[: 50 * size], 50)
        index.search(self.queries[0])
        with meanwhile(lambda: index.search(self.next_query())) as searches:
            times = [timed(lambda: index.upsert(*write)) for write in zip(parts, ids, strict=True)]
        slowest = {"first_ms": times[0], "slowest_ms": max(times), "slowest_search_ms": max(searches)}
        return {"median_ms": statistics.median(times), **slowest}

    def threads(self) -> Result:
        search = lambda: self.large.search(self.next_query())
        search()
        return {f"calls_a_second_{count}": rate(search, count) for count in (1, 8, 32)}

    def asynchronous(self) -> Result:
        index = self.large

        async def calls(tasks: int) -> int:
            end = time.perf_counter() + 1

            async def client() -> int:
                count = 0
                while time.perf_counter() < end:
                    await index.search_async(self.next_query())
                    count += 1
                return count

            return sum(await asyncio.gather(*(client() for _ in range(tasks))))

        rates = {f"calls_a_second_{tasks}": asyncio.run(calls(tasks)) for tasks in (1, 1000)}
        before = time.process_time()
        time.sleep(0.5)
        return {**rates, "idle_cores": (time.process_time() - before) / 0.5}

    def readers(self) -> Result:
        index = self.large
        kept = Filter.allow(self.some_ids(index, 0.5))
        search = lambda: index.search(self.next_query(), filter=kept)
        search()
        quiet = rate(search, 8, 1.5)
        with meanwhile(lambda: time.sleep(max(0, 0.1 - timed(lambda: self.add_one(index)) / 1e3))):
            return {"quiet_calls_a_second": quiet, "beside_writes": rate(search, 8, 1.5)}

    def first_search(self) -> Result:
        """A thread that has slept is slow for a while, so each write is held against a pause of its length."""
        index, result = self.large, {}
        for share in (1, 0.5, 0.01, 0.0001):
            kept = Filter.allow(self.some_ids(index, share)) if share < 1 else None
            search = lambda: index.search(self.next_query(), filter=kept)
            result[f"warm_ms_{share}"] = median_time(search, 100)
            after, rested = [], []
            for _ in range(25):
                write_ms = timed(lambda: self.add_one(index))
                after.append(timed(search))
                time.sleep(write_ms / 1e3)
                rested.append(timed(search))
            result[f"after_a_write_ms_{share}"] = statistics.median(after)
            result[f"after_a_pause_ms_{share}"] = statistics.median(rested)
        return result

    def exclusions(self) -> Result:
        """Each user has seen their own nearest rows, or rows at random."""
        index, queries = self.large, self.queries[:500]
        result = {"fetching_110_ms": median_time(lambda: index.search(queries, k=110), 9)}
        nearest = index.search(queries, k=100, plan="exact").ids
        for name, seen in (
            ("nearest", nearest),
            ("random", self.random.integers(len(index), size=(500, 100))),
        ):
            made = [[Filter.deny(ids) for ids in seen] for _ in range(9)]
            unused = iter(made)
            result[f"{name}_new_ms"] = median_time(lambda: index.search(queries, filter=next(unused)), 9)
            result[f"{name}_kept_ms"] = median_time(lambda: index.search(queries, filter=made[0]), 9)
            result[f"{name}_scanned"] = index.search(queries, filter=made[0]).scanned
        result["making_filters_ms"] = median_time(lambda: [Filter.deny(ids) for ids in nearest], 3)
        return result

    def shared_gpu(self) -> Result:
        index = self.large
        result = {"alone_ms": median_time(lambda: self.add_one(index), 15)}
        weights = torch.randn(self.sized(8192), 8192, device=self.device, dtype=torch.float16)

        def model() -> None:
            for _ in range(20):
                product = weights @ weights.T
            product[0, 0].item()

        model()
        with meanwhile(model) as steps:
            time.sleep(0.1)
            result["beside_a_model_ms"] = median_time(lambda: self.add_one(index), 15)
            result["search_ms"] = median_time(lambda: index.search(self.next_query()), 50)
        return {**result, "one_product_ms": min(steps) / 20}

    def nearly_full(self) -> Result:
        """Ballast leaves a card of which the index fills 85%. Then a fifth of its rows are replaced, and more added."""
        size, step = self.sized(5_000_000), self.sized(10_000)
        rows, more = self.rows(size, seed=4, dim=4 * DIM), self.rows(size // 4, seed=5, dim=4 * DIM)
        torch.cuda.empty_cache()
        before = warpwalk.free_bytes()
        index = Index.build(rows, device=self.device)
        free = warpwalk.free_bytes()
        held = before - free
        ballast = torch.empty(free - int(held * 15 / 85), dtype=torch.uint8, device=self.device)
        for first in range(0, size // 5, step):
            index.add(more[first : first + step], size + first + np.arange(step))
            index.remove(first + np.arange(step))
        index.add(more[-step:], 2 * size + np.arange(step))
        result = {"index_gb": held / 1e9, "rows": len(index), "free_gb_after": warpwalk.free_bytes() / 1e9}
        del ballast
        torch.cuda.empty_cache()
        return result

    def host_memory(self) -> Result:
        size, step = self.sized(1_000_000), self.sized(10_000)
        rows = self.rows(2 * size, seed=6)
        index = Index.build(rows[:size], device=self.device, keep_host_copy=True)
        resident = []
        for first in range(size, 2 * size, step):
            index.add(rows[first : first + step], first + np.arange(step))
            resident.append(resident_bytes())
        return {"bytes_a_row": (resident[-1] - resident[9]) / (90 * step)}

    def durability(self) -> Result:
        rows = self.rows(self.sized(100_000) + 21, seed=7, dim=384).astype(np.float32)
        index = Index.build(rows[21:], device=self.device)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "index")
            result = {"save_ms": timed(lambda: index.save(path)), "file_bytes": path.stat().st_size}
            times = []
            for row in rows[:21]:
                index.add(row, next(self.new_ids))
                times.append(timed(lambda: index.save_changes(path)))
            appended = (path.stat().st_size - result["file_bytes"]) / len(times)
        return {**result, "save_changes_ms": statistics.median(times), "bytes_a_write": appended}

    def cpu_removals(self) -> Result:
        rows = self.rows(self.sized(100_000), seed=8)
        index = Index.build(rows, device="cpu")
        times = [timed(lambda: index.remove(gone)) for gone in range(len(rows) // 8)]
        return {"removals": len(times), "median_ms": statistics.median(times), "slowest_ms": max(times)}

    def predicates(self) -> Result:
        size = self.sized(1_000_000)
        times, tenants = self.random.random(size), self.random.integers(TENANTS, size=size)
        attributes = {"time": times, "tenant": tenants}
        index = Index.build(self.rows(size, seed=9), device=self.device, attributes=attributes)
        result = {"no_filter_us": 1e3 * median_time(lambda: index.search(self.next_query()), 200)}

        def batch_rate(filter: Callable[[], Any]) -> int:
            return round(
                1e3 * len(self.queries) / median_time(lambda: index.search(self.queries, filter=filter()), 5)
            )

        for share in (0.5, 0.1, 0.01, 0.001):
            new = lambda: col("time") < share * (1 + 1e-3 * self.random.random())
            kept = Filter.allow(np.flatnonzero(times < share))
            result[f"new_us_{share}"] = 1e3 * median_time(
                lambda: index.search(self.next_query(), filter=new()), 200
            )
            result[f"batch_new_{share}"] = batch_rate(new)
            result[f"batch_kept_ids_{share}"] = batch_rate(lambda: kept)
        own = self.random.integers(TENANTS, size=len(self.queries))
        by_test = [col("tenant") == tenant for tenant in range(TENANTS)]
        by_ids = [Filter.allow(np.flatnonzero(tenants == tenant)) for tenant in range(TENANTS)]
        for name, filters in (("each_predicate", by_test), ("each_ids", by_ids)):
            each = [filters[tenant] for tenant in own]
            result[name] = batch_rate(lambda: each)
        return result

    def churn(self) -> Result:
        """All rows are replaced ten times over, oldest first, while the clusters drift."""
        size, steps = self.sized(1_000_000), 50
        step = size // steps
        window = [self.rows(step, seed=100 + at) for at in range(steps)]
        index = Index.build(np.concatenate(window), device=self.device)
        free, times = [], []
        for at in range(10 * steps):
            rows = window[at % steps] = self.rows(step, seed=1000 + at, drift=0.5 * at / steps)
            times.append(timed(lambda: index.upsert(rows, at % steps * step + np.arange(step))))
            if (at + 1) % steps == 0 and self.device != "cpu":
                # A build first hands back what the memory pool keeps in reserve.
                Index.build(rows[:1], device=self.device)
                free.append(warpwalk.free_bytes())
        queries = self.rows(len(self.queries), seed=10, drift=0.5 * 9.5)
        fresh = Index.build(np.concatenate(window), device=self.device)
        last = fresh.search(queries, plan="exact").distances[:, -1:]
        result: Result = {"median_ms": statistics.median(times), "slowest_ms": max(times)}
        result |= {
            "gpu_growth_mb": [round((free[0] - now) / 1e6) for now in free],
            "removed": index.info().removed,
        }
        for (name, each), effort in itertools.product((("fresh", fresh), ("churned", index)), (None, 0.5, 1)):
            search = lambda: each.search(queries, effort=effort)
            recall = float((search().distances <= last).mean())
            result[f"{name}_{effort or 'default'}"] = [
                recall,
                round(1e3 * len(queries) / median_time(search, 5)),
            ]
        return result


MEASUREMENTS = [
    "upserts",
    "threads",
    "asynchronous",
    "readers",
    "first_search",
    "exclusions",
    "shared_gpu",
    "predicates",
    "durability",
    "host_memory",
    "nearly_full",
    "cpu_removals",
    "churn",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MEASUREMENTS))
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--scale", type=float, default=1.0)
    args = parser.parse_args()
    if unknown := set(args.names) - set(MEASUREMENTS):
        parser.error(f"there is no measurement {unknown.pop()}")
    bench = Bench(args.device, args.scale)
    for name in args.names or MEASUREMENTS:
        start = time.perf_counter()
        result = {
            key: round(x, 3) if isinstance(x, float) else x for key, x in getattr(bench, name)().items()
        }
        print(
            json.dumps({"name": name, **result, "took_s": round(time.perf_counter() - start, 1)}), flush=True
        )


if __name__ == "__main__":
    main()
