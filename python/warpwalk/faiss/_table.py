"""Which row of the warpwalk index each of FAISS's ids means.

FAISS's ids may repeat, be negative, or change when an earlier row is removed, and warpwalk's do none of that. So
each row is stored under a *key* that the caller never sees. Keys rise with FAISS's row numbers.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Int64s, Keys
from ._errors import CallError


class Table:
    """The key of each row, and its id if it came with one. The arrays may have spare room past `len`."""

    def __init__(self, keys: Keys, ids: Int64s | None) -> None:
        self._keys, self._ids, self.len = keys, ids, len(keys)
        self._row_of_id: dict[int, int] | None = None

    @classmethod
    def empty(cls, has_ids: bool) -> Table:
        return cls(np.empty(0, np.uint64), np.empty(0, np.int64) if has_ids else None)

    @property
    def has_ids(self) -> bool:
        return self._ids is not None

    @property
    def keys(self) -> Keys:
        return self._keys[: self.len]

    @property
    def ids(self) -> Int64s:
        """Row numbers, for rows that came without ids."""
        return np.arange(self.len, dtype=np.int64) if self._ids is None else self._ids[: self.len]

    def stage(self, count: int, ids: Int64s | None) -> Keys:
        """Makes the keys of `count` new rows, which are not in the table until `commit`."""
        first = int(self._keys[self.len - 1]) + 1 if self.len else 0
        keys = np.arange(count, dtype=np.uint64) + np.uint64(first)
        self._keys = _written(self._keys, self.len, keys)
        if self._ids is not None and ids is not None:
            self._ids = _written(self._ids, self.len, ids)
        return keys

    def commit(self, count: int) -> None:
        first, self.len = self.len, self.len + count
        if self._row_of_id is not None:
            self._row_of_id.update(self._rows_from(first))

    def without(self, removed: NDArray[np.bool_]) -> Table:
        return Table(self.keys[~removed], self.ids[~removed] if self.has_ids else None)

    def ids_of(self, keys: Keys) -> Int64s:
        # A search of the keys can take longer than a GPU's search of the rows.
        has_gaps = self.len > 0 and self._keys[self.len - 1] >= self.len
        rows = self.keys.searchsorted(keys) if has_gaps else keys.view(np.int64)
        return rows if self._ids is None else self._ids[rows]

    def keys_of(self, ids: Int64s) -> Keys:
        """Of rows that share an id, it takes the last, as FAISS does."""
        rows = ids
        if self.has_ids:
            if self._row_of_id is None:
                self._row_of_id = self._rows_from(0)
            rows = np.array([self._row_of_id.get(id, -1) for id in ids.tolist()], np.int64)
        if (missing := (rows < 0) | (rows >= self.len)).any():
            raise CallError(f"none of the {self.len} rows has id {ids[missing][0]}")
        return self._keys[rows]

    def _rows_from(self, first: int) -> dict[int, int]:
        return {id: row for row, id in enumerate(self.ids[first:].tolist(), first)}


def _written(array: NDArray[Any], at: int, values: NDArray[Any]) -> NDArray[Any]:
    """It doubles when full, so that adding rows one at a time stays linear."""
    end = at + len(values)
    if end > len(array):
        array = np.concatenate([array[:at], np.empty(max(at, len(values)), array.dtype)])
    array[at:end] = values
    return array
