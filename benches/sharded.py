"""Searches and writes to a sharded index on one card, kills its processes meanwhile, and checks what is left.

    python benches/sharded.py                              4 shards of 2 replicas, on the first GPU
    python benches/sharded.py --device cpu --rows 20000 --shards 2 --threads 1

It starts a Ray cluster of its own, on this host alone. Each result is one JSON line. It fails if a call does,
if a replica lacks a write that was acknowledged, or if the recall falls short.
"""

import argparse
import itertools
import json
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

# Read when Ray is imported: stay on loopback, and send no usage statistics.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import ray
from numpy.typing import NDArray
from ray.cluster_utils import Cluster
from warpwalk import Filter, col
from warpwalk.ray import ShardedIndex, Source, WriteInDoubtError

DIM = 128
RANK = 16
CLUSTERS = 1000
TENANTS = 4
K = 10
RECALL = 0.95
WRITERS = 2
ROWS_A_WRITE = 100

Rows = NDArray[np.float32]


def report(name: str, **figures: Any) -> None:
    rounded = {key: round(x, 3) if isinstance(x, float) else x for key, x in figures.items()}
    print(json.dumps({"name": name, **rounded}), flush=True)


def require(is_so: Any, fault: str) -> None:
    if not is_so:
        raise RuntimeError(fault)


def made_rows(count: int, random: np.random.Generator) -> Rows:
    """Clusters in a space of few dimensions, with noise."""
    points = CENTRES[random.integers(CLUSTERS, size=count)] + random.standard_normal(
        (count, RANK), np.float32
    )
    return points @ AXES + 0.5 * random.standard_normal((count, DIM), np.float32)


AXES = np.random.default_rng(0).standard_normal((RANK, DIM), np.float32)
CENTRES = 2 * np.random.default_rng(1).standard_normal((CLUSTERS, RANK), np.float32)


@contextmanager
def local_cluster(cpus: int, gpus: int) -> Iterator[None]:
    cluster, address = Cluster(), "127.0.0.1"
    node: dict[str, Any] = {
        "num_cpus": cpus,
        "num_gpus": gpus,
        "object_store_memory": 2**29,
        "node_ip_address": address,
    }
    try:
        # Even with the dashboard and usage statistics off, its process would probe cloud metadata addresses.
        with mock.patch("ray._private.node.Node.start_api_server"):
            cluster.add_node(include_dashboard=False, no_monitor=True, **node)
        ray.init(cluster.address, _node_ip_address=address, log_to_driver=False)
        yield
    finally:
        ray.shutdown()
        cluster.shutdown()


@contextmanager
def meanwhile(works: Sequence[Callable[[], float]]) -> Iterator[list[float]]:
    """Repeats each on a thread, until a call that began after the block has ended. The list gets their times."""
    times: list[float] = []
    stop = threading.Event()

    def repeat(work: Callable[[], float]) -> None:
        while not stop.is_set():
            times.append(work())
        times.append(work())

    with ThreadPoolExecutor(max(len(works), 1)) as pool:
        running = [pool.submit(repeat, work) for work in works]
        try:
            yield times
        finally:
            stop.set()
    for thread in running:
        thread.result()


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def inside(actor: Any, call: Callable[[Any], Any]) -> Any:
    """Runs `call` on the actor's own object, once it is there."""
    return ray.get(actor.__ray_call__.options(max_task_retries=-1).remote(call), timeout=120)


def pid(actor: Any) -> int:
    return inside(actor, lambda _: os.getpid())


