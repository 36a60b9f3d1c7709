"""`shards.json`, which says what an index holds: its shards' files, and its last write.

Replacing it commits a write. Until that write is in the shards' files too, its journal or draft exists.
"""

from __future__ import annotations

import dataclasses
import json
import uuid
from collections.abc import Iterable
from pathlib import Path

from .._arrays import as_whole
from .._errors import ConflictError, CorruptError, FileError
from ._files import creating, rename

NAME = "shards.json"


def new_token() -> str:
    """Names a write's files. NFS caches a look-up that missed, and no node has looked for a new name."""
    return uuid.uuid4().hex


def shard_file(directory: Path, shard: int) -> Path:
    return directory / f"shard-{shard:05}.warpwalk"


def draft_file(directory: Path, shard: int, token: str) -> Path:
    file = shard_file(directory, shard).resolve()
    return file.with_name(f".{file.name}.{token}")


def journal_file(directory: Path, token: str) -> Path:
    return directory / f"write-{token}.journal"


@dataclasses.dataclass(frozen=True)
class Manifest:
    shards: int
    version: int = 0
    """How many writes there have been."""
    writer: str = ""
    """The `build` or `open` through which the last one came."""
    last: str = ""
    """Its token."""
    changed: tuple[int, ...] = ()
    """The shards that it changed."""
    is_rollout: bool = False
    """Whether it left drafts of those shards, and no journal."""
    written: tuple[int, ...] = ()
    """The shards that differ from their sources."""

    @classmethod
    def read(cls, directory: Path) -> Manifest:
        path = directory / NAME
        try:
            found = cls(**json.loads(path.read_bytes()))
            last_shard = as_whole(found.shards, "shards", 1) - 1
            return dataclasses.replace(
                found,
                version=as_whole(found.version, "version"),
                # It becomes part of a path.
                last=bytes.fromhex(found.last).hex(),
                changed=tuple(as_whole(shard, "a shard", most=last_shard) for shard in found.changed),
                written=tuple(as_whole(shard, "a shard", most=last_shard) for shard in found.written),
            )
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, TypeError) as error:
            raise CorruptError(f"{path} does not describe a sharded index: {error}") from None

    def commit(self, directory: Path) -> None:
        draft = directory / f".{NAME}.draft"
        with creating(draft, like=directory / NAME) as file:
            file.write(json.dumps(dataclasses.asdict(self)).encode())
        rename(draft, directory / NAME)

    def after(self, writer: str, token: str, shards: Iterable[int], is_rollout: bool = False) -> Manifest:
        """What it says once that write is made."""
        changed = set(shards)
        written = set(self.written) - changed if is_rollout else set(self.written) | changed
        return Manifest(
            self.shards, self.version + 1, writer, token, (*sorted(changed),), is_rollout, (*sorted(written),)
        )

    def check_unwritten(self, shard: int) -> None:
        if shard in self.written:
            raise ConflictError(
                f"rows of shard {shard} were added, replaced or removed since it was built, "
                "and a new shard would undo that: pass discard_writes=True"
            )
