"""What calls on an index return."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._options import Metric, Plan


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Each query's hits, nearest first. For a lone query of shape (dim,), the first axis is left out.

    A query may have fewer than `k` hits: the rest of its row holds the id 2**64 - 1, at distance infinity.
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


@dataclass(frozen=True)
class Info:
    """What an index holds, and where."""

    len: int
    """The number of rows."""
    removed: int
    """The number of removed rows that are still stored."""
    dim: int
    element: str
    """The type of the stored values: `f32`, `f16`, `i8` or `u8`."""
    metric: Metric
    degree: int
    """The most edges that a row has in the graph."""
    effort: float
    """The effort of a search that names none."""
    seed: int
    built_on: str
    backend: str
    """What holds the index: `cpu` or `cuda:N`."""


@dataclass(frozen=True)
class Tuning:
    """The new default effort, the recall that it gave, and the plan that it takes."""

    effort: float
    recall: float
    plan: Plan


def padded(columns: tuple[Any, ...], k: int, lone: bool = False) -> Neighbors:
    """Shapes what the native module gives for lists of `k` places."""
    ids, distances, counts, backend, plan = columns
    batch = () if lone else counts.shape
    return Neighbors(
        ids.reshape(*batch, k), distances.reshape(*batch, k), counts.reshape(batch), backend, plan
    )


def ragged(columns: tuple[Any, ...], cut_short: NDArray[np.bool_]) -> RadiusNeighbors:
    """Splits what the native module gives for lists of any length."""
    ids, distances, counts, backend, plan = columns
    ends = np.cumsum(counts, dtype=np.int64)
    return RadiusNeighbors(
        np.split(ids, ends)[:-1], np.split(distances, ends)[:-1], counts, cut_short, backend, plan
    )
