"""Reads FAISS's files, through `warpwalk.Index.import_file`, and writes its flat ones."""

import copy
import os
import secrets
import shutil
import struct
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .._errors import CorruptError, FileError, InvalidInputError
from .._index import Index as Store
from .._options import PathLike
from ._errors import CallError, ReadError
from ._index import METRIC_L2, Index
from ._search import check_recall
from ._table import Table

_NUMBERED = (b"IxF2", b"IxFI", b"IHNf", b"IHNc", b"IHc2")
"""How the files start whose ids are row numbers. The ids of any other outlast a removal."""

_NPZ = b"PK\x03\x04"


def read_index(
    fname: PathLike, io_flags: int = 0, *, recall: float | None = None, device: str = "auto"
) -> Index:
    """Opens what `write_index` wrote, or a FAISS file of a kind that `warpwalk.Index.import_file` reads.

    Whatever its kind, the index then behaves as a flat one. `recall` and `device` are as for `Index`.
    """
    if io_flags:
        raise CallError(f"io_flags is {io_flags}, but must be 0: the whole file is always read")
    check_recall(recall)
    try:
        with open(fname, "rb") as file:
            tag = file.read(4)
        if tag == _NPZ:
            return _read_npz(fname, recall, device)
        store = Store.import_file(fname, device=device)
    except (OSError, CorruptError, InvalidInputError) as error:
        raise ReadError(str(error)) from error
    info, keys = store.info(), store.ids()
    index = Index(info.dim, info.metric, recall=recall, device=device)
    index._store, index._table = store, Table(keys, None if tag in _NUMBERED else keys.astype(np.int64))
    # A copy holds float32. Narrower rows would round or refuse those that are added.
    return index if info.element == "f32" else copy.copy(index)


def write_index(index: Index, fname: PathLike) -> None:
    """Writes FAISS's `IndexFlat`, under an `IndexIDMap2` if the rows came with ids. The write is atomic.

    `read_index` could not open that if ids repeat or are negative. Such an index is written as a NumPy `.npz` of
    `rows`, `ids` and `metric`, with a warning, since FAISS cannot open that.
    """
    if not isinstance(index, Index):
        raise CallError(f"write_index takes a warpwalk.faiss.Index, not a {type(index).__name__}")
    with index._lock.reading(), _replacing(fname) as file:
        ids = np.sort(index._table.ids)
        if (ids[:1] < 0).any() or (ids[1:] == ids[:-1]).any():
            warning = f"ids repeat or are negative, so {fname} is for warpwalk's read_index and not FAISS's"
            warnings.warn(warning, RuntimeWarning, stacklevel=2)
            np.savez(file, rows=index._contents()[0], ids=index._table.ids, metric=index.metric_type)
        else:
            _write_flat(index, file)


def _read_npz(path: PathLike, recall: float | None, device: str) -> Index:
    try:
        with np.load(path) as arrays:
            rows, ids, metric = arrays["rows"], arrays["ids"], int(arrays["metric"])
        _, d = rows.shape
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError) as error:
        raise CorruptError(f"{path} is not a whole file from write_index: {error}") from error
    index = Index(d, metric, recall=recall, device=device)
    index.add_with_ids(rows, ids)
    return index


def _write_flat(index: Index, file: BinaryIO) -> None:
    # After its tag, each index has d, ntotal, two unused fields, is_trained and the metric.
    header = struct.pack("<iqqq?i", index.d, index.ntotal, 1 << 20, 1 << 20, True, index.metric_type)
    table = index._table
    if table.has_ids:
        file.write(b"IxM2" + header)
    file.write((b"IxF2" if index.metric_type == METRIC_L2 else b"IxFI") + header)
    file.write(struct.pack("<Q", index.ntotal * index.d))
    file.writelines(batch.data for batch in index._batches(table.keys))
    if table.has_ids:
        file.write(struct.pack("<Q", index.ntotal))
        file.write(table.ids.data)


@contextmanager
def _replacing(fname: PathLike) -> Iterator[BinaryIO]:
    """A new file, which takes the place of the old one only once it is whole and on disk."""
    path = Path(os.path.realpath(fname))
    new = path.parent / f".warpwalk-{secrets.token_hex(8)}"
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is not a regular file")
        try:
            with open(new, "xb") as file:
                if path.exists():
                    shutil.copymode(path, new)
                yield file
                file.flush()
                os.fsync(file.fileno())
            new.replace(path)
        finally:
            new.unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        raise FileError(f"cannot write {fname}: {error.strerror or error}") from error
