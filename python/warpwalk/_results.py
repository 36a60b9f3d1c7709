"""What calls on an index return."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._attributes import AttributeType
from ._errors import allocating
from ._options import Metric, Plan


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Each query's hits, nearest first. For a lone query of shape (dim,), the first axis is left out.

    A query may have fewer than `k` hits: the rest of its row holds the id 2**63 - 1, at distance infinity.
    That id is out of range in any array or list. `mask` tells the hits from it.
    """

    ids: NDArray[np.uint64]
    """Of shape (queries, k)."""
    distances: NDArray[np.float32]
    """Of shape (queries, k), computed from the stored rows. Smaller is nearer."""
    counts: NDArray[np.uint32]
    """Of shape (queries,): how many hits each query has."""
    backend: str
    """What answered: `cpu` or `cuda:N`."""
    plan: Plan
    """How the hits were found."""
    scanned: int
    """How many queries a scan answered: all under the exact plan, else those that the graph could not serve."""

    @cached_property
    @allocating
    def mask(self) -> NDArray[np.bool_]:
        """Of shape (queries, k): True at each hit, and False at the padding."""
        return np.arange(self.ids.shape[-1]) < self.counts[..., np.newaxis]


@dataclass(frozen=True, eq=False)
class RadiusNeighbors:
    """The rows within a radius of each query, nearest first. A lone query counts as a batch of one."""

    ids: list[NDArray[np.uint64]]
    """An array for each query, as long as its hits."""
    distances: list[NDArray[np.float32]]
    counts: NDArray[np.uint32]
    cut_short: NDArray[np.bool_]
    """For each query, whether more than `max_hits` rows lay within the radius."""
    backend: str
    plan: Plan
    scanned: int


@dataclass(frozen=True)
class Info:
    """What an index holds, and where."""

    len: int
    """The number of rows."""
    removed: int
    """The number of slots that hold a removed row. Later rows take them."""
    dim: int
    element: str
    """The type of the stored values: `f32`, `f16`, `bf16`, `i8` or `u8`."""
    metric: Metric
    degree: int
    """The most edges that a row has in the graph."""
    recall: float | None
    """What a search aims at if it names no recall or effort. None once `tune` has fixed an effort."""
    effort: float
    """The effort that `tune` fixed. Before that it is 1, and no search uses it."""
    seed: int
    built_on: str
    backend: str
    """What holds the index: `cpu` or `cuda:N`."""
    attributes: dict[str, AttributeType] = field(hash=False)
    """The type of each attribute, by name."""


class Row(NamedTuple):
    """A stored row, with its attributes by name. Tags are a `frozenset`."""

    vector: NDArray[np.float32]
    attributes: dict[str, Any]


@dataclass(frozen=True)
class Tuning:
    """The new default effort, the recall that it gave, and the plan that it takes."""

    effort: float
    recall: float
    plan: Plan


def padded(columns: tuple[Any, ...], k: int, lone: bool = False) -> Neighbors:
    """Shapes what the native module gives for lists of `k` places."""
    ids, distances, counts, *origin = columns
    batch = () if lone else counts.shape
    return Neighbors(ids.reshape(*batch, k), distances.reshape(*batch, k), counts.reshape(batch), *origin)


@allocating
def ragged(columns: tuple[Any, ...], cut_short: NDArray[np.bool_]) -> RadiusNeighbors:
    """Splits what the native module gives for lists of any length."""
    ids, distances, counts, *origin = columns
    ends = np.cumsum(counts, dtype=np.int64)
    return RadiusNeighbors(
        np.split(ids, ends)[:-1], np.split(distances, ends)[:-1], counts, cut_short, *origin
    )


@allocating
def stored_rows(values: NDArray[np.float32], present: NDArray[np.bool_]) -> list[NDArray[np.float32] | None]:
    """Splits what the native module gives for rows, of which some may be missing."""
    rows = iter(values.reshape(np.count_nonzero(present), -1) if values.size else ())
    return [next(rows) if found else None for found in present]
