"""The file that a shard is built from. Only workers read it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from .._arrays import MAX_U64, as_ids, as_whole
from .._errors import FileError, InvalidInputError, allocating
from .._options import PathLike
from . import _parquet


@dataclass(frozen=True)
class Source:
    """A .npy or Parquet file of vectors, with at most one way to get their ids, and their attributes."""

    path: PathLike
    column: str | None = None
    """Parquet's column of vectors. It may be left out if only one column holds lists."""
    id_column: str | None = None
    """Parquet's column of ids, or pandas's index. An index called `id` or `ids` is the default."""
    id_file: PathLike | None = None
    """A .npy file of ids."""
    first_id: int | None = None
    """The id of the first row, from which the others count up."""
    attributes: Sequence[str] = ()
    """Parquet's columns to filter by: of numbers, strings or lists of strings."""
    attribute_file: PathLike | None = None
    """A Parquet file that has those columns, with a row for each vector. By default it is `path`."""

    def __post_init__(self) -> None:
        if [self.id_column, self.id_file, self.first_id].count(None) < 2:
            raise InvalidInputError(f"{self.path}: give only one of id_column, id_file and first_id")
        if _is_npy(self) and (self.column, self.id_column) != (None, None):
            raise InvalidInputError(f"{self.path}: a .npy file has no columns")
        if isinstance(self.attributes, str) or not all(isinstance(name, str) for name in self.attributes):
            raise InvalidInputError(f"{self.path}: attributes must be a list of the names of columns")
        object.__setattr__(self, "attributes", tuple(self.attributes))
        if self.attribute_file is not None and not self.attributes:
            raise InvalidInputError(f"{self.path}: name the attributes to read from attribute_file")
        if _is_npy(self) and self.attributes and self.attribute_file is None:
            raise InvalidInputError(f"{self.path}: a .npy file has no columns, so give an attribute_file")
        # A worker has a working directory of its own.
        for name in ("path", "id_file", "attribute_file"):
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
    except (ValueError, pa.ArrowException) as error:
        raise InvalidInputError(f"{source.path}: {error}") from None


def survey(source: Source) -> tuple[Source, int]:
    """The source, with the ids that pandas's index gives if it names none, and its number of rows."""
    if _is_npy(source):
        return source, len(open_memmap(source.path, "r"))
    with _parquet.open_file(source.path) as file:
        if not has_ids(source):
            source = replace(source, id_column=_parquet.id_index(file))
        return source, file.metadata.num_rows


@allocating
def read(source: Source) -> tuple[NDArray[Any], NDArray[np.uint64]]:
    """The vectors and their ids."""
    if _is_npy(source):
        rows: NDArray[Any] = open_memmap(source.path, "r")
    else:
        with _parquet.open_file(source.path) as file:
            rows = _parquet.read_vectors(file, source.column, source.attributes)
            if source.id_column is not None:
                return rows, _parquet.read_ids(file, source.id_column)
    if source.id_file is not None:
        return rows, as_ids(open_memmap(source.id_file, "r"))
    first = as_whole(source.first_id or 0, "first_id", most=MAX_U64 - len(rows))
    return rows, np.arange(len(rows), dtype=np.uint64) + np.uint64(first)


@allocating
def read_attributes(source: Source) -> dict[str, NDArray[Any]]:
    if not source.attributes:
        return {}
    with _parquet.open_file(source.attribute_file or source.path) as file:
        return {name: _parquet.read_attribute(file, name) for name in source.attributes}
