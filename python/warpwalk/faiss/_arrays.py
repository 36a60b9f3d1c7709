"""Rows and ids as FAISS takes them."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .._arrays import IdsLike, RowsLike, as_rows
from .._errors import allocating
from .._libraries import to_host
from ._errors import CallError

Floats = NDArray[np.float32]
Int64s = NDArray[np.int64]
Keys = NDArray[np.uint64]

_T = TypeVar("_T")


@allocating
def as_matrix(values: RowsLike, d: int, name: str) -> Floats:
    rows, lone = as_rows(values, name)
    if lone or rows.shape[1] != d:
        raise CallError(f"the {name} have shape {rows.shape[lone:]}, but must be (n, {d})")
    return rows.astype(np.float32, copy=False)


@allocating
def as_int64s(values: IdsLike) -> Int64s:
    """A copy of the ids. Nothing is rounded or wrapped."""
    given = to_host(values)
    ids = np.asarray(list(given) if isinstance(given, set | frozenset) else given)
    if ids.ndim != 1:
        raise CallError(f"the ids have shape {ids.shape}, but must have one dimension")
    if ids.size and (ids.dtype.kind not in "iu" or int(ids.max()) >= 2**63):
        raise CallError(f"the ids have dtype {ids.dtype}, but must be integers that fit an int64")
    return ids.astype(np.int64)


def normalize_L2(x: NDArray[np.floating[Any]]) -> None:
    """Scales each row of `x` to length 1, in place. A row of zeros stays so."""
    if not (isinstance(x, np.ndarray) and x.ndim == 2 and x.dtype.kind == "f"):
        raise CallError("normalize_L2 changes its argument, which must be a NumPy matrix of floats")
    lengths = np.sqrt(np.einsum("ij,ij->i", x, x, dtype=np.float64))[:, np.newaxis]
    np.divide(x, lengths, out=x, where=lengths > 0)


def swig_ptr(array: _T) -> _T:
    """The array itself: a selector takes that where FAISS's takes a pointer."""
    return array
