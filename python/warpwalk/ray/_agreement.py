"""Checks that shards make one index: they are of one kind, and no id is in two.

The ids are cut into ranges of about equal size, and each shard's worker sorts one. So none passes through the
caller, and no process holds many more than a shard's.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InvalidInputError, allocating
from ._waiting import call_all

_SAMPLES = 1024
"""How many ids of each shard show where to cut."""

_Ids = NDArray[np.uint64]


def check_agreement(shards: Sequence[Sequence[Any]], drafts: Mapping[int, str], timeout: float) -> None:
    """`drafts` has the token of each shard whose draft is meant, and not the index in service."""
    calls = [(workers[0], drafts.get(shard)) for shard, workers in enumerate(shards)]
    infos, samples = zip(*call_all("describe", calls, timeout))
    for shard, info in enumerate(infos):
        for noun, field in (("dimension", "dim"), ("metric", "metric"), ("attributes", "attributes")):
            if (found := getattr(info, field)) != (wanted := getattr(infos[0], field)):
                raise InvalidInputError(f"shard {shard} has {noun} {found}, but shard 0 has {wanted}")
    sample = np.sort(np.concatenate(samples))
    if len(shards) == 1 or not len(sample):
        return
    cuts = sample[np.arange(1, len(shards)) * len(sample) // len(shards)]
    ranges = zip(*call_all("cut_ids", [(*call, cuts) for call in calls], timeout))
    sorts = [(workers[0], list(parts)) for workers, parts in zip(shards, ranges)]
    if repeat := next(filter(None, call_all("find_repeat", sorts, timeout)), None):
        raise InvalidInputError("id {} is in both shard {} and shard {}".format(*repeat))


def sample_of(ids: _Ids) -> _Ids:
    return ids[:: len(ids) // _SAMPLES + 1].copy()


@allocating
def first_repeat(parts: Sequence[_Ids]) -> tuple[int, int, int] | None:
    """The least id that is in two parts, and which those are."""
    ids = np.concatenate(parts)
    ids.sort()
    if not len(repeats := ids[1:][ids[1:] == ids[:-1]]):
        return None
    first, second, *_ = (shard for shard, part in enumerate(parts) if repeats[0] in part)
    return int(repeats[0]), first, second
