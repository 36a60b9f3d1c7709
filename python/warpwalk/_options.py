"""Groups of keyword arguments, as the native module reads them."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from . import _native
from ._arrays import as_whole
from ._errors import InvalidInputError
from ._filter import Filter

Metric = Literal["l2", "cosine", "ip", "hamming"]
Plan = Literal["graph", "exact"]
Filters = Filter | Sequence[Filter] | None
PathLike = str | os.PathLike[str]

MAX_K = 16_384


class Placement(NamedTuple):
    device: str
    keep_host_copy: bool
    rows_on_host: bool
    rows_on_disk: bool


class Recipe(NamedTuple):
    metric: Metric
    seed: int
    element: str | None
    memory_budget: int | None


class Search(NamedTuple):
    k: int
    recall: float | None
    effort: float | None
    exact: bool | None
    filter: _native.Filter | None
    filter_each: list[_native.Filter] | None


def search_options(
    k: int, recall: float | None, effort: float | None, plan: Plan | None, filters: Filters
) -> Search:
    if plan not in (None, "graph", "exact"):
        raise InvalidInputError(f"unknown plan {plan!r}: use graph or exact")
    one, each = None, None
    if isinstance(filters, Filter):
        one = filters._native
    elif isinstance(filters, Sequence) and all(isinstance(item, Filter) for item in filters):
        each = [item._native for item in filters]
    elif filters is not None:
        raise InvalidInputError(
            "a filter is Filter.allow(ids), Filter.deny(ids), a test of col(name), or a list of one a query"
        )
    return Search(
        as_whole(k, "k", 1, MAX_K), recall, effort, None if plan is None else plan == "exact", one, each
    )
