"""Turns the caller's numbers, ids and rows into what the native module takes."""

import array
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._errors import InvalidInputError, allocating
from ._interchange import CudaArray, DLPackArray
from ._libraries import to_host

RowsLike: TypeAlias = ArrayLike | DLPackArray | CudaArray
IdsLike = SupportsIndex | Iterable[SupportsIndex] | DLPackArray | CudaArray

MAX_U64 = 2**64 - 1

ELEMENTS: dict[type, str] = {np.float32: "f32", np.float16: "f16", np.int8: "i8", np.uint8: "u8"}
"""The types that are stored as they are. Any other real number becomes float32."""


def as_whole(value: SupportsIndex, name: str, least: int = 0, most: int = MAX_U64) -> int:
    if not least <= (whole := operator.index(value)) <= most:
        raise InvalidInputError(f"{name} is {whole}, but must be from {least} to {most}")
    return whole


def as_element(dtype: DTypeLike) -> str:
    """The name of an element type. NumPy has other meanings for `f16`, `i8` and `u8`."""
    if isinstance(dtype, str) and dtype.lower() in (*ELEMENTS.values(), "bf16"):
        return dtype.lower()
    try:
        return ELEMENTS[np.dtype(dtype).type]
    except (KeyError, TypeError):
        raise InvalidInputError(f"rows cannot be stored as {dtype!r}: use f32, f16, bf16, i8 or u8") from None


def check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) not in (1, 2):
        raise InvalidInputError(f"the {name} have shape {tuple(shape)}, but must be (rows, dim) or (dim,)")


@allocating
def as_rows(values: RowsLike, name: str) -> tuple[NDArray[Any], bool]:
    """A matrix of an element type, copied only if it must be, and whether `values` was a lone row."""
    on_host = to_host(values)
    try:
        given = np.asarray(on_host)
    except ValueError as error:
        raise InvalidInputError(f"the {name} are not rows of one length: {error}") from None
    if given.dtype.kind not in "fiub":
        raise InvalidInputError(f"the {name} have dtype {given.dtype}, but must be real numbers")
    check_shape(given.shape, name)
    lone = given.ndim == 1
    rows = given[np.newaxis] if lone else given
    if rows.dtype.type in ELEMENTS:
        in_place = rows.flags.c_contiguous and rows.flags.aligned and rows.dtype.isnative
        return (rows if in_place else rows.astype(rows.dtype.type, order="C")), lone
    try:
        with np.errstate(over="raise"):
            return rows.astype(np.float32, order="C"), lone
    except FloatingPointError:
        row, column = np.argwhere(np.abs(rows) > np.finfo(np.float32).max)[0]
        found = f"row {row} of the {name} has {rows[row, column]} in column {column}"
        raise InvalidInputError(f"{found}, which does not fit a float32") from None


@allocating
def as_ids(values: IdsLike) -> NDArray[np.uint64]:
    """Ids from an array, any other iterable, or a lone integer. Nothing is rounded or wrapped."""
    given = to_host(values)
    if hasattr(given, "__array__") and np.asarray(given).dtype != object:
        return _ids_of_array(np.atleast_1d(np.asarray(given)))
    # NumPy would make floats of a list that has ids on both sides of 2**63.
    listed = list(given) if isinstance(given, Iterable) else [given]
    try:
        if not {bool, np.bool_}.isdisjoint(map(type, listed)):
            raise TypeError("a mask is not a list of ids")
        return np.array(array.array("Q", map(operator.index, listed)), np.uint64)
    except (TypeError, OverflowError) as error:
        raise InvalidInputError(f"ids must be integers from 0 to {MAX_U64}: {error}") from None


def _ids_of_array(ids: NDArray[Any]) -> NDArray[np.uint64]:
    if ids.ndim != 1:
        raise InvalidInputError(f"the ids have shape {ids.shape}, but must have one dimension")
    if ids.size and ids.dtype.kind not in "iu":
        raise InvalidInputError(f"the ids have dtype {ids.dtype}, but must be integers")
    if ids.size and ids.dtype.kind == "i" and ids.min() < 0:
        raise InvalidInputError(f"id {ids.min()} at position {ids.argmin()} is negative")
    return ids.astype(np.uint64, order="C", copy=not ids.flags.aligned)
