"""The file that a shard is built from. Only workers read it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from .._arrays import MAX_U64, as_ids, as_whole
from .._errors import FileError, InvalidInputError
from .._options import PathLike


@dataclass(frozen=True)
class Source:
    """A .npy or Parquet file of vectors, and at most one way to get their ids."""

    path: PathLike
    column: str | None = None
    """Parquet's column of vectors. It may be left out if only one column holds lists."""
    id_column: str | None = None
    """Parquet's column of ids."""
    id_file: PathLike | None = None
    """A .npy file of ids."""
    first_id: int | None = None
    """The id of the first row, from which the others count up."""

    def __post_init__(self) -> None:
        if [self.id_column, self.id_file, self.first_id].count(None) < 2:
            raise InvalidInputError(f"{self.path}: give only one of id_column, id_file and first_id")
        if _is_npy(self) and (self.column, self.id_column) != (None, None):
            raise InvalidInputError(f"{self.path}: a .npy file has no columns")
        # A worker has a working directory of its own.
        for name in ("path", "id_file"):
            if (path := getattr(self, name)) is not None:
                object.__setattr__(self, name, os.path.abspath(path))


def has_ids(source: Source) -> bool:
    return (source.id_column, source.id_file, source.first_id) != (None, None, None)


def _is_npy(source: Source) -> bool:
    return os.fspath(source.path).lower().endswith(".npy")


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Puts the file's name on what goes wrong with it or its rows."""
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot read {source.path}: {error}") from None
    except ValueError as error:
        raise InvalidInputError(f"{source.path}: {error}") from None


def count_rows(source: Source) -> int:
    """Reads only the header."""
    return len(open_memmap(source.path, "r")) if _is_npy(source) else pq.read_metadata(source.path).num_rows


def read(source: Source) -> tuple[NDArray[Any], NDArray[np.uint64]]:
    """The vectors and their ids."""
    rows = open_memmap(source.path, "r") if _is_npy(source) else _vectors(source)
    if source.first_id is not None:
        first = as_whole(source.first_id, "first_id", most=MAX_U64 - len(rows))
        return rows, np.arange(len(rows), dtype=np.uint64) + np.uint64(first)
    if source.id_file is not None:
        return rows, as_ids(open_memmap(source.id_file, "r"))
    return rows, as_ids(_column(source, str(source.id_column)).to_numpy())


def _column(source: Source, name: str) -> pa.ChunkedArray:
    with pq.ParquetFile(source.path) as file:
        if name not in file.schema_arrow.names:
            raise ValueError(f"there is no column {name!r}, only {file.schema_arrow.names}")
        column = file.read([name]).column(name)
    if column.null_count:
        raise ValueError(f"row {pc.index(column.is_null(), True)} of column {name!r} is null")
    return column


def _vectors(source: Source) -> NDArray[Any]:
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    lists = [field.name for field in pq.read_schema(source.path) if isinstance(field.type, kinds)]
    chosen = [name for name in lists if source.column in (None, name)]
    if len(chosen) != 1:
        raise ValueError(f"`column` must name one of the columns that hold lists: {lists}")
    column = _column(source, chosen[0])
    lengths = pc.list_value_length(column).to_numpy()
    if not len(lengths):
        raise ValueError("there are no rows")
    if len(uneven := np.flatnonzero(lengths != lengths[0])):
        raise ValueError(f"row {uneven[0]} has {lengths[uneven[0]]} values, but row 0 has {lengths[0]}")
    # A null value becomes NaN, which the build refuses by row and column.
    return pc.list_flatten(column).to_numpy().reshape(len(lengths), lengths[0])
