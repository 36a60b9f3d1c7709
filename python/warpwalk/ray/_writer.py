"""The Ray actor through which every write passes, one at a time, whichever handle it comes from.

1. Every replica confirms that it is up to date, and says which of the ids it has. The write is checked.
2. It goes into a journal, and the replicas of its shards take its new rows. If one cannot, all take them back.
3. The manifest is replaced. That decides the matter: a replica that starts later replays the journal.
4. The replicas confirm. The first of each shard saves its changes, and the journal is deleted.

A rollout brings a draft in place of a journal. The actor keeps nothing that it could lose.
"""

import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from .._errors import ConflictError, Error
from .._results import Info
from . import _journal
from ._agreement import check_agreement
from ._errors import WriteInDoubtError
from ._files import exists, locked, rename, writing
from ._journal import Change
from ._manifest import Manifest, draft_file, journal_file, new_token, shard_file
from ._routing import NOWHERE, Batch, check, split_ids, split_rows
from ._waiting import call_all, confirm

_log = logging.getLogger("warpwalk.ray")

_LOCK = ".shards.lock"
_NO_IDS = np.empty(0, np.uint64)


def worker_names(opening: str, shards: int, replicas: int) -> list[list[str]]:
    """The writer finds its workers by name: Ray logs an error if handles are among an actor's arguments."""
    return [[f"warpwalk-{opening}-{shard}-{copy}" for copy in range(replicas)] for shard in range(shards)]


class Writer:
    """Writes through the workers of one `opening`: a call of `build` or `open`, which found `first`."""

    def __init__(self, directory: Path, opening: str, first: Manifest, replicas: int, timeout: float) -> None:
        self._directory, self._opening, self._first, self._timeout = directory, opening, first, timeout
        self._shards = [
            list(map(ray.get_actor, names)) for names in worker_names(opening, first.shards, replicas)
        ]
        if ray.get_runtime_context().was_current_actor_reconstructed:
            # Ray gives up for good on an actor whose constructor raises. The next write does this too.
            with suppress(Error), locked(directory / _LOCK, timeout):
                self._settle(range(first.shards))

    def put(self, batch: Batch, timeout: float) -> None:
        with self._turn(timeout) as manifest:
            infos, homes = self._locate(manifest, batch.ids)
            check(batch, homes, infos)
            self._write(manifest, split_rows(batch, homes, [info.len for info in infos]))

    def remove(self, ids: NDArray[np.uint64], timeout: float) -> int:
        with self._turn(timeout) as manifest:
            ids = np.unique(ids)
            changes = split_ids(ids, self._locate(manifest, ids)[1])
            self._write(manifest, changes)
            return sum(len(change.ids) for change in changes.values())

    def replace(self, shard: int, token: str, discard_writes: bool, timeout: float) -> None:
        """Puts the draft `token` in service."""
        with self._turn(timeout) as manifest:
            if not discard_writes:
                manifest.check_unwritten(shard)
            self._locate(manifest, _NO_IDS)
            call_all("load_draft", [(worker, token) for worker in self._shards[shard]], timeout)
            check_agreement(self._shards, {shard: token}, timeout)
            self._publish(manifest.after(self._opening, token, [shard], is_rollout=True))

    @contextmanager
    def _turn(self, timeout: float) -> Iterator[Manifest]:
        self._timeout = timeout
        with locked(self._directory / _LOCK, timeout):
            manifest = Manifest.read(self._directory)
            if manifest.version != self._first.version and manifest.writer != self._opening:
                raise ConflictError(
                    f"{self._directory} was written through another build or open since this one, whose workers "
                    "lack those writes: share that handle, or open it again"
                )
            # The manifest can name only one write that the files lack.
            self._save(manifest)
            yield manifest

    def _locate(self, manifest: Manifest, ids: NDArray[np.uint64]) -> tuple[list[Info], NDArray[np.int64]]:
        """What each shard holds, and which has each id."""
        calls = [(workers[0], manifest, ids) for workers in self._shards]
        calls += [(worker, manifest, _NO_IDS) for workers in self._shards for worker in workers[1:]]
        infos, held = zip(*call_all("locate", calls, self._timeout)[: len(self._shards)])
        homes = np.full(len(ids), NOWHERE)
        for shard, positions in enumerate(held):
            homes[positions] = shard
        return list(infos), homes

    def _write(self, manifest: Manifest, changes: Mapping[int, Change]) -> None:
        if not changes:
            return
        token = new_token()
        # A removal needs next to no room, and could be taken back only from a copy of its rows.
        staging = [shard for shard, change in changes.items() if change.rows is not None]
        try:
            like = shard_file(self._directory, min(changes))
            _journal.write(journal_file(self._directory, token), changes, like)
            call_all("stage", [(worker, manifest, token) for worker in self._workers(staging)], self._timeout)
        except Exception:
            self._settle(staging, manifest)
            raise
        self._publish(manifest.after(self._opening, token, changes))

    def _publish(self, manifest: Manifest) -> None:
        try:
            manifest.commit(self._directory)
        except Error as error:
            # The failure may have come after the rename.
            is_refused = False
            with suppress(Error):
                is_refused = self._settle(manifest.changed) != manifest
            if is_refused:
                raise
            raise WriteInDoubtError(
                f"the write may have been made, and may not outlast a crash: {error}"
            ) from None
        confirm(self._workers(manifest.changed), manifest, self._timeout)
        try:
            self._save(manifest)
        except Exception as error:  # noqa: BLE001 (the caller must not take the write for refused)
            _log.warning("a write is committed, and the next must first save it in its shards: %s", error)

    def _save(self, manifest: Manifest) -> None:
        """Brings the shards' files up to `manifest`, and deletes every journal."""
        if manifest.is_rollout:
            for shard in manifest.changed:
                if exists(draft := draft_file(self._directory, shard, manifest.last)):
                    rename(draft, shard_file(self._directory, shard).resolve())
        elif manifest.changed and exists(journal_file(self._directory, manifest.last)):
            call_all(
                "save", [(self._shards[shard][0], manifest) for shard in manifest.changed], self._timeout
            )
        self._delete_journals(but=None)

    def _settle(self, shards: Iterable[int], manifest: Manifest | None = None) -> Manifest:
        """After a write was cut short, has these shards' replicas hold just what was committed."""
        manifest = manifest or Manifest.read(self._directory)
        try:
            # First, so that a call that is still on its way finds nothing to stage.
            self._delete_journals(but=journal_file(self._directory, manifest.last))
        finally:
            confirm(self._workers(shards), manifest, self._timeout)
        return manifest

    def _delete_journals(self, but: Path | None) -> None:
        for journal in self._directory.glob(journal_file(self._directory, "[0-9a-f]" * 32).name):
            if journal != but:
                with writing(journal):
                    journal.unlink(missing_ok=True)

    def _workers(self, shards: Iterable[int]) -> list[Any]:
        return [worker for shard in shards for worker in self._shards[shard]]
