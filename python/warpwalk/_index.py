"""The index."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _inbox, _native
from ._arrays import IdsLike, RowsLike, as_element, as_ids, as_rows, as_whole
from ._attributes import AttributesLike, as_attributes
from ._build import Batches, build
from ._errors import InvalidInputError
from ._filter import Filter
from ._gpu_rows import gpu_rows
from ._gpu_search import GpuNeighbors, PreparedSearch
from ._libraries import GpuArray, gpu_library
from ._options import MAX_K, Filters, Metric, PathLike, Placement, Plan, Recipe, search_options
from ._results import Info, Neighbors, RadiusNeighbors, Row, Tuning, padded, ragged, stored_rows

_T = TypeVar("_T")


class Index:
    """A nearest-neighbour index. Make one with `build` or `load`.

    Any number of threads may search it at once, also while one writes to it: the GIL is released. A
    pickle holds the whole index, and unpickles on the `device` that was asked for here.

    Wherever an index is made, these choose its place:

    - `device`: `cpu`, `cuda`, `cuda:N`, or `auto`: the first GPU, or the CPU on a host with none.
    - `keep_host_copy`: holds a GPU index in host memory too, so that `save` and `copy_to` survive a fault.
    - `rows_on_host`: leaves the full rows in page-locked host memory, for less GPU memory and less speed.
    - `rows_on_disk`: leaves them in the loaded file, or else in a temporary one in `TMPDIR`. Queries on a GPU
      are then refused.
    """

    def __init__(self, native: _native.Index, placement: Placement) -> None:
        self._native, self._placement = native, placement
        self._backend: str = native.info()["backend"]

    @classmethod
    def build(
        cls,
        vectors: RowsLike | Batches,
        ids: IdsLike | None = None,
        metric: Metric = "l2",
        device: str = "auto",
        *,
        attributes: AttributesLike | None = None,
        seed: int = 0,
        dtype: DTypeLike | None = None,
        memory_budget: int | None = None,
        keep_host_copy: bool = False,
        rows_on_host: bool = False,
        rows_on_disk: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> Index:
        """Indexes `vectors`, of shape (rows, dim), under distinct `ids`: by default, their row numbers.

        `vectors` may also be an iterable of such arrays, or of `(vectors, ids)` or `(vectors, ids, attributes)`,
        and only one is then held at a time. Arrays on the index's GPU are read where they lie.

        - `attributes` are named columns to filter by, each with a value for every row: integers, floats, strings,
          or sets of tags. A lone number, string or `set` is the value of all rows.
        - `metric` is `l2` (squared), `cosine` (1 - cos), `ip` (the inner product, negated), or `hamming`, whose
          rows and queries are bytes, as `np.packbits` gives them.
        - `dtype` is what the rows are stored as: `f32`, `f16` or `bf16` (half the size), `i8` or `u8`. By default
          the four that NumPy has are stored as they are, and other real types as `f32`.
        - `memory_budget` is the most GPU memory that the build may hold, in bytes: by default, what is free.

        `progress` is called on this thread with the share that is done. Ctrl-C stops the build, and so
        does an exception from `progress`.
        """
        placement = Placement(device, keep_host_copy, rows_on_host, rows_on_disk)
        element = None if dtype is None else as_element(dtype)
        budget = None if memory_budget is None else as_whole(memory_budget, "memory_budget")
        recipe = Recipe(metric, as_whole(seed, "seed"), element, budget)
        return cls(build(_native.Builder(recipe, placement, progress), vectors, ids, attributes), placement)

    @classmethod
    def load(
        cls,
        path: PathLike,
        device: str = "auto",
        *,
        keep_host_copy: bool = False,
        rows_on_host: bool = False,
        rows_on_disk: bool = False,
    ) -> Index:
        """Opens a file written by `save`, on any device. A cut or altered file is an error."""
        placement = Placement(device, keep_host_copy, rows_on_host, rows_on_disk)
        return cls(_native.Index.load(path, placement), placement)

    @classmethod
    def from_bytes(
        cls,
        data: bytes,
        device: str = "auto",
        *,
        keep_host_copy: bool = False,
        rows_on_host: bool = False,
        rows_on_disk: bool = False,
    ) -> Index:
        """As `load`, from the bytes of a file."""
        placement = Placement(device, keep_host_copy, rows_on_host, rows_on_disk)
        return cls(_native.Index.from_bytes(bytes(data), placement), placement)

    @classmethod
    def update_file(
        cls,
        path: PathLike,
        change: Callable[[Index], _T],
        device: str = "auto",
        *,
        rows_on_host: bool = False,
        rows_on_disk: bool = False,
    ) -> _T:
        """Loads `path`, calls `change` with the index, saves its changes, and returns what `change` did.

        Other updates and saves of that file, by any process, wait their turn, so no change is lost. If
        `change` raises, the file stays as it was.
        """
        placement = Placement(device, False, rows_on_host, rows_on_disk)
        return _native.Index.update_file(path, placement, lambda native: change(cls(native, placement)))

    @classmethod
    def import_file(
        cls,
        path: PathLike,
        metric: Metric | None = None,
        device: str = "auto",
        *,
        keep_host_copy: bool = False,
        rows_on_host: bool = False,
        rows_on_disk: bool = False,
    ) -> Index:
        """Opens an index that FAISS, cuVS or hnswlib wrote. A graph is kept, and an index with none is built.

        - FAISS: Flat, HNSWFlat, HNSWCagra or IVFFlat, bare or under IDMap or IDMap2. One of unit rows under the
          inner product may be given `metric="cosine"`.
        - cuVS: CAGRA, saved with its rows.
        - hnswlib: its file needs `metric`, since it does not name its own.
        """
        placement = Placement(device, keep_host_copy, rows_on_host, rows_on_disk)
        return cls(_native.Index.import_file(path, metric, placement), placement)

    @classmethod
    def merge(
        cls,
        indexes: Iterable[Index],
        device: str = "auto",
        *,
        keep_host_copy: bool = False,
        rows_on_host: bool = False,
        rows_on_disk: bool = False,
    ) -> Index:
        """Builds a new index of all the rows of `indexes`, with their ids and attributes. They stay as they are.

        They may be on any devices, but must have one metric, dimension, element type and set of attributes,
        and no id may be in two. It takes as long as a build: to put a few rows into a large index, `add` them.
        """
        parts = list(indexes) if isinstance(indexes, Iterable) else None
        if parts is None or not all(isinstance(part, Index) for part in parts):
            raise InvalidInputError("merge takes a list of indexes, as in Index.merge([first, second])")
        placement = Placement(device, keep_host_copy, rows_on_host, rows_on_disk)
        return cls(_native.Index.merge([part._native for part in parts], placement), placement)

    def export_faiss(self, path: PathLike) -> None:
        """Writes a file for FAISS's `read_index`: an `IndexIDMap2` around an `IndexHNSWFlat`, with the ids.

        Under `cosine` it holds unit rows under the inner product, so normalise what you search for or add there.
        """
        self._native.export_faiss(path)

    def export_hnswlib(self, path: PathLike) -> None:
        """Writes a file for hnswlib's `load_index`. Its space is the metric, and its labels are the ids."""
        self._native.export_hnswlib(path)

    def to_bytes(self) -> bytes:
        """The bytes that `save` would write."""
        return self._native.to_bytes()

    def save(self, path: PathLike) -> None:
        """Writes the index to `path`, atomically: after a failure or a crash, the old file is whole."""
        self._native.save(path)

    def save_changes(self, path: PathLike) -> None:
        """Makes the writes since this index loaded or saved `path` durable there, at the cost of those writes.

        After a failure or a crash, the file holds all of them or none. If anything else has changed it since,
        this raises `ConflictError` and changes nothing. A new `path` gets a whole `save`.
        """
        self._native.save_changes(path)

    def copy_to(
        self,
        device: str,
        *,
        keep_host_copy: bool = False,
        rows_on_host: bool = False,
        rows_on_disk: bool = False,
    ) -> Index:
        """Makes an index with the same rows and graph on `device`."""
        placement = Placement(device, keep_host_copy, rows_on_host, rows_on_disk)
        return type(self)(self._native.copy_to(placement), placement)

    @overload
    def search(  # type: ignore[overload-overlap]
        self,
        queries: GpuArray,
        k: int = 10,
        *,
        recall: float | None = None,
        effort: float | None = None,
        plan: Plan | None = None,
        filter: Filters = None,
        timed: bool = False,
    ) -> GpuNeighbors: ...

    @overload
    def search(
        self,
        queries: RowsLike,
        k: int = 10,
        *,
        recall: float | None = None,
        effort: float | None = None,
        plan: Plan | None = None,
        filter: Filters = None,
    ) -> Neighbors: ...

    def search(
        self,
        queries: Any,
        k: int = 10,
        *,
        recall: float | None = None,
        effort: float | None = None,
        plan: Plan | None = None,
        filter: Filters = None,
        timed: bool = False,
    ) -> Neighbors | GpuNeighbors:
        """Finds the `k` nearest rows to each of `queries`, of shape (queries, dim) or (dim,).

        PyTorch and CuPy queries on the GPU are searched there, on the current stream, and the call does not
        wait: see `GpuNeighbors`. Any other queries, wherever they lie, give NumPy arrays.

        - `recall` is the share of the true neighbours to find, from 0.5 to 1, where 1 is exact. It is a mean
          over queries like these, and is measured, not proven. The default is 0.95, unless `tune` was called.
        - `effort`, in its place, gives every query the same work: twice the effort is about twice the work.
        - `plan` insists on the `graph`, or on an `exact` scan. By default the faster one is taken.
        - `filter` is a `Filter`, or a list with one for each query.
        - `timed` measures a search of GPU queries, for `GpuNeighbors.elapsed`.
        """
        search = search_options(k, recall, effort, plan, filter)
        if library := gpu_library(queries):
            return GpuNeighbors(self._native, library, queries, search, timed)
        rows, lone = as_rows(queries, "queries")
        return padded(self._native.search(rows, search), search.k, lone)

    async def search_async(
        self,
        queries: RowsLike,
        k: int = 10,
        *,
        recall: float | None = None,
        effort: float | None = None,
        plan: Plan | None = None,
        filter: Filters = None,
    ) -> Neighbors:
        """As `search` of queries in host memory, with the same answers, for asyncio. It may be cancelled.

        Small calls share launches, however many are in flight. Past 65,536 unfinished calls, or 256 MB of
        their queries and answers, it raises `BusyError`.
        """
        search = search_options(k, recall, effort, plan, filter)
        rows, lone = as_rows(queries, "queries")
        return padded(await _inbox.search(self._native, rows, search), search.k, lone)

    def prepare(
        self,
        queries: GpuArray,
        k: int = 10,
        *,
        recall: float | None = None,
        effort: float | None = None,
        plan: Plan | None = None,
        filter: Filters = None,
    ) -> PreparedSearch:
        """Sets up a search of the GPU array `queries`, to launch any number of times or to capture.

        Call it before the capture begins. To search other queries, write them into the same array.
        """
        if not (library := gpu_library(queries)):
            raise InvalidInputError(
                "a prepared search takes a PyTorch or CuPy array on the GPU: "
                "torch.from_dlpack and cupy.asarray wrap another library's, with no copy"
            )
        return PreparedSearch(self._native, library, queries, search_options(k, recall, effort, plan, filter))

    def search_radius(
        self,
        queries: RowsLike,
        radius: float,
        max_hits: int = MAX_K,
        *,
        recall: float | None = None,
        effort: float | None = None,
        plan: Plan | None = None,
        filter: Filters = None,
    ) -> RadiusNeighbors:
        """Finds the rows at most `radius` from each query, up to the nearest `max_hits`.

        The radius is in the metric's own terms: squared under `l2`, and negated under `ip`. The search is
        exact unless it names a `recall` or a `plan`.
        """
        search = search_options(as_whole(max_hits, "max_hits", 1, MAX_K), recall, effort, plan, filter)
        return ragged(*self._native.search_radius(as_rows(queries, "queries")[0], radius, search))

    def knn_graph(
        self,
        k: int = 10,
        *,
        include_self: bool = False,
        recall: float | None = None,
        effort: float | None = None,
        plan: Plan | None = None,
        filter: Filter | None = None,
    ) -> tuple[NDArray[np.uint64], Neighbors]:
        """The ids of the index's rows, rising, and the `k` nearest rows to each.

        With `include_self`, a row is the first of the `k` in its own list, even among duplicates. Without,
        it is never there. A filter gives the graph of the rows that it allows.
        """
        search = search_options(k, recall, effort, plan, filter)
        ids, columns = self._native.knn_graph(search, include_self)
        return ids, padded(columns, search.k)

    def tune(self, queries: RowsLike, k: int = 10, recall: float = 0.95) -> Tuning:
        """Finds about the least effort at which `queries` reach `recall`, and makes it the default.

        Use several hundred queries like your real ones: a fixed effort does not adapt to others. `save` keeps
        the result, and a search that names a `recall` overrides it.
        """
        return Tuning(*self._native.tune(as_rows(queries, "queries")[0], as_whole(k, "k"), recall))

    def add(self, vectors: RowsLike, ids: IdsLike, *, attributes: AttributesLike | None = None) -> None:
        """Adds rows: all or none, and visible on return. An id that is present, or repeated, is an error.

        They need every attribute that the index has.
        """
        self._put(vectors, ids, attributes, replace=False)

    def upsert(self, vectors: RowsLike, ids: IdsLike, *, attributes: AttributesLike | None = None) -> None:
        """As `add`, but a row replaces the one that has its id, and keeps the attributes that are left out."""
        self._put(vectors, ids, attributes, replace=True)

    def _put(self, vectors: RowsLike, ids: IdsLike, attributes: AttributesLike | None, replace: bool) -> None:
        own_ids = as_ids(ids)
        columns = as_attributes(attributes, len(own_ids))
        if on_gpu := gpu_rows(vectors, self._backend):
            self._native.put_from_device(on_gpu, own_ids, columns, replace)
        else:
            self._native.put(as_rows(vectors, "vectors")[0], own_ids, columns, replace)

    def remove(self, ids: IdsLike) -> int:
        """Removes rows, and returns how many. Ids that the index lacks are ignored."""
        return self._native.remove(as_ids(ids))

    def compact(self) -> None:
        """Erases removed rows from the next saved file, and from memory once no search uses them."""
        self._native.compact()

    @overload
    def get(
        self, ids: IdsLike, *, attributes: Literal[False] = False
    ) -> list[NDArray[np.float32] | None]: ...

    @overload
    def get(self, ids: IdsLike, *, attributes: Literal[True]) -> list[Row | None]: ...

    def get(self, ids: IdsLike, *, attributes: bool = False) -> list[Any]:
        """The stored row for each id, or None where the index has none. With `attributes`, each is a `Row`."""
        if not attributes:
            return stored_rows(*self._native.get(as_ids(ids)))
        stored, values = self._native.get_with_attributes(as_ids(ids))
        each = iter(values)
        return [None if vector is None else Row(vector, next(each)) for vector in stored_rows(*stored)]

    def ids(self) -> NDArray[np.uint64]:
        """The ids of all rows, rising."""
        return self._native.ids()

    def verify(self) -> None:
        """Raises `CorruptError` unless the index is well formed, and its graph leads to every row."""
        self._native.verify()

    def info(self) -> Info:
        """What the index holds, and where."""
        return Info(**self._native.info())

    def __len__(self) -> int:
        return self.info().len

    def __repr__(self) -> str:
        info = self.info()
        return f"<warpwalk.Index of {info.len} x {info.dim} {info.element}, {info.metric}, on {info.backend}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.to_bytes(), *self._placement)


def _unpickle(data: bytes, device: str, *flags: bool) -> Index:
    return Index.from_bytes(data, device, **dict(zip(Placement._fields[1:], flags, strict=False)))