class Client:
    """Adds, replaces and removes rows that no other client does, and notes each write that is acknowledged."""

    def __init__(self, index: ShardedIndex, number: int, rows: int) -> None:
        self.index, self.random = index, np.random.default_rng([2, number])
        self.old_ids = np.arange(number, rows, WRITERS)
        self.new_ids = itertools.count(rows + number, WRITERS)
        self.kinds = itertools.cycle(["add", "upsert", "add", "remove"])
        self.written: dict[int, Rows | None] = {}
        self.in_doubt = 0

    def write(self) -> float:
        kind, rows = next(self.kinds), made_rows(ROWS_A_WRITE, self.random)
        ids = self.random.choice(self.old_ids, ROWS_A_WRITE, replace=False)
        if kind == "add":
            ids = np.fromiter(self.new_ids, np.int64, ROWS_A_WRITE)
        seconds = timed(lambda: self.send(kind, ids, rows))
        self.written.update(zip(ids.tolist(), itertools.repeat(None) if kind == "remove" else rows))
        found = self.index.search(rows[0], 1, filter=Filter.allow(ids))
        is_seen = not found.counts if kind == "remove" else found.ids[0] == ids[0] and found.distances[0] == 0
        require(is_seen, f"a search missed the {kind} before it")
        return seconds

    def send(self, kind: str, ids: NDArray[np.int64], rows: Rows) -> None:
        try:
            if kind == "remove":
                self.index.remove(ids)
            else:
                getattr(self.index, kind)(rows, ids, attributes={"tenant": ids % TENANTS})
        except WriteInDoubtError:
            self.in_doubt += 1
            self.send("upsert" if kind == "add" else kind, ids, rows)


class Bench:
    def __init__(self, index: ShardedIndex, rows: Rows, threads: int, seconds: float) -> None:
        self.index, self.rows, self.threads, self.seconds = index, rows, threads, seconds
        self.queries = made_rows(1000, np.random.default_rng(3))
        self.next_query = itertools.cycle(self.queries).__next__
        self.clients = [Client(index, number, len(rows)) for number in range(WRITERS)]

    def search(self) -> float:
        return timed(lambda: self.index.search(self.next_query(), K))

    def search_batch(self) -> float:
        return timed(lambda: self.index.search(self.queries, K))

    def load(self, name: str, search: Callable[[], float] | None, writes: bool, victim: Any = None) -> None:
        """It lasts for `seconds`, or until the `victim`, which is killed, is back."""
        figures: dict[str, Any] = {}
        doomed, start = None if victim is None else pid(victim), time.perf_counter()
        with (
            meanwhile([search] * self.threads if search else []) as searches,
            meanwhile([client.write for client in self.clients if writes]) as written,
        ):
            time.sleep(self.seconds if doomed is None else self.seconds / 4)
            if doomed is not None:
                os.kill(doomed, signal.SIGKILL)
                figures["back_after_s"] = timed(lambda: require(pid(victim) != doomed, "it was not killed"))
        seconds = time.perf_counter() - start
        for noun, times in (("search", searches), ("write", written)):
            if times:
                figures[f"{noun}_calls_a_second"] = len(times) / seconds
                figures[f"{noun}_median_ms"] = 1e3 * float(np.median(times))
                figures[f"{noun}_slowest_ms"] = 1e3 * max(times)
        report(name, **figures)

    def written(self) -> dict[int, Rows | None]:
        return {id: row for client in self.clients for id, row in client.written.items()}

    def expected(self) -> tuple[NDArray[np.int64], Rows]:
        """The ids and rows that the acknowledged writes leave."""
        written = self.written()
        kept = np.setdiff1d(np.arange(len(self.rows)), list(written), assume_unique=True)
        new = {id: row for id, row in written.items() if row is not None}
        return np.append(kept, list(new)), np.concatenate([self.rows[kept], list(new.values())])

    def check_replicas(self, name: str, index: ShardedIndex) -> None:
        wanted = np.sort(self.expected()[0])
        new = {id: row for id, row in self.written().items() if row is not None}
        ids, rows = np.array(list(new)), np.array(list(new.values()))

        def contents(worker: Any) -> tuple[NDArray[np.uint64], list[int]]:
            own = worker._replica.index()
            found = zip(ids, rows, own.get(ids, attributes=True))
            is_right = lambda id, row, held: (
                (row == held.vector).all() and held.attributes["tenant"] == id % TENANTS
            )
            return own.ids(), [id for id, row, held in found if held and not is_right(id, row, held)]

        for replica, workers in enumerate(zip(*index._shards)):
            held, wrong = zip(*(inside(worker, contents) for worker in workers))
            require(np.array_equal(np.sort(np.concatenate(held)), wanted), f"replica {replica} has other ids")
            require(not any(wrong), f"replica {replica} has old rows")
        in_doubt = sum(client.in_doubt for client in self.clients)
        report(
            name, rows=len(wanted), ids_written=len(self.written()), writes_in_doubt=in_doubt, is_whole=True
        )

    def check_recall(self) -> None:
        (ids, rows), queries = self.expected(), self.queries[:200]
        # The query's own length changes no order.
        distances = queries @ rows.T
        distances *= -2
        distances += np.einsum("ij,ij->i", rows, rows)
        figures = {}
        for name, filter, allowed in (
            ("all", None, slice(None)),
            ("one_tenant", col("tenant") == 0, ids % TENANTS == 0),
        ):
            truth = ids[allowed][[np.argpartition(each, K)[:K].copy() for each in distances[:, allowed]]]
            found = self.index.search(queries, K, recall=RECALL, filter=filter)
            figures[name] = float(np.mean([np.isin(true, hits) for true, hits in zip(truth, found.ids)]))
            report(
                f"recall_{name}", asked=RECALL, recall=figures[name], plan=found.plan, backend=found.backend
            )
        require(min(figures.values()) >= RECALL, "the recall falls short")


