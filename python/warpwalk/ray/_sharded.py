"""The handle of a sharded index."""

from __future__ import annotations

import dataclasses
import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

import ray

from .._arrays import RowsLike, as_rows, as_whole
from .._errors import CorruptError, FileError, InvalidInputError
from .._filter import Filter
from .._options import Filters, Metric, PathLike, Plan, search_options
from .._results import Info, Neighbors
from ._gather import MissingShardError, gather, merge, result
from ._source import Source, has_ids
from ._worker import Worker

_MANIFEST = "shards.json"
_THREADS = 32
"""How many calls a worker runs at once."""


def _patient(method: Any) -> Any:
    """Ray holds such a call while its worker restarts, and makes it again if the worker dies."""
    return method.options(max_task_retries=2)


class ShardedIndex:
    """An index whose shards are files in one directory, each served by `replicas` Ray actors.

    Make one with `build` or `open`. Every node must see the directory, and the sources, at the same path.
    Any number of threads may search it, and it may be passed to Ray tasks and actors. Its workers last
    until `close`, or until the process that started them ends.

    - `device` is `cuda`, for which each worker takes one GPU, or `cpu`, for which it takes one CPU.
    - `rows_on_host` is as for `warpwalk.Index`.
    - `timeout` is the seconds that a call waits for a worker to start, to restart or to answer a search.
    """

    def __init__(
        self, directory: Path, shards: int, replicas: int, device: str, rows_on_host: bool, timeout: float
    ) -> None:
        if device not in ("cuda", "cpu"):
            raise InvalidInputError(f"unknown device {device!r}: use cuda or cpu, and Ray chooses which")
        self.timeout = timeout
        self._sent: WeakKeyDictionary[Filter, Any] = WeakKeyDictionary()
        needs = {"num_gpus": 1, "num_cpus": 0} if device == "cuda" else {"num_cpus": 1}
        actor: Any = ray.remote(Worker)
        actor = actor.options(
            max_restarts=-1, max_concurrency=_THREADS, scheduling_strategy="SPREAD", **needs
        )
        paths = [directory / f"shard-{shard:05}.warpwalk" for shard in range(shards)]
        copies = range(as_whole(replicas, "replicas", 1))
        self._shards = [[actor.remote(path, device, rows_on_host) for _ in copies] for path in paths]

    @classmethod
    def build(
        cls,
        sources: Sequence[Source | PathLike],
        directory: PathLike,
        metric: Metric = "l2",
        device: Literal["cuda", "cpu"] = "cuda",
        *,
        replicas: int = 1,
        seed: int = 0,
        rows_on_host: bool = False,
        timeout: float = 120,
    ) -> ShardedIndex:
        """Builds one shard from each source, on the worker that will serve it, and saves it in `directory`.

        If no source names its ids, the rows are numbered from 0 through all of them. Ids that you give
        must differ across shards: only repeats within a shard are caught.
        """
        if isinstance(sources, str) or not sources:
            raise InvalidInputError("the sources must be a list, with a file for each shard")
        given = [source if isinstance(source, Source) else Source(source) for source in sources]
        if len({has_ids(source) for source in given}) > 1:
            raise InvalidInputError("either every source names its ids, or none does")
        directory = Path(directory).absolute()
        if (directory / _MANIFEST).exists():
            raise FileError(f"{directory} already holds an index: open it, or build in another directory")
        directory.mkdir(parents=True, exist_ok=True)
        index = cls(directory, len(given), replicas, device, rows_on_host, timeout)
        try:
            index._wait_for(index._shards)
            index._rebuild(dict(enumerate(index._numbered(given))), metric, seed, None)
            index._check_shards()
            # Last, so that a build that was cut short cannot be opened.
            (directory / _MANIFEST).write_text(json.dumps({"shards": len(given)}))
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
        rows_on_host: bool = False,
        timeout: float = 120,
    ) -> ShardedIndex:
        """Serves the shards that `build` saved in `directory`. A missing or damaged one is an error."""
        manifest = Path(directory).absolute() / _MANIFEST
        try:
            shards = as_whole(json.loads(manifest.read_bytes())["shards"], "shards", 1)
        except OSError as error:
            raise FileError(f"cannot read {manifest}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError) as error:
            raise CorruptError(f"{manifest} does not give the number of shards: {error}") from None
        index = cls(manifest.parent, shards, replicas, device, rows_on_host, timeout)
        try:
            index._wait_for(index._shards)
            index._check_shards()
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
            self.timeout,
        )
        return merge(parts, k)

    def replace(self, shard: int, source: Source) -> None:
        """Rebuilds one shard from `source`, which names its ids, while searches go on.

        Until this returns, a search sees all of the old shard or all of the new, and afterwards the new. The
        worker needs room for both. If the build fails, or a replica stays down, nothing changes.
        """
        shard = as_whole(shard, "shard", most=len(self._live()) - 1)
        if not (isinstance(source, Source) and has_ids(source)):
            raise InvalidInputError("a new shard needs a Source with id_column, id_file or first_id")
        self._wait_for([self._shards[shard]])
        like = self._settings
        self._rebuild({shard: source}, like.metric, like.seed, like.dim)

    def info(self) -> list[Info]:
        """What each shard holds."""
        return gather(self._live(), lambda worker: worker.info.remote(), self.timeout)

    def close(self) -> None:
        """Stops the workers. The files stay."""
        for worker in itertools.chain(*self._shards):
            ray.kill(worker)
        self._shards = []

    def __enter__(self) -> ShardedIndex:  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sent"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _sent=WeakKeyDictionary())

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

    def _wait_for(self, shards: list[list[Any]]) -> None:
        started = [_patient(worker.__ray_ready__).remote() for worker in itertools.chain(*shards)]
        if late := ray.wait(started, num_returns=len(started), timeout=self.timeout)[1]:
            raise MissingShardError(
                f"{len(late)} of {len(started)} workers did not start in {self.timeout:g} s: "
                f"each takes a whole GPU or CPU, and the cluster has {ray.cluster_resources()}"
            )

    def _numbered(self, sources: list[Source]) -> list[Source]:
        if has_ids(sources[0]):
            return sources
        counts = [workers[0].count_rows.remote(source) for workers, source in zip(self._shards, sources)]
        firsts = itertools.accumulate(map(result, counts), initial=0)
        return [dataclasses.replace(source, first_id=first) for source, first in zip(sources, firsts)]

    def _rebuild(self, sources: dict[int, Source], metric: Metric, seed: int, dim: int | None) -> None:
        builds = [
            _patient(self._shards[at][0].rebuild).remote(source, metric, seed, dim)
            for at, source in sources.items()
        ]
        for build in builds:
            result(build)
        for load in [_patient(worker.reload).remote() for at in sources for worker in self._shards[at][1:]]:
            result(load)

    def _check_shards(self) -> None:
        infos = [[worker.info.remote() for worker in workers] for workers in self._shards]
        self._settings: Info = result(infos[0][0])
        wanted = (self._settings.dim, self._settings.metric)
        for shard, replicas in enumerate(infos):
            for info in map(result, replicas):
                if (found := (info.dim, info.metric)) != wanted:
                    raise InvalidInputError(
                        f"shard {shard} has dimension and metric {found}, but shard 0 has {wanted}"
                    )
