"""Builds shards beside those in service. One replica builds each and saves it as a draft, which the others load."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._options import Metric
from ._files import hand_on_rights, rename, writing
from ._manifest import draft_file, new_token, shard_file
from ._source import Source
from ._waiting import call_all


class Rollout:
    def __init__(
        self, directory: Path, shards: Sequence[Sequence[Any]], sources: Mapping[int, Source]
    ) -> None:
        self.token = new_token()
        self._shards, self._sources = shards, sources
        self._workers = [worker for shard in sources for worker in shards[shard]]
        self._drafts = {
            draft_file(directory, shard, self.token): shard_file(directory, shard).resolve()
            for shard in sources
        }

    def build(self, metric: Metric, seed: int, dim: int | None, timeout: float) -> None:
        for draft, file in self._drafts.items():
            with writing(file):
                hand_on_rights(file, draft)
        builds = [
            (self._shards[shard][0], self.token, source, metric, seed, dim)
            for shard, source in self._sources.items()
        ]
        call_all("build_draft", builds, timeout)
        call_all("load_draft", [(worker, self.token) for worker in self._workers], timeout)

    def rename(self) -> None:
        for draft, file in self._drafts.items():
            rename(draft, file)

    def discard(self) -> None:
        for worker in self._workers:
            worker.discard.remote(self.token)
        for draft in self._drafts:
            with suppress(OSError):
                draft.unlink()
