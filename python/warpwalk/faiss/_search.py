"""Searches with no cap on their hits, in warpwalk's terms: by key, and smaller is nearer."""

from typing import NamedTuple

import numpy as np

from .._filter import Filter
from .._index import Index
from .._options import MAX_K
from .._results import RadiusNeighbors
from ._arrays import Floats, Int64s, Keys
from ._errors import CallError

MOST_TIES = 256
"""How far past `k` an exact search looks for rows that tie with its last hit."""

_MOST_DISTANCES = 1 << 22
"""How many are held at a time, where a search needs those of all rows."""


class Scope(NamedTuple):
    """The rows that a search may return, both as keys and as a filter."""

    store: Index
    recall: float
    keys: Keys
    filter: Filter | None


def check_recall(recall: float | None) -> None:
    if recall is not None and not 0.5 <= recall <= 1:
        raise CallError(f"recall is {recall}, but must be from 0.5 to 1")


def nearest(scope: Scope, queries: Floats, k: int) -> tuple[Floats, Keys]:
    """Up to `k` columns of hits, in which ties go to the lower key. Padding is at distance infinity."""
    k = max(1, min(k, len(scope.keys)))
    if k + MOST_TIES > MAX_K:
        return _nearest_of_all(scope, queries, k)
    if scope.recall < 1:
        return _search(scope, queries, k)
    distances, keys = _search(scope, queries, k + 1)
    tied = distances[:, k] == distances[:, k - 1]
    if len(scope.keys) > k and tied.any():
        keys[tied] = _search(scope, queries[tied], k + MOST_TIES)[1][:, : k + 1]
    return distances[:, :k], keys[:, :k]


def within(scope: Scope, queries: Floats, radius: float) -> tuple[Int64s, Floats, Keys]:
    """The query, distance and key of each hit at most `radius` away, in order of query and then of key."""
    found = scope.store.search_radius(queries, radius, recall=scope.recall, filter=scope.filter)
    parts = [_hits(found, np.flatnonzero(~found.cut_short), np.arange(len(queries)))]
    if len(cut := np.flatnonzero(found.cut_short)):
        for block in _blocks(scope.keys):
            found = scope.store.search_radius(queries[cut], radius, filter=block)
            parts.append(_hits(found, np.arange(len(cut)), cut))
    owners, distances, keys = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((keys, owners))
    return owners[order], distances[order], keys[order]


def _hits(found: RadiusNeighbors, lists: Int64s, owners: Int64s) -> tuple[Int64s, Floats, Keys]:
    return (
        np.repeat(owners[lists], found.counts[lists]),
        np.concatenate([np.empty(0, np.float32), *(found.distances[at] for at in lists)]),
        np.concatenate([np.empty(0, np.uint64), *(found.ids[at] for at in lists)]),
    )


def _search(scope: Scope, queries: Floats, k: int) -> tuple[Floats, Keys]:
    found = scope.store.search(queries, k, recall=scope.recall, filter=scope.filter)
    distances, keys = found.distances, found.ids
    if (tied := (distances[:, 1:] == distances[:, :-1]).any(axis=1)).any():
        keys[tied] = np.take_along_axis(keys[tied], np.lexsort((keys[tied], distances[tied])), axis=1)
    return distances, keys


def _nearest_of_all(scope: Scope, queries: Floats, k: int) -> tuple[Floats, Keys]:
    distances, keys = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.uint64)
    blocks, step = _blocks(scope.keys), max(1, _MOST_DISTANCES // len(scope.keys))
    for first in range(0, len(queries), step):
        some = slice(first, first + step)
        parts = [scope.store.search(queries[some], MAX_K, plan="exact", filter=block) for block in blocks]
        all_distances = np.hstack([part.distances for part in parts])
        all_keys = np.hstack([part.ids for part in parts])
        order = np.lexsort((all_keys, all_distances))[:, :k]
        distances[some] = np.take_along_axis(all_distances, order, axis=1)
        keys[some] = np.take_along_axis(all_keys, order, axis=1)
    return distances, keys


def _blocks(keys: Keys) -> list[Filter]:
    """Splits the rows so that one search can return all of a block. Together, these make one pass."""
    return [Filter.allow(keys[first : first + MAX_K]) for first in range(0, len(keys), MAX_K)]
