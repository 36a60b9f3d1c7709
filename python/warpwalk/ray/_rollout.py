"""Builds shards and puts them in service, in two phases, so that a failure changes nothing.

1. One replica builds a shard and saves it as a draft, which the others load. All still serve the old rows.
2. The draft is renamed to the shard's file, which decides the matter, and the replicas change over.
"""

import os
import stat
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import ray

from .._errors import Error, FileError
from .._options import Metric
from ._source import Source
from ._waiting import call_all, persistent, result


class Shard(NamedTuple):
    path: Path
    workers: Sequence[Any]
    source: Source


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def roll_out(shards: Sequence[Shard], metric: Metric, seed: int, dim: int | None, timeout: float) -> None:
    files = [shard.path.resolve() for shard in shards]
    # NFS caches a look-up that missed, for up to a minute. No node has looked for a new name.
    drafts = [file.with_name(f".{file.name}.{uuid.uuid4().hex}") for file in files]
    pairs = list(zip(shards, drafts))
    replicas = [(worker, draft) for shard, draft in pairs for worker in shard.workers]
    try:
        for file, draft in zip(files, drafts):
            with writing(file):
                _hand_on_rights(file, draft)
        builds = [(shard.workers[0], draft, shard.source, metric, seed, dim) for shard, draft in pairs]
        call_all("build_draft", builds, timeout)
        call_all("load_draft", replicas, timeout)
        for file, draft in zip(files, drafts):
            with writing(file):
                _rename(draft, file)
    except BaseException:
        for worker, draft in replicas:
            worker.discard.remote(draft)
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()
        raise
    _change_over(replicas, timeout)


def _hand_on_rights(file: Path, draft: Path) -> None:
    """Starts the draft with the old file's owner and mode, which a save to it keeps."""
    if file.exists():
        old = file.stat()
        draft.touch(0o600)
        with suppress(PermissionError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
        draft.chmod(stat.S_IMODE(old.st_mode))


def _rename(draft: Path, file: Path) -> None:
    draft.replace(file)
    # The file is replaced, also where a directory cannot be synced.
    with suppress(OSError):
        directory = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


def _change_over(replicas: Sequence[tuple[Any, Path]], timeout: float) -> None:
    """A replica that does not confirm is restarted, so that it too serves the new file."""
    calls = {persistent(worker.serve_draft).remote(draft): worker for worker, draft in replicas}
    ended, unconfirmed = ray.wait(list(calls), num_returns=len(calls), timeout=timeout)
    for call in ended:
        try:
            result(call)
        except Error:
            unconfirmed.append(call)
    for call in unconfirmed:
        ray.kill(calls[call], no_restart=False)
