"""Checks a write as one `Index` would, and splits it among the shards."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._arrays import as_ids, as_rows
from .._attributes import Values
from .._errors import InvalidInputError, allocating
from .._options import Placement, Recipe
from .._results import Info
from ._journal import Change

NOWHERE = -1
"""The home of an id that no shard has."""


class Batch(NamedTuple):
    ids: NDArray[np.uint64]
    rows: NDArray[Any]
    columns: list[Values]
    replace: bool


@allocating
def check(batch: Batch, homes: NDArray[np.int64], infos: Sequence[Info]) -> None:
    """A shard would refuse its own part too, but only once others had shown theirs, and by another row number."""
    ids, rows, columns, replace = batch
    if rows.shape[1] != infos[0].dim:
        raise InvalidInputError(f"row 0 has dimension {rows.shape[1]}, but the index has {infos[0].dim}")
    # Ray does not align the arrays of a small call.
    aligned = [
        column._replace(values=column.values.copy()) if isinstance(column.values, np.ndarray) else column
        for column in columns
    ]
    for element in {info.element for info in infos}:
        # A builder checks the values as it gathers them. This one never builds.
        recipe, placement = Recipe(infos[0].metric, 0, element, None), Placement("cpu", False, False, False)
        _native.Builder(recipe, placement, None).add(as_rows(rows, "vectors")[0], as_ids(ids), aligned)
    _, firsts, places = np.unique(ids, return_index=True, return_inverse=True)
    if len(repeats := np.flatnonzero(firsts[places] != np.arange(len(ids)))):
        row = repeats[0]
        raise InvalidInputError(f"row {row} repeats id {ids[row]} of row {firsts[places[row]]}")
    if not replace and len(held := np.flatnonzero(homes != NOWHERE)):
        row = held[0]
        raise InvalidInputError(f"row {row} has id {ids[row]}, which shard {homes[row]} has already")
    if len(ids):
        _check_columns(columns, infos[0].attributes, np.flatnonzero(homes == NOWHERE))


def _check_columns(columns: list[Values], types: Mapping[str, str], new_rows: NDArray[np.int64]) -> None:
    for name, given, _ in columns:
        if name not in types:
            raise InvalidInputError(f"the index has no attribute {name!r}, only {list(types)}")
        if given != types[name] and (given, types[name]) != ("integers", "floats"):
            raise InvalidInputError(f"attribute {name!r} holds {types[name]}, but was given {given}")
    if len(new_rows) and (lacking := types.keys() - {column.name for column in columns}):
        raise InvalidInputError(f"row {new_rows[0]} is new, so it needs attribute {min(lacking)!r}")


@allocating
def split_rows(batch: Batch, homes: NDArray[np.int64], lens: Sequence[int]) -> dict[int, Change]:
    """An old row stays in its shard, and new ones go to the emptiest."""
    homes, is_new = homes.copy(), homes == NOWHERE
    homes[is_new] = np.repeat(np.arange(len(lens)), _shares(lens, int(is_new.sum())))
    return {
        shard: Change(
            batch.ids[at], batch.rows[at], {name: _taken(all, at) for name, _, all in batch.columns}
        )
        for shard, at in _positions(homes).items()
    }


@allocating
def split_ids(ids: NDArray[np.uint64], homes: NDArray[np.int64]) -> dict[int, Change]:
    return {shard: Change(ids[at]) for shard, at in _positions(homes).items() if shard != NOWHERE}


def _shares(lens: Sequence[int], count: int) -> list[int]:
    """How many of `count` rows each shard takes, to leave them as level as can be."""
    takers = sorted(range(len(lens)), key=lens.__getitem__)
    total = count + sum(lens)
    while lens[takers[-1]] > total // len(takers):
        total -= lens[takers.pop()]
    level, spare = divmod(total, len(takers))
    shares = [0] * len(lens)
    for rank, shard in enumerate(takers):
        shares[shard] = level + (rank < spare) - lens[shard]
    return shares


def _positions(homes: NDArray[np.int64]) -> dict[int, NDArray[np.int64]]:
    return {shard: np.flatnonzero(homes == shard) for shard in np.unique(homes).tolist()}


def _taken(values: Any, positions: NDArray[np.int64]) -> list[Any]:
    return values[positions].tolist() if isinstance(values, np.ndarray) else [values[at] for at in positions]
