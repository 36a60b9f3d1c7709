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
from ._gather import gather, merge
from ._rollout import Shard, roll_out, writing
from ._source import Source, has_ids
from ._waiting import call_all, wait_for
from ._worker import Worker

_MANIFEST = "shards.json"
_THREADS = 32
"""How many calls a worker runs at once."""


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
        self._paths = [directory / f"shard-{shard:05}.warpwalk" for shard in range(shards)]
        copies = range(as_whole(replicas, "replicas", 1))
        self._shards = [[actor.remote(path, device, rows_on_host) for _ in copies] for path in self._paths]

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

        If no source has ids, the rows are numbered from 0 through all of them. Ids that you give
        must differ across shards: only repeats within a shard are caught.
        """
        if isinstance(sources, str) or not sources:
            raise InvalidInputError("the sources must be a list, with a file for each shard")
        given = [source if isinstance(source, Source) else Source(source) for source in sources]
        directory = Path(directory).absolute()
        if (directory / _MANIFEST).exists():
            raise FileError(f"{directory} already holds an index: open it, or build in another directory")
        with writing(directory):
            directory.mkdir(parents=True, exist_ok=True)
        index = cls(directory, len(given), replicas, device, rows_on_host, timeout)
        try:
            wait_for(index._workers(), timeout)
            shards = map(Shard, index._paths, index._shards, index._numbered(given))
            roll_out(list(shards), metric, seed, None, timeout)
            index._check_shards()
            # Last, so that a build that was cut short cannot be opened.
            with writing(directory):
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
            wait_for(index._workers(), timeout)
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
        """Rebuilds one shard from `source`, which has ids, while searches go on.

        Until this returns, a search sees all of the old shard or all of the new, and afterwards the new. Each
        replica needs room for both. If it raises, as when the build fails or a replica is lost, nothing changes.
        """
        shard = as_whole(shard, "shard", most=len(self._live()) - 1)
        workers, like = self._shards[shard], self._settings
        if isinstance(source, Source):
            wait_for(workers, self.timeout)
            [(source, _)] = call_all("survey", [(workers[0], source)], self.timeout)
        if not (isinstance(source, Source) and has_ids(source)):
            raise InvalidInputError("a new shard needs a Source with id_column, id_file or first_id")
        roll_out([Shard(self._paths[shard], workers, source)], like.metric, like.seed, like.dim, self.timeout)

    def info(self) -> list[Info]:
        """What each shard holds."""
        return gather(self._live(), lambda worker: worker.info.remote(), self.timeout)

    def close(self) -> None:
        """Stops the workers. The files stay."""
        for worker in self._workers():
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

    def _check_shards(self) -> None:
        infos = call_all("info", [(worker,) for worker in self._workers()], self.timeout)
        self._settings: Info = infos[0]
        wanted = (self._settings.dim, self._settings.metric)
        for at, info in enumerate(infos):
            if (found := (info.dim, info.metric)) != wanted:
                shard = at // len(self._shards[0])
                raise InvalidInputError(
                    f"shard {shard} has dimension and metric {found}, but shard 0 has {wanted}"
                )
