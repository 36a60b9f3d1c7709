"""The Ray actor that holds one replica of one shard."""

import functools
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import ray
from numpy.typing import NDArray

from .._errors import Advice, Error, InvalidInputError
from .._index import Index
from .._options import Metric, Plan
from .._results import Info, Neighbors
from ._source import Source, naming, read, survey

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
    """Serves the index file at `path`. After a restart it loads whatever that file then holds."""

    def __init__(self, path: Path, device: str, rows_on_host: bool) -> None:
        self._path, self._device, self._rows_on_host = path, device, rows_on_host
        self._index: Index | None = None
        self._loading = threading.Lock()
        self._draft: tuple[Path, Index] | None = None
        self._drafting = threading.Lock()
        # At the first start the file may not be built yet, and NFS would remember that it was missing.
        if ray.get_runtime_context().was_current_actor_reconstructed:
            # Ray gives up for good on an actor whose constructor raises. The next call tries again, and reports.
            with suppress(Error):
                self._loaded()

    def _loaded(self) -> Index:
        if (index := self._index) is not None:
            return index
        with self._loading:
            if self._index is None:
                self._index = self._load(self._path)
            return self._index

    def _load(self, path: Path) -> Index:
        return Index.load(path, self._device, rows_on_host=self._rows_on_host)

    def _drafted(self, draft: Path) -> Index | None:
        held = self._draft
        return held[1] if held and held[0] == draft else None

    def survey(self, source: Source) -> tuple[Source, int]:
        with naming(source):
            return survey(source)

    def build_draft(self, draft: Path, source: Source, metric: Metric, seed: int, dim: int | None) -> None:
        """Builds beside the index in service, and saves to `draft`."""
        with self._drafting:
            with naming(source):
                rows, ids = read(source)
                if dim is not None and rows.shape[1:] != (dim,):
                    raise InvalidInputError(
                        f"the vectors have shape {rows.shape}, but the index has dimension {dim}"
                    )
                index = Index.build(
                    rows, ids, metric, self._device, seed=seed, rows_on_host=self._rows_on_host
                )
            index.save(draft)
            self._draft = draft, index

    def load_draft(self, draft: Path) -> None:
        """Loads `draft` beside the index in service, unless this worker built it."""
        with self._drafting:
            if self._drafted(draft) is None:
                self._draft = draft, self._load(draft)

    def serve_draft(self, draft: Path) -> None:
        """Changes over to `draft`, which is now the shard's file. A worker that has lost it loads that file."""
        with self._loading:
            self._index, self._draft = self._drafted(draft), None
        with suppress(Error):  # The next call tries again, and reports.
            self._loaded()

    def discard(self, draft: Path) -> None:
        """Drops `draft`, once a build or a load of it has ended."""
        with self._drafting:
            if self._drafted(draft) is not None:
                self._draft = None
            draft.unlink(missing_ok=True)

    def info(self) -> Info:
        return self._loaded().info()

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
            return self._loaded().search(rows, k, recall=recall, effort=effort, plan=plan, filter=filters)
