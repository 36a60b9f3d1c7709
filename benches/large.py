#!/usr/bin/env python3
"""Measures indexes of 10 to 100 million real rows. It needs a GPU, and the kit that `compare.py fetch` packs.

large.py stream KIT ROWS[:BUDGET]...   768 x i8, streamed from the GPU into rows on the host
large.py files KIT ROWS FOLDER         384 x f32, from the command line, and with rows on disk
"""

import argparse
import os
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from warpwalk import Index

from comparison import sources
from comparison.embed import write
from comparison.tokens import K, Tokens

EFFORTS = (0.5, 0.7, 1, 1.4, 2, 2.8, 4, 5.6, 8, 16)


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    outcome = work()
    return time.perf_counter() - started, outcome


class PeakMemory(threading.Thread):
    """The most GPU memory that is taken beside PyTorch's, from its start until `stop`."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.before, self.peak, self.stopped = self.taken(), 0, threading.Event()
        self.start()

    def taken(self) -> int:
        free, total = torch.cuda.mem_get_info()
        return total - free - torch.cuda.memory_reserved()

    def run(self) -> None:
        while not self.stopped.wait(0.02):
            self.peak = max(self.peak, self.taken() - self.before)

    def stop(self) -> tuple[int, int]:
        """The peak, and what is taken now."""
        self.stopped.set()
        self.join()
        return self.peak, self.taken() - self.before


def report_batches(index: Index, queries: np.ndarray, kth: np.ndarray) -> None:
    """Host to host, by default and at rising efforts. A tie is a hit."""
    for effort in (None, *EFFORTS):
        runs = [timed(partial(index.search, queries, K, effort=effort)) for _ in range(2)]
        seconds, found = min(seconds for seconds, _ in runs), runs[0][1]
        recall = (found.distances <= kth * (1 + 1e-5)).mean()
        print(f"  effort {effort}: recall {recall:.4f}, {len(queries) / seconds:,.0f} queries/s, {found.scanned} scanned")
        if effort and recall >= 0.96:
            return


def report_calls(index: Index, queries: np.ndarray, name: str) -> None:
    times = [timed(partial(index.search, query, K))[0] for query in queries]
    p50, p99 = np.percentile(times, [50, 99]) * 1e6
    print(f"  one query, {name}: p50 {p50:,.0f} µs, p99 {p99:,.0f} µs")


def stream(tokens: Tokens, rows: int, budget: int | None) -> None:
    making = 0.0

    def chunks() -> Iterator[torch.Tensor]:
        nonlocal making
        source = tokens.chunks(rows)
        while True:
            seconds, (chunk, _) = timed(lambda: (next(source, None), torch.cuda.synchronize()))
            making += seconds
            if chunk is None:
                return
            yield chunk

    memory = PeakMemory()
    seconds, index = timed(lambda: Index.build(chunks(), device="cuda", rows_on_host=True, memory_budget=budget))
    peak, held = memory.stop()
    print(f"{rows:,} rows, budget {budget}: made in {making:.1f} s, built in {seconds - making:.1f} s")
    print(f"  GPU memory: {peak / 1e9:.1f} GB at the peak, {held / 1e9:.1f} GB after")
    queries = tokens.queries.cpu().numpy()
    report_batches(index, queries, tokens.distances[:, -1:].cpu().numpy())
    report_calls(index, queries[:500], "by default")


def command(*words: str | Path) -> None:
    started = time.perf_counter()
    with subprocess.Popen(words) as child:
        # The peak in `getrusage` would count this process's memory, from before the child's exec.
        peak = 0
        while child.poll() is None:
            lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmRSS"))])
            time.sleep(0.01)
    if child.returncode:
        raise SystemExit(f"{words[1]} failed")
    print(f"{words[1]}: {time.perf_counter() - started:.1f} s, {peak * 1024 / 1e9:.2f} GB of host memory")


def files(tokens: Tokens, rows: int, folder: Path, warpwalk: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    base, queries, path = folder / "base.fbin", folder / "query.fbin", folder / "index.warpwalk"
    with base.open("wb") as file:
        file.write(np.array([rows, tokens.queries.shape[1]], "<u4").tobytes())
        for chunk in tokens.chunks(rows):
            file.write(chunk.cpu().numpy().data)
        os.fsync(file)
    write(queries, tokens.queries)
    write(folder / "truth.ibin", tokens.ids.int())
    command(warpwalk, "build", base, path, "--device", "cuda")
    command(warpwalk, "search", path, queries, "--out", folder / "found.npz", "--device", "cuda")

    seconds, index = timed(lambda: Index.load(path, "cuda", rows_on_disk=True))
    print(f"rows on disk: loaded in {seconds:.1f} s")
    asking = tokens.queries.cpu().numpy()
    report_batches(index, asking, tokens.distances[:, -1:].cpu().numpy())
    report_calls(index, asking[:500], "warm")
    with path.open("rb") as cached:
        os.posix_fadvise(cached.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    report_calls(index, asking[:500], "cold")
    print(f"  one batch, cold: {2000 / timed(lambda: index.search(asking[-2000:], K))[0]:,.0f} queries/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["stream", "files"])
    parser.add_argument("kit", type=Path)
    parser.add_argument("words", nargs="+", metavar="...")
    parser.add_argument("--warpwalk", type=Path, default=Path(__file__).parents[1] / "target/release/warpwalk")
    args = parser.parse_args()
    if args.job == "files":
        rows = int(float(args.words[0]))
        # Finding the passages forks, so it comes before CUDA starts.
        tokens = Tokens(args.kit, *sources.many_tokens(args.kit, rows), 384)
        return files(tokens, rows, Path(args.words[1]), args.warpwalk)
    sizes = [[int(float(number)) for number in word.split(":")] for word in args.words]
    tokens = Tokens(args.kit, *sources.many_tokens(args.kit, max(sizes)[0]), 768)
    for rows, *budget in sizes:
        stream(tokens, rows, budget[0] if budget else None)


if __name__ == "__main__":
    main()
