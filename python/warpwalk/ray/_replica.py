"""One copy of one shard, kept in step with the manifest.

Ray may deliver a call twice, or after later ones. So each names the manifest that it was made under, and what
it changes comes from a file that only lasts as long as its write.
"""

import logging
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import Advice, ConflictError, Error, FileError
from .._index import Index
from . import _journal
from ._files import exists
from ._journal import Change
from ._manifest import Manifest, draft_file, journal_file, shard_file

_log = logging.getLogger("warpwalk.ray")

_IDS_A_LOOKUP = 16_384
"""A look-up copies the rows that it finds."""


class _Staged(NamedTuple):
    """A write that is in memory, and not yet known to be committed."""

    token: str
    undo: list[Change]


class Replica:
    def __init__(self, directory: Path, shard: int, load: Callable[[Path], Index]) -> None:
        self._directory, self._shard, self._load = directory, shard, load
        self._lock = threading.RLock()
        self._index: Index | None = None
        self._version = 0
        self._staged: _Staged | None = None
        self.draft: tuple[str, Index] | None = None
        """The index of a rollout, under its token, until that is committed."""

    def index(self) -> Index:
        """The index in service, which is loaded if there is none."""
        if (index := self._index) is not None:
            return index
        with self._lock:
            return self._reload() if self._index is None else self._index

    def drafted(self, token: str) -> Index | None:
        held = self.draft
        return held[1] if held and held[0] == token else None

    def follow(self, manifest: Manifest) -> Index:
        """Comes to hold what `manifest` says, or something later. If that fails, it serves nothing."""
        with self._lock:
            try:
                if self._step(manifest):
                    return self.index()
            except BaseException as error:
                self._index = None
                if not isinstance(error, Error) or error.advice is Advice.RETIRE_DEVICE:
                    raise
                _log.warning("shard %d could not follow a write, and is loaded again: %s", self._shard, error)
            index = self._reload()
            if self._version < manifest.version:
                self._index = None
                raise FileError(f"this node sees {self._directory} as it was before the last write")
            return index

    def holds(self, manifest: Manifest, ids: NDArray[np.uint64]) -> NDArray[np.bool_]:
        index = self.follow(manifest)
        parts = (index.get(ids[first : first + _IDS_A_LOOKUP]) for first in range(0, len(ids), _IDS_A_LOOKUP))
        return np.fromiter((row is not None for part in parts for row in part), np.bool_, len(ids))

    def stage(self, manifest: Manifest, token: str) -> None:
        """Makes a write that is to come after `manifest`, and keeps the means to take it back."""
        with self._lock:
            index = self.follow(manifest)
            if self._version != manifest.version or not (change := self._journalled(token)):
                raise FileError(f"this node does not see {journal_file(self._directory, token)}")
            staged = _Staged(token, _undoing(change, index))
            change.apply(index)
            self._staged = staged

    def save(self, manifest: Manifest) -> None:
        """Puts the last write in the shard's file."""
        with self._lock:
            index = self.follow(manifest)
            if self._version != manifest.version:
                return
            file = shard_file(self._directory, self._shard)
            try:
                index.save_changes(file)
            except ConflictError as error:
                # A worker that was given up for dead may have saved this write after all.
                _log.warning("shard %d is loaded again: %s", self._shard, error)
                del index
                self._reload().save_changes(file)

    def _step(self, manifest: Manifest) -> bool:
        """Follows `manifest` with no load, and says whether it could."""
        if manifest.version < self._version:
            return self._index is not None
        is_changed = self._shard in manifest.changed
        if is_changed and (draft := self.drafted(manifest.last)) is not None:
            self._index, self._version, self._staged, self.draft = draft, manifest.version, None, None
        if self._index is None or manifest.version > self._version + 1:
            return False
        is_due = is_changed and manifest.version > self._version
        staged, self._staged = self._staged, None
        if not (staged and staged.token == manifest.last):
            for undo in staged.undo if staged else []:
                undo.apply(self._index)
            if is_due:
                if manifest.is_rollout or not (change := self._journalled(manifest.last)):
                    return False
                change.apply(self._index)
        self._version = manifest.version
        return True

    def _reload(self) -> Index:
        self._index, self._staged = None, None
        manifest, change = Manifest.read(self._directory), None
        source = file = shard_file(self._directory, self._shard)
        if self._shard in manifest.changed:
            if not manifest.is_rollout:
                change = self._journalled(manifest.last)
            elif exists(draft := draft_file(self._directory, self._shard, manifest.last)):
                source = draft
        index = self._load(source)
        if change and Manifest.read(self._directory) == manifest:
            change.apply(index)
        elif change:
            # It was saved meanwhile, and must not be made again over a later write.
            del index
            index = self._load(file)
        self._index, self._version = index, manifest.version
        return index

    def _journalled(self, token: str) -> Change | None:
        return _journal.read(journal_file(self._directory, token), self._shard)


def _undoing(change: Change, index: Index) -> list[Change]:
    found = index.get(change.ids, attributes=True)
    is_old, old = np.array([row is not None for row in found]), [row for row in found if row is not None]
    undo = [Change(change.ids[~is_old])]
    if old:
        attributes = {name: [row.attributes[name] for row in old] for name in change.attributes}
        undo.append(Change(change.ids[is_old], np.stack([row.vector for row in old]), attributes))
    return undo
