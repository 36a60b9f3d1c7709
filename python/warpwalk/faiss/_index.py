"""The index."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._arrays import IdsLike, RowsLike, as_whole
from .._errors import allocating
from .._filter import Filter
from .._index import Index as Store
from .._options import Metric
from ._arrays import Floats, Int64s, Keys, as_int64s, as_matrix
from ._errors import CallError
from ._lock import ReadWriteLock
from ._search import Scope, check_recall, nearest, within
from ._selectors import IDSelectorBatch, SearchParameters, Selector, selected
from ._table import Table

METRIC_INNER_PRODUCT = 0
METRIC_L2 = 1

_METRICS: dict[int | str, Metric] = {METRIC_INNER_PRODUCT: "ip", METRIC_L2: "l2", "ip": "ip", "l2": "l2"}
_BATCH_VALUES = 1 << 22


class Index:
    """An empty index of rows with `d` values, which behaves as FAISS's `IndexFlat` does.

    - `metric` is `METRIC_L2` or `METRIC_INNER_PRODUCT`, or by name `l2` or `ip`.
    - `recall`, from 0.5 to 1, is the share of the true hits that searches aim at. Without it they are exact.
    - `device` is `cpu`, `cuda`, `cuda:N`, or `auto`: the first GPU, or the CPU on a host with none.

    Its rows all come from `add`, or all from `add_with_ids`, which makes it an `IndexIDMap2` around a flat index.
    Any number of threads may search it at once. A write waits for them, and they for it.
    """

    def __init__(
        self, d: int, metric: int | str = METRIC_L2, *, recall: float | None = None, device: str = "auto"
    ) -> None:
        if metric not in _METRICS:
            raise CallError(
                f"the metric is {metric!r}, but must be METRIC_L2 or METRIC_INNER_PRODUCT: "
                "for the cosine, take the inner product and normalize_L2"
            )
        self._d, self._metric, self._device = as_whole(d, "d", 1), _METRICS[metric], device
        self.recall = recall
        self._lock = ReadWriteLock()
        self._store, self._table = self._empty_store(), Table.empty(has_ids=False)

    @property
    def d(self) -> int:
        return self._d

    @property
    def ntotal(self) -> int:
        return self._table.len

    @property
    def metric_type(self) -> int:
        return METRIC_L2 if self._metric == "l2" else METRIC_INNER_PRODUCT

    @property
    def is_trained(self) -> bool:
        return True

    @property
    def recall(self) -> float | None:
        """It may be set at any time."""
        return self._recall

    @recall.setter
    def recall(self, recall: float | None) -> None:
        check_recall(recall)
        self._recall = recall

    def train(self, x: RowsLike) -> None:
        """Only checks the shape of `x`: there is nothing to train."""
        as_matrix(x, self.d, "vectors")

    def add(self, x: RowsLike) -> None:
        """Adds rows, all or none. Their ids are their row numbers."""
        rows = as_matrix(x, self.d, "vectors")
        with self._lock.writing():
            self._append(rows, None)

    def add_with_ids(self, x: RowsLike, ids: IdsLike) -> None:
        """Adds rows, all or none, under int64 ids, which may repeat or be negative."""
        rows, own_ids = as_matrix(x, self.d, "vectors"), as_int64s(ids)
        if len(own_ids) != len(rows):
            raise CallError(f"there are {len(own_ids)} ids for {len(rows)} rows")
        with self._lock.writing():
            self._append(rows, own_ids)

    @allocating
    def remove_ids(self, x: Selector | IdsLike) -> int:
        """Removes the rows that a selector or an array of ids names, and returns how many.

        Rows that came without ids are then numbered anew, from 0 and in their old order.
        """
        selector = cast(Selector, x) if hasattr(x, "is_member") else IDSelectorBatch(x)
        with self._lock.writing():
            removed = selected(selector, self._table.ids)
            keys, table = self._table.keys[removed], self._table.without(removed)
            try:
                self._store.remove(keys)
            finally:  # Ctrl-C is raised once the write has been made.
                if len(self._store) == table.len:
                    self._table = table
            return len(keys)

    def reset(self) -> None:
        """Removes all rows."""
        with self._lock.writing():
            self._clear()

    def merge_from(self, other: Index, add_id: int = 0) -> None:
        """Moves all rows of `other` to the end of this index. `add_id` is added to ids that they came with."""
        if not isinstance(other, Index) or other is self:
            raise CallError("merge_from takes another warpwalk.faiss.Index")
        if (other.d, other._metric) != (self.d, self._metric):
            raise CallError(f"{other!r} differs in dimension or metric from {self!r}")
        # In one order, so that two merges cannot wait for each other.
        first, second = sorted([self, other], key=id)
        with first._lock.writing(), second._lock.writing():
            rows, ids = other._contents()
            if add_id and ids is None:
                raise CallError("add_id is for rows that came with ids")
            self._append(rows, None if ids is None else ids + operator.index(add_id))
            other._clear()

    @allocating
    def search(self, x: RowsLike, k: int, *, params: SearchParameters | None = None) -> tuple[Floats, Int64s]:
        """The distances and ids of the `k` best rows for each query, best first. Missing hits have the id -1.

        A distance is the squared L2 distance, or the inner product itself, of which the largest is the best.
        """
        with self._lock.reading():
            return self._search(x, k, params)[:2]

    @allocating
    def search_and_reconstruct(
        self, x: RowsLike, k: int, *, params: SearchParameters | None = None
    ) -> tuple[Floats, Int64s, Floats]:
        """As `search`, and also the row of each hit. That of a missing hit is all NaN."""
        with self._lock.reading():
            distances, ids, is_hit, keys = self._search(x, k, params)
            rows = np.full((*ids.shape, self.d), np.nan, np.float32)
            rows[is_hit] = self._rows(keys)
            return distances, ids, rows

    @allocating
    def range_search(
        self, x: RowsLike, thresh: float, *, params: SearchParameters | None = None
    ) -> tuple[NDArray[np.uint64], Floats, Int64s]:
        """`lims, D, I` for all rows whose squared L2 distance is under `thresh`, or inner product over it.

        The hits of query `i` are `I[lims[i] : lims[i + 1]]`, in the order of the rows.
        """
        queries = as_matrix(x, self.d, "queries")
        # FAISS leaves out a row that lies on the radius.
        radius = np.nextafter(self._signed(np.array(thresh, np.float32)), np.float32(-np.inf))
        with self._lock.reading():
            owners, distances, keys = within(self._scope(params), queries, float(radius))
            ids = self._table.ids_of(keys)
        lims = owners.searchsorted(np.arange(len(queries) + 1)).astype(np.uint64)
        return lims, self._signed(distances), ids

    def reconstruct(self, key: int) -> Floats:
        """The row whose id is `key`: the last one, if several have it."""
        return self.reconstruct_batch([key])[0]

    @allocating
    def reconstruct_batch(self, keys: IdsLike) -> Floats:
        """The row for each of these ids."""
        ids = as_int64s(keys)
        with self._lock.reading():
            return self._rows(self._table.keys_of(ids))

    def reconstruct_n(self, n0: int = 0, ni: int = -1) -> Floats:
        """The rows of the `ni` ids from `n0` on: by default, up to `ntotal`."""
        count = self.ntotal - n0 if ni == -1 else ni
        if not 0 <= count <= self.ntotal:
            raise CallError(f"{count} rows from {n0} on were asked for, of {self.ntotal}")
        return self.reconstruct_batch(np.arange(n0, n0 + count))

    def _empty_store(self) -> Store:
        return Store.build(np.empty((0, self.d), np.float32), metric=self._metric, device=self._device)

    def _clear(self) -> None:
        self._store, self._table = self._empty_store(), Table.empty(self._table.has_ids)

    @allocating
    def _append(self, rows: Floats, ids: Int64s | None) -> None:
        has_ids = ids is not None
        if len(rows) == 0 and self.ntotal > 0:
            return
        if self.ntotal == 0:
            self._table = Table.empty(has_ids)
        elif has_ids != self._table.has_ids:
            came, call = ("without", "add") if has_ids else ("with", "add_with_ids")
            raise CallError(f"the rows of this index came {came} ids, and so must new ones: use {call}")
        keys = self._table.stage(len(rows), ids)
        try:
            self._store.add(rows, keys)
        finally:  # Ctrl-C is raised once the write has been made.
            self._table.commit(len(self._store) - self.ntotal)

    def _scope(self, params: SearchParameters | None) -> Scope:
        keys, only = self._table.keys, None
        if params is not None and params.sel is not None:
            allowed = selected(params.sel, self._table.ids)
            keys, denied = keys[allowed], keys[~allowed]
            only = Filter.allow(keys) if len(keys) < len(denied) else Filter.deny(denied)
        return Scope(self._store, self.recall or 1, keys, only)

    def _search(
        self, x: RowsLike, k: int, params: SearchParameters | None
    ) -> tuple[Floats, Int64s, NDArray[np.bool_], Keys]:
        """`D` and `I`, which of their places are hits, and the keys of those."""
        queries, k = as_matrix(x, self.d, "queries"), as_whole(k, "k", 1, 2**31 - 1)
        found, keys = nearest(self._scope(params), queries, k)
        shape, is_found = (len(queries), k), np.isfinite(found)
        is_hit = np.zeros(shape, np.bool_)
        is_hit[:, : found.shape[1]] = is_found
        distances, ids = np.full(shape, np.finfo(np.float32).max), np.full(shape, -1, np.int64)
        keys = keys[is_found]
        distances[is_hit], ids[is_hit] = found[is_found], self._table.ids_of(keys)
        return self._signed(distances), ids, is_hit, keys

    def _signed(self, distances: Floats) -> Floats:
        """Turns warpwalk's distances into FAISS's, and back."""
        return distances if self._metric == "l2" else np.float32(0) - distances

    def _batches(self, keys: Keys) -> Iterator[Floats]:
        step = _BATCH_VALUES // self.d
        for first in range(0, len(keys), step):
            yield np.array(self._store.get(keys[first : first + step]))

    def _rows(self, keys: Keys) -> Floats:
        rows, done = np.empty((len(keys), self.d), np.float32), 0
        for batch in self._batches(keys):
            rows[done : done + len(batch)] = batch
            done += len(batch)
        return rows

    @allocating
    def _contents(self) -> tuple[Floats, Int64s | None]:
        """All rows, and the ids that they came with."""
        return self._rows(self._table.keys), self._table.ids if self._table.has_ids else None

    def __getstate__(self) -> tuple[Any, ...]:
        # Not the store's own pickle, which would hold removed rows.
        with self._lock.reading():
            return self.d, self._metric, self.recall, self._device, *self._contents()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        d, metric, recall, device, rows, ids = state
        Index.__init__(self, d, metric, recall=recall, device=device)
        self._append(rows, ids)

    def __repr__(self) -> str:
        backend = self._store.info().backend
        return f"<warpwalk.faiss.Index of {self.ntotal} x {self.d}, {self._metric}, on {backend}>"


IndexFlat = Index


class IndexFlatL2(Index):
    def __init__(self, d: int, *, recall: float | None = None, device: str = "auto") -> None:
        super().__init__(d, METRIC_L2, recall=recall, device=device)


class IndexFlatIP(Index):
    def __init__(self, d: int, *, recall: float | None = None, device: str = "auto") -> None:
        super().__init__(d, METRIC_INNER_PRODUCT, recall=recall, device=device)


def IndexIDMap(index: Index) -> Index:
    """`index` itself, which must be empty: it takes ids with no wrapper."""
    if not isinstance(index, Index) or index.ntotal > 0:
        raise CallError("IndexIDMap takes an empty warpwalk.faiss.Index")
    index.add_with_ids(np.empty((0, index.d)), [])
    return index


IndexIDMap2 = IndexIDMap
