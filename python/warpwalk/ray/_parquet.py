"""Reads vectors, ids and attributes from a Parquet file."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from .._arrays import as_ids
from .._options import PathLike

_BATCH_ROWS = 4096
"""Arrow cannot hold over 2**31 values of a list column at once."""


def open_file(path: PathLike) -> pq.ParquetFile:
    # Without a buffer, a row group's whole column is read at once.
    return pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)


def _ranges(file: pq.ParquetFile) -> dict[str, range]:
    """pandas keeps an evenly spaced index in the metadata, and in no column."""
    levels = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    named = [level for level in levels if isinstance(level, dict) and level["name"] is not None]
    return {str(level["name"]): range(level["start"], level["stop"], level["step"]) for level in named}


def id_index(file: pq.ParquetFile) -> str | None:
    """What `read_ids` calls pandas's index, if that is named `id` or `ids` and holds integers."""
    pandas = file.schema_arrow.pandas_metadata or {}
    # An index is stored under another name if a column has its own.
    names = {column.get("field_name"): str(column["name"]) for column in pandas.get("columns", [])}
    integers = [field.name for field in file.schema_arrow if pa.types.is_integer(field.type)]
    levels = [*_ranges(file), *(name for name in integers if name in pandas.get("index_columns", []))]
    return next((level for level in levels if names.get(level, level).lower() in ("id", "ids")), None)


def read_ids(file: pq.ParquetFile, name: str) -> NDArray[np.uint64]:
    if name in file.schema_arrow.names:
        return as_ids(_read_column(file, name))
    if name not in (ranges := _ranges(file)):
        raise ValueError(f"there is no column {name!r}, only {[*file.schema_arrow.names, *ranges]}")
    ids, rows = ranges[name], file.metadata.num_rows
    # A tool that drops or adds rows may leave the metadata as it was.
    if len(ids) != rows:
        raise ValueError(f"pandas's index {name!r} has {len(ids)} ids, but the file has {rows} rows")
    return as_ids(ids)


def _read_column(file: pq.ParquetFile, name: str) -> NDArray[Any]:
    if name not in file.schema_arrow.names:
        raise ValueError(f"there is no column {name!r}, only {file.schema_arrow.names}")
    return np.concatenate([part.to_numpy(zero_copy_only=False) for _, part in _batches(file, name)])


def read_attribute(file: pq.ParquetFile, name: str) -> NDArray[Any]:
    """Dates and timestamps are the whole numbers that Parquet stores."""
    values = _read_column(file, name)
    return values.astype(np.int64) if values.dtype.kind in "mM" else values


def read_vectors(file: pq.ParquetFile, column: str | None, attributes: Sequence[str]) -> NDArray[Any]:
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    lists = [field.name for field in file.schema_arrow if isinstance(field.type, kinds)]
    chosen = [name for name in lists if name == column or (column is None and name not in attributes)]
    if len(chosen) != 1:
        raise ValueError(f"`column` must name one of the columns that hold lists: {lists}")
    rows = None
    for first, batch in _batches(file, chosen[0]):
        lengths, values = pc.list_value_length(batch).to_numpy(), batch.flatten()
        dim = int(lengths[0]) if rows is None else rows.shape[1]
        if len(uneven := np.flatnonzero(lengths != dim)):
            raise ValueError(f"row {first + uneven[0]} has {lengths[uneven[0]]} values, but row 0 has {dim}")
        if values.null_count:
            row, place = divmod(_first_null(values), dim)
            raise ValueError(f"row {first + row} has a null in column {place}")
        part = values.to_numpy(zero_copy_only=False).reshape(len(batch), dim)
        if rows is None:
            rows = np.empty((file.metadata.num_rows, dim), part.dtype)
        rows[first : first + len(part)] = part
    if rows is None:
        raise ValueError("there are no rows")
    return rows


def _batches(file: pq.ParquetFile, name: str) -> Iterator[tuple[int, pa.Array]]:
    """The parts of a column, each with the number of its first row."""
    first = 0
    for batch in file.iter_batches(_BATCH_ROWS, columns=[name]):
        part = batch.column(name)
        if part.null_count:
            raise ValueError(f"row {first + _first_null(part)} of column {name!r} is null")
        yield first, part
        first += len(part)
    if first != file.metadata.num_rows:
        raise ValueError(f"column {name!r} has {first} rows, but the file has {file.metadata.num_rows}")


def _first_null(values: pa.Array) -> int:
    return pc.index(values.is_null(), True).as_py()