def sources(folder: Path, rows: Rows, shards: int) -> Iterator[Source]:
    for shard, ids in enumerate(np.array_split(np.arange(len(rows)), shards)):
        vectors, table = folder / f"{shard}.npy", folder / f"{shard}.parquet"
        np.save(vectors, rows[ids])
        pq.write_table(pa.table({"tenant": ids % TENANTS}), table)
        yield Source(vectors, first_id=ids[0], attributes=["tenant"], attribute_file=table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--rows", type=int, default=500_000, help="in all shards together")
    parser.add_argument("--shards", type=int, default=4)
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--threads", type=int, default=8, help="that search")
    parser.add_argument("--seconds", type=float, default=1.5, help="of each kind of load")
    args = parser.parse_args()
    workers, start = args.shards * args.replicas, time.perf_counter()
    rows = made_rows(args.rows, np.random.default_rng(4))
    place: dict[str, Any] = {"device": args.device, "replicas": args.replicas, "gpu_share": 1 / workers}
    with tempfile.TemporaryDirectory() as name, local_cluster(workers, int(args.device == "cuda")):
        folder = Path(name)
        given, ready = list(sources(folder, rows, args.shards)), time.perf_counter()
        with ShardedIndex.build(given, folder / "index", **place) as index:
            report("build", setup_s=ready - start, seconds=time.perf_counter() - ready)
            bench = Bench(index, rows, args.threads, args.seconds)
            bench.load("searches", bench.search, writes=False)
            bench.load("batches_of_1000", bench.search_batch, writes=False)
            bench.load("writes", None, writes=True)
            bench.load("both", bench.search, writes=True)
            # The first replica of a shard is the one that saves it.
            bench.load("kill_a_first_replica", bench.search, writes=True, victim=index._shards[0][0])
            bench.load("kill_a_last_replica", bench.search, writes=True, victim=index._shards[-1][-1])
            bench.load("kill_the_writer", bench.search, writes=True, victim=index._writer)
            bench.check_replicas("replicas", index)
            bench.check_recall()
        with ShardedIndex.open(folder / "index", args.device, gpu_share=1 / workers) as index:
            bench.check_replicas("opened_again", index)
    report("whole_run", seconds=time.perf_counter() - start)


if __name__ == "__main__":
    main()
