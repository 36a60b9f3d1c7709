"""The handle of a sharded index."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

import ray

from .._arrays import IdsLike, RowsLike, as_ids, as_rows, as_whole
from .._attributes import AttributesLike, as_attributes
from .._errors import Error, FileError, InvalidInputError
from .._filter import Filter
from .._options import Filters, Metric, PathLike, Plan, search_options
from .._results import Info, Neighbors
from . import _manifest
from ._agreement import check_agreement
from ._errors import WriteInDoubtError
from ._files import writing
from ._gather import Absent, gather, merge
from ._manifest import Manifest, new_token
from ._rollout import Rollout
from ._routing import Batch
from ._source import Source, has_ids
from ._waiting import call_all, call_once, confirm, wait_for
from ._worker import Worker
from ._writer import Writer, worker_names

_THREADS = 32
"""How many calls a worker runs at once."""

_LEAST_SHARE = 0.0001
"""Ray counts resources in such steps."""


class ShardedIndex:
    """An index whose shards are files in one directory, each served by `replicas` Ray actors.

    Make one with `build` or `open`. Every node must see the directory, and the sources, at the same path.
    Any number of threads may search and write to it, and it may be passed to Ray tasks and actors. Its workers
    last until `close`, or until the process that started them ends.

    Writes take turns. One that returns is on disk, and every later search sees it. One that raises has changed
    nothing, unless the error is `WriteInDoubtError`.

    - `device` is `cuda`, for which each worker takes a GPU, or `cpu`, for which it takes one CPU.
    - `gpu_share` is how much of a GPU a worker takes: at 0.25, Ray puts up to four on one.
    - `rows_on_host` is as for `warpwalk.Index`.
    - `timeout` is the seconds that a call waits for a worker to start, to restart or to answer a search.
    """

    def __init__(
        self,
        directory: Path,
        manifest: Manifest,
        replicas: int,
        device: str,
        gpu_share: float,
        rows_on_host: bool,
        timeout: float,
    ) -> None:
        if device not in ("cuda", "cpu"):
            raise InvalidInputError(f"unknown device {device!r}: use cuda or cpu, and Ray chooses which")
        if not _LEAST_SHARE <= gpu_share <= 1:
            raise InvalidInputError(f"gpu_share is {gpu_share}, but must be from {_LEAST_SHARE} to 1")
        self.timeout, self._directory = timeout, directory
        self._sent: WeakKeyDictionary[Filter, Any] = WeakKeyDictionary()
        self._absent = Absent()
        needs: dict[str, Any] = (
            {"num_gpus": gpu_share, "num_cpus": 0} if device == "cuda" else {"num_cpus": 1}
        )
        actor: Any = ray.remote(Worker)
        needs |= {"max_restarts": -1, "max_concurrency": _THREADS, "scheduling_strategy": "SPREAD"}
        opening, replicas = new_token(), as_whole(replicas, "replicas", 1)
        self._shards = [
            [
                actor.options(name=name, **needs).remote(directory, shard, device, rows_on_host)
                for name in names
            ]
            for shard, names in enumerate(worker_names(opening, manifest.shards, replicas))
        ]
        # Writes queue for a thread of their own, so that the actor answers pings meanwhile.
        options: Any = {
            "num_cpus": 0,
            "max_restarts": -1,
            "max_concurrency": 2,
            "concurrency_groups": {"writes": 1},
        }
        writer: Any = ray.remote(**options)(Writer)
        self._writer = writer.remote(directory, opening, manifest, replicas, timeout)

    @classmethod
    def build(
        cls,
        sources: Sequence[Source | PathLike],
        directory: PathLike,
        metric: Metric = "l2",
        device: Literal["cuda", "cpu"] = "cuda",
        *,
        replicas: int = 1,
        gpu_share: float = 1,
        seed: int = 0,
        rows_on_host: bool = False,
        timeout: float = 120,
    ) -> ShardedIndex:
        """Builds one shard from each source, on the worker that will serve it, and saves it in `directory`.

        If no source has ids, the rows are numbered from 0 through all of them. An id that repeats, within a
        shard or across them, is an error. All must have the same attributes.
        """
        if isinstance(sources, str) or not sources:
            raise InvalidInputError("the sources must be a list, with a file for each shard")
        given = [source if isinstance(source, Source) else Source(source) for source in sources]
        directory = Path(directory).absolute()
        if (directory / _manifest.NAME).exists():
            raise FileError(f"{directory} already holds an index: open it, or build in another directory")
        with writing(directory):
            directory.mkdir(parents=True, exist_ok=True)
        manifest = Manifest(len(given))
        index = cls(directory, manifest, replicas, device, gpu_share, rows_on_host, timeout)
        try:
            wait_for(index._workers(), timeout)
            index._build(given, metric, seed)
        except BaseException:
            index.close()
            raise
        return index

    @classmethod
    def open(
        cls,
        directory: PathLike,
        device: Literal["cuda", "cpu"] = "cuda",
        *,
        replicas: int = 1,
        gpu_share: float = 1,
        rows_on_host: bool = False,
        timeout: float = 120,
    ) -> ShardedIndex:
        """Serves the index in `directory`, with every write that was made to it.

        A missing or damaged shard is an error, and so is an id that is in two.
        """
        directory = Path(directory).absolute()
        index = cls(directory, Manifest.read(directory), replicas, device, gpu_share, rows_on_host, timeout)
        try:
            wait_for(index._workers(), timeout)
            index._load()
            check_agreement(index._shards, {}, timeout)
        except BaseException:
            index.close()
            raise
        return index

    def search(
        self,
        queries: RowsLike,
        k: int = 10,
        *,
        recall: float | None = None,
        effort: float | None = None,
        plan: Plan | None = None,
        filter: Filters = None,
    ) -> Neighbors:
        """As `Index.search`, over every shard. If one cannot answer, it raises `MissingShardError`."""
        search_options(k, recall, effort, plan, filter)
        rows, lone = as_rows(queries, "queries")
        # The rows enter Ray's object store once, not once a shard.
        sent = rows[0] if lone else ray.put(rows)
        filters = self._send(filter)
        parts = gather(
            self._live(),
            lambda worker: worker.search.remote(sent, k, recall, effort, plan, filters),
            self._absent,
            self.timeout,
        )
        return merge(parts, k)

    def add(self, vectors: RowsLike, ids: IdsLike, *, attributes: AttributesLike | None = None) -> None:
        """As `Index.add`. The rows go to the emptiest shards, and an id that any shard has is an error."""
        self._put(vectors, ids, attributes, replace=False)

    def upsert(self, vectors: RowsLike, ids: IdsLike, *, attributes: AttributesLike | None = None) -> None:
        """As `Index.upsert`. A row that replaces another stays in that one's shard."""
        self._put(vectors, ids, attributes, replace=True)

    def remove(self, ids: IdsLike) -> int:
        """Removes rows from whichever shards have them, and returns how many. Other ids are ignored."""
        return self._write("remove", as_ids(ids))

    def replace(self, shard: int, source: Source, *, discard_writes: bool = False) -> None:
        """Rebuilds one shard from `source`, which has ids that no other shard has, while searches and writes go on.

        Until this returns, a search sees all of the old shard or all of the new, and afterwards the new. Each
        replica needs room for both. A shard that was written since its build is a `ConflictError`, unless
        `discard_writes` gives those writes up.
        """
        shard = as_whole(shard, "shard", most=len(self._live()) - 1)
        workers, like = self._shards[shard], self._settings
        if isinstance(source, Source):
            wait_for(workers, self.timeout)
            [(source, _)] = call_all("survey", [(workers[0], source)], self.timeout)
        if not (isinstance(source, Source) and has_ids(source)):
            raise InvalidInputError("a new shard needs a Source with id_column, id_file or first_id")
        if not discard_writes:
            # The writer checks again, but only after the build.
            Manifest.read(self._directory).check_unwritten(shard)
        rollout = Rollout(self._directory, self._shards, {shard: source})
        try:
            rollout.build(like.metric, like.seed, like.dim, self.timeout)
        except BaseException:
            rollout.discard()
            raise
        try:
            self._write("replace", shard, rollout.token, discard_writes)
        except Error as error:
            # A draft that may be committed must stay.
            if not isinstance(error, WriteInDoubtError):
                rollout.discard()
            raise

    def info(self) -> list[Info]:
        """What each shard holds."""
        return gather(self._live(), lambda worker: worker.info.remote(), self._absent, self.timeout)

    def close(self) -> None:
        """Stops the workers. The files stay."""
        for actor in (self._writer, *self._workers()):
            ray.kill(actor)
        self._shards = []

    def __enter__(self) -> ShardedIndex:  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_sent", "_absent")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _sent=WeakKeyDictionary(), _absent=Absent())

    def _live(self) -> list[list[Any]]:
        if not self._shards:
            raise InvalidInputError("the index is closed")
        return self._shards

    def _send(self, filters: Filters) -> Any:
        """Puts a lone filter in the object store, once. In a tuple, the worker gets the reference itself."""
        if not isinstance(filters, Filter):
            return None if filters is None else list(filters)
        if filters not in self._sent:
            self._sent[filters] = ray.put(filters)
        return (self._sent[filters],)

    def _put(self, vectors: RowsLike, ids: IdsLike, attributes: AttributesLike | None, replace: bool) -> None:
        own_ids = as_ids(ids)
        columns = as_attributes(attributes, len(own_ids))
        self._write("put", Batch(own_ids, as_rows(vectors, "vectors")[0], columns, replace))

    def _write(self, method: str, *arguments: Any) -> Any:
        self._live()
        write = getattr(self._writer, method).options(concurrency_group="writes")
        return call_once(self._writer, lambda: write.remote(*arguments, self.timeout), self.timeout)

    def _workers(self) -> list[Any]:
        return list(itertools.chain(*self._shards))

    def _numbered(self, given: list[Source]) -> Sequence[Source]:
        calls = [(workers[0], source) for workers, source in zip(self._shards, given)]
        sources, counts = zip(*call_all("survey", calls, self.timeout))
        lacking = [source for source in sources if not has_ids(source)]
        if not lacking:
            return sources
        if len(lacking) < len(sources):
            raise InvalidInputError(f"every source must have ids, or none, but {lacking[0].path} has none")
        firsts = itertools.accumulate(counts, initial=0)
        return [dataclasses.replace(source, first_id=first) for source, first in zip(sources, firsts)]

    def _build(self, given: list[Source], metric: Metric, seed: int) -> None:
        shards = range(len(given))
        rollout = Rollout(self._directory, self._shards, dict(enumerate(self._numbered(given))))
        try:
            rollout.build(metric, seed, None, self.timeout)
            check_agreement(self._shards, dict.fromkeys(shards, rollout.token), self.timeout)
            rollout.rename()
        except BaseException:
            rollout.discard()
            raise
        # Last, so that a build that was cut short cannot be opened.
        manifest = Manifest(len(given), last=rollout.token, changed=tuple(shards), is_rollout=True)
        manifest.commit(self._directory)
        confirm(self._workers(), manifest, self.timeout)
        self._load()

    def _load(self) -> None:
        self._settings: Info = call_all("info", [(worker,) for worker in self._workers()], self.timeout)[0]
