"""Turns the caller's attributes, and what a filter compares them with, into what the native module takes."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidInputError, allocating
from ._libraries import to_host

AttributeType = Literal["integers", "floats", "strings", "tags"]
AttributesLike: TypeAlias = Mapping[str, Any]
Value: TypeAlias = int | float | str

_INTEGERS = range(-(2**63), 2**63)
_SET = set | frozenset
_NUMBER = int | float | np.integer | np.floating | np.bool_


class Values(NamedTuple):
    name: str
    type: AttributeType
    values: NDArray[Any] | list[str] | list[list[str]]


def as_value(name: str, value: object) -> Value:
    if isinstance(value, str):
        return value
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, _NUMBER) and int(value) in _INTEGERS:
        return int(value)
    raise InvalidInputError(
        f"attribute {name!r} cannot be compared with {value!r}: use a string, a float or a 64-bit integer"
    )


@allocating
def as_attributes(attributes: AttributesLike | None, rows: int | None) -> list[Values]:
    """If the number of `rows` is known, a lone number, string or set stands for them all."""
    if attributes is None:
        return []
    if not hasattr(attributes, "items"):
        raise InvalidInputError("the attributes must be a dict of columns, by name")
    return [_column(name, to_host(given), rows) for name, given in attributes.items()]


def _column(name: object, given: Any, rows: int | None) -> Values:
    if not isinstance(name, str):
        raise InvalidInputError(f"the name of attribute {name!r} is not a string")
    if rows is not None and isinstance(given, str | _SET | _NUMBER):
        given = [given] * rows
    if hasattr(given, "__array__"):
        given = np.asarray(given)
        if given.dtype.kind in "biuf":
            return _numbers(name, given)
        if given.dtype.kind in "mM":
            raise InvalidInputError(f"attribute {name!r} has dtype {given.dtype}: give times as numbers")
        given = given.tolist()
    if isinstance(given, str | bytes | _SET | Mapping) or not isinstance(given, Iterable):
        raise InvalidInputError(f"attribute {name!r} must have a value for each row")
    values = list(given)
    if not values or isinstance(values[0], _NUMBER):
        _check_rows(name, values, (isinstance(value, _NUMBER) for value in values), "a number")
        is_whole = not any(isinstance(value, float | np.floating) for value in values)
        if is_whole:
            _check_rows(name, values, (int(value) in _INTEGERS for value in values), "a 64-bit integer")
        return _numbers(name, np.array(values, np.int64 if is_whole else np.float64))
    if isinstance(values[0], str):
        _check_rows(name, values, (isinstance(value, str) for value in values), "a string")
        return Values(name, "strings", values)
    sets: list[list[Any]] = [
        list(tags) if isinstance(tags, list | tuple | _SET | np.ndarray) else [None] for tags in values
    ]
    wanted = "a set of strings" if sets[0] != [None] else "a number, a string or a set of strings"
    _check_rows(name, values, (all(isinstance(tag, str) for tag in tags) for tags in sets), wanted)
    return Values(name, "tags", sets)


def _numbers(name: str, values: NDArray[Any]) -> Values:
    if values.ndim != 1:
        raise InvalidInputError(f"attribute {name!r} has shape {values.shape}, but must have one dimension")
    if values.dtype.kind == "f":
        return Values(name, "floats", np.require(values, np.float64, ["C", "A"]))
    if values.dtype == np.uint64 and values.size and int(values.max()) not in _INTEGERS:
        _check_rows(name, values, (int(value) in _INTEGERS for value in values), "a 64-bit integer")
    return Values(name, "integers", np.require(values, np.int64, ["C", "A"]))


def _check_rows(name: str, values: Any, are_right: Iterable[bool], wanted: str) -> None:
    for row, is_right in enumerate(are_right):
        if not is_right:
            raise InvalidInputError(
                f"row {row} has {values[row]!r} for attribute {name!r}, which is not {wanted}"
            )
