"""The file that holds a write until every shard's file has it: a NumPy archive, with a part for each shard."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import CorruptError, FileError, allocating
from .._index import Index
from ._files import creating


class Change(NamedTuple):
    """An upsert or, with no rows, a removal. Making either twice is the same as making it once."""

    ids: NDArray[np.uint64]
    rows: NDArray[Any] | None = None
    attributes: Mapping[str, list[Any]] = {}

    def apply(self, index: Index) -> None:
        if self.rows is None:
            index.remove(self.ids)
        else:
            index.upsert(self.rows, self.ids, attributes=self.attributes)


@allocating
def write(path: Path, changes: Mapping[int, Change], like: Path) -> None:
    arrays: dict[str, Any] = {}
    for shard, (ids, rows, attributes) in changes.items():
        arrays[f"ids{shard}"] = ids
        if rows is not None:
            arrays[f"rows{shard}"] = rows
            arrays[f"attributes{shard}"] = np.frombuffer(json.dumps(attributes).encode(), np.uint8)
    with creating(path, like) as file:
        np.savez(file, **arrays)


@allocating
def read(path: Path, shard: int) -> Change | None:
    """None if the journal is gone: the write was then saved, or given up."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            ids = arrays[f"ids{shard}"]
            if f"rows{shard}" not in arrays:
                return Change(ids)
            return Change(ids, arrays[f"rows{shard}"], json.loads(arrays[f"attributes{shard}"].tobytes()))
    except FileNotFoundError:
        return None
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise CorruptError(f"{path} is damaged: {error}") from None
