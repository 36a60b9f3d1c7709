"""Reads vectors and ids from a Parquet file."""

from collections.abc import Iterator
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


def _pandas_index(file: pq.ParquetFile) -> list[Any]:
    """Each level is a column's name or, if it is evenly spaced, a range that no column holds."""
    return (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])


def id_index(file: pq.ParquetFile) -> str | None:
    """The name of pandas's index, if that is `id` or `ids` and holds integers."""
    for level in _pandas_index(file):
        is_range = isinstance(level, dict)
        name = str(level["name"]) if is_range else level
        if name.lower() in ("id", "ids") and (is_range or _holds_integers(file, name)):
            return name
    return None


def _holds_integers(file: pq.ParquetFile, name: str) -> bool:
    return any(field.name == name and pa.types.is_integer(field.type) for field in file.schema_arrow)


def read_ids(file: pq.ParquetFile, name: str) -> NDArray[np.uint64]:
    if name in file.schema_arrow.names:
        parts = [batch.to_numpy(zero_copy_only=False) for _, batch in _batches(file, name)]
        return as_ids(np.concatenate(parts))
    ranges = {level["name"]: level for level in _pandas_index(file) if isinstance(level, dict)}
    if name not in ranges:
        names = file.schema_arrow.names + [name for name in ranges if name is not None]
        raise ValueError(f"there is no column {name!r}, only {names}")
    ids, rows = range(*(ranges[name][key] for key in ("start", "stop", "step"))), file.metadata.num_rows
    # A tool that drops or adds rows may leave the metadata as it was.
    if len(ids) != rows:
        raise ValueError(f"pandas's index {name!r} has {len(ids)} ids, but the file has {rows} rows")
    return as_ids(ids)


def read_vectors(file: pq.ParquetFile, column: str | None) -> NDArray[Any]:
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    lists = [field.name for field in file.schema_arrow if isinstance(field.type, kinds)]
    chosen = [name for name in lists if column in (None, name)]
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
