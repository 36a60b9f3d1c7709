"""Gets one answer from every shard, from whichever replica gives it, and merges them."""

import random
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import ray

from .._errors import Advice, Error, InvalidInputError, OutOfMemoryError, allocating
from .._results import Neighbors
from ._errors import MissingShardError
from ._waiting import persistent, result

_PAUSE = 0.05
"""Seconds between rounds, once every replica of a shard has failed."""


class Absent:
    """The workers that were lost or silent, and have not answered a ping since.

    Ray takes a second or more to fail a call to a restarting actor, which each search would otherwise wait out.
    """

    def __init__(self) -> None:
        self._pings: dict[Any, Any] = {}

    def add(self, worker: Any) -> None:
        if worker not in self._pings:
            self._pings[worker] = persistent(worker.__ray_ready__).remote()

    def __contains__(self, worker: Any) -> bool:
        if (ping := self._pings.get(worker)) is not None and ray.wait([ping], timeout=0)[0]:
            self._pings.pop(worker, None)
        return worker in self._pings


def gather(
    shards: Sequence[Sequence[Any]], ask: Callable[[Any], Any], absent: Absent, timeout: float
) -> list[Any]:
    """Calls `ask` with a replica of each shard, and with the next if that one fails or stays silent."""
    deadline, replicas = time.monotonic() + timeout, len(shards[0])
    first, tries = random.randrange(replicas), [0] * len(shards)
    turns = [sorted([*workers[first:], *workers[:first]], key=absent.__contains__) for workers in shards]
    pending: dict[Any, tuple[int, Any]] = {}
    answers: dict[int, Any] = {}
    failures: dict[int, Exception] = {}
    due = list(range(len(shards)))
    while missing := [shard for shard in range(len(shards)) if shard not in answers]:
        if (left := deadline - time.monotonic()) <= 0:
            cause = failures.get(missing[0])
            message = f"no replica of shard {', '.join(map(str, missing))} answered in {timeout:g} s"
            raise MissingShardError(f"{message}: {cause}" if cause else message) from cause
        for shard in due:
            worker = turns[shard][tries[shard] % replicas]
            pending[ask(worker)] = shard, worker
            tries[shard] += 1
        ready, _ = ray.wait(list(pending), timeout=min(left, timeout / replicas))
        due = [] if ready else [shard for shard in missing if tries[shard] < replicas]
        for _, worker in [] if ready else pending.values():
            absent.add(worker)
        for reference in ready:
            shard, worker = pending.pop(reference)
            try:
                answers[shard] = result(reference)
            except Error as error:
                if (
                    isinstance(error, InvalidInputError | OutOfMemoryError)
                    and error.advice is Advice.FIX_CALL
                ):
                    raise  # Another replica would do the same.
                if isinstance(error, MissingShardError):
                    absent.add(worker)
                failures[shard] = error
                if shard not in answers:
                    due.append(shard)
                    time.sleep(_PAUSE if tries[shard] >= replicas else 0)
    return [answers[shard] for shard in range(len(shards))]


@allocating
def merge(parts: Sequence[Neighbors], k: int) -> Neighbors:
    """The `k` nearest of all the parts' hits, ties by id."""
    ids = np.concatenate([part.ids for part in parts], axis=-1)
    distances = np.concatenate([part.distances for part in parts], axis=-1)
    # A hit may be at infinity too, with a higher id than the padding's.
    padding = ~np.concatenate([part.mask for part in parts], axis=-1)
    nearest = np.lexsort((ids, distances, padding))[..., :k]
    return Neighbors(
        np.take_along_axis(ids, nearest, axis=-1),
        np.take_along_axis(distances, nearest, axis=-1),
        np.asarray(np.minimum(sum(part.counts for part in parts), k), np.uint32),
        parts[0].backend,
        "exact" if all(part.plan == "exact" for part in parts) else "graph",
        max(part.scanned for part in parts),
    )
