"""The Ray actor that holds one replica of one shard."""

import functools
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from .._errors import Advice, Error, InvalidInputError
from .._index import Index
from .._options import Metric, Plan
from .._results import Info, Neighbors
from ._agreement import first_repeat, sample_of
from ._manifest import Manifest, draft_file
from ._replica import Replica
from ._source import Source, naming, read, read_attributes, survey
from ._waiting import result

_log = logging.getLogger("warpwalk.ray")


@functools.lru_cache(maxsize=16)
def _fetch(reference: Any) -> Any:
    """A filter that is reused is unpickled once."""
    return ray.get(reference)


@contextmanager
def _retiring() -> Iterator[None]:
    """Ends the process when its device must be retired. Ray then starts another in its place."""
    try:
        yield
    except Error as error:
        if error.advice is Advice.RETIRE_DEVICE:
            _log.critical("this worker must retire its device, and exits: %s", error)
            # Ray does not restart an actor that leaves in good order.
            os._exit(1)
        raise


class Worker:
    """Serves one shard of the index in `directory`. After a restart it loads whatever that then holds."""

    def __init__(self, directory: Path, shard: int, device: str, rows_on_host: bool) -> None:
        self._directory, self._shard, self._device, self._rows_on_host = (
            directory,
            shard,
            device,
            rows_on_host,
        )
        self._replica = Replica(directory, shard, self._load)
        self._drafting = threading.Lock()
        # At the first start the index may not be built yet, and NFS would remember that it was missing.
        if ray.get_runtime_context().was_current_actor_reconstructed:
            # Ray gives up for good on an actor whose constructor raises. The next call tries again, and reports.
            with suppress(Error):
                self._replica.index()

    def _load(self, path: Path) -> Index:
        return Index.load(path, self._device, rows_on_host=self._rows_on_host)

    def survey(self, source: Source) -> tuple[Source, int]:
        with naming(source):
            return survey(source)

    def build_draft(self, token: str, source: Source, metric: Metric, seed: int, dim: int | None) -> None:
        """Builds beside the index in service, and saves that as the draft `token`."""
        with self._drafting:
            with naming(source):
                rows, ids = read(source)
                if dim is not None and rows.shape[1:] != (dim,):
                    raise InvalidInputError(
                        f"the vectors have shape {rows.shape}, but the index has dimension {dim}"
                    )
                index = Index.build(
                    rows,
                    ids,
                    metric,
                    self._device,
                    attributes=read_attributes(source),
                    seed=seed,
                    rows_on_host=self._rows_on_host,
                )
            index.save(draft_file(self._directory, self._shard, token))
            self._replica.draft = token, index

    def load_draft(self, token: str) -> None:
        self._chosen(token)

    def discard(self, token: str) -> None:
        """Drops that draft, once a build or a load of it has ended."""
        with self._drafting:
            if self._replica.drafted(token) is not None:
                self._replica.draft = None
            draft_file(self._directory, self._shard, token).unlink(missing_ok=True)

    def _chosen(self, token: str | None) -> Index:
        """That draft, which is loaded unless this worker has it, or else the index in service."""
        if token is None:
            return self._replica.index()
        if (index := self._replica.drafted(token)) is None:
            with self._drafting:
                index = self._load(draft_file(self._directory, self._shard, token))
                self._replica.draft = token, index
        return index

    def describe(self, token: str | None) -> tuple[Info, NDArray[np.uint64]]:
        index = self._chosen(token)
        return index.info(), sample_of(index.ids())

    def cut_ids(self, token: str | None, cuts: NDArray[np.uint64]) -> list[Any]:
        """A reference to the ids in each range."""
        ids = self._chosen(token).ids()
        return [ray.put(part) for part in np.split(ids, np.searchsorted(ids, cuts))]

    def find_repeat(self, references: list[Any]) -> tuple[int, int, int] | None:
        return first_repeat([result(reference) for reference in references])

    @_retiring()
    def locate(self, manifest: Manifest, ids: NDArray[np.uint64]) -> tuple[Info, NDArray[np.int64]]:
        """What the shard holds under `manifest`, and the positions of the `ids` that it has."""
        held = self._replica.holds(manifest, ids)
        return self.info(), np.flatnonzero(held)

    @_retiring()
    def stage(self, manifest: Manifest, token: str) -> None:
        self._replica.stage(manifest, token)

    @_retiring()
    def follow(self, manifest: Manifest) -> None:
        self._replica.follow(manifest)

    @_retiring()
    def save(self, manifest: Manifest) -> None:
        self._replica.save(manifest)

    def info(self) -> Info:
        return self._replica.index().info()

    def search(
        self,
        rows: NDArray[Any],
        k: int,
        recall: float | None,
        effort: float | None,
        plan: Plan | None,
        filters: Any,
    ) -> Neighbors:
        """`filters` is as for `Index.search`, or a tuple of one reference to a filter."""
        filters = _fetch(filters[0]) if isinstance(filters, tuple) else filters
        with _retiring():
            return self._replica.index().search(
                rows, k, recall=recall, effort=effort, plan=plan, filter=filters
            )
