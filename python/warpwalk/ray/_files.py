"""Makes files that outlast a crash, and takes turns at them."""

import errno
import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .._errors import Advice, ConflictError, Error, FileError

_CANNOT_SYNC = (errno.EACCES, errno.EBADF, errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)
"""A directory may be one that we cannot read, or on a file system that syncs none."""

_PAUSE = 0.05
"""Seconds between tries at a lock."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from None


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, it never takes a failure for a no."""
    try:
        path.stat()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from None
    return True


def hand_on_rights(model: Path, new: Path) -> None:
    """Starts `new` with the owner and mode of `model`, if there is one. A save to it keeps them."""
    if exists(model):
        old = model.stat()
        new.touch(0o600)
        with suppress(PermissionError):
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
        new.chmod(stat.S_IMODE(old.st_mode))


@contextmanager
def creating(path: Path, like: Path) -> Iterator[BinaryIO]:
    """A new file with the rights of `like`, synced at the end of the block."""
    with writing(path):
        path.unlink(missing_ok=True)
        mode = 0o600 if exists(like) else 0o666
        # Opened first, since those rights may forbid a write.
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            hand_on_rights(like, path)
            yield file
            file.flush()
            os.fsync(file.fileno())


def rename(draft: Path, file: Path) -> None:
    with writing(file):
        draft.replace(file)
        try:
            directory = os.open(file.parent, os.O_RDONLY)
            try:
                os.fsync(directory)
            finally:
                os.close(directory)
        except OSError as error:
            if error.errno not in _CANNOT_SYNC:
                raise


@contextmanager
def locked(path: Path, timeout: float) -> Iterator[None]:
    """The system frees the lock of a process that dies."""
    deadline = time.monotonic() + timeout
    with writing(path):
        file = path.open("ab")
    with file:
        while not _try_lock(file, path):
            if time.monotonic() > deadline:
                error = ConflictError(f"another writer has held {path} for {timeout:g} s")
                error.advice = Advice.RETRY
                raise error
            time.sleep(_PAUSE)
        yield


def _try_lock(file: BinaryIO, path: Path) -> bool:
    with writing(path), suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
