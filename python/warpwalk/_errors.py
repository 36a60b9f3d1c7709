"""The exceptions, and what each tells the caller to do."""

import enum
import functools
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Advice(enum.Enum):
    """What to do about an error."""

    RETRY = "Retry"
    """The same call may succeed later."""
    FIX_CALL = "FixCall"
    """The same call will fail again: change it, or what it reads."""
    RETIRE_DEVICE = "RetireDevice"
    """This process cannot use the device again."""


class DriverFailure(NamedTuple):
    """What the CUDA driver said: its code, the code's name, and the call that returned it."""

    code: int
    name: str
    operation: str


class Shortfall(NamedTuple):
    """The bytes that an allocation on the GPU wanted, and those that were free."""

    wanted: int
    free: int


class Error(Exception):
    """A failure in warpwalk. Act on its `advice`."""

    advice: Advice = Advice.FIX_CALL
    driver: DriverFailure | None = None
    shortfall: Shortfall | None = None
    location: str | None = None
    """The line of warpwalk's Rust source that noticed the failure."""


class InvalidInputError(Error, ValueError):
    """An argument or a row is wrong, or past a limit."""


class CorruptError(Error):
    """A file is not a whole, unaltered index."""


class FileError(Error, OSError):
    """The operating system refused a read or a write."""


class NoDeviceError(Error):
    """A GPU was asked for, and the host shows none."""


class DriverMismatchError(Error):
    """A GPU is present, but its driver is missing, too old or at odds with the GPU."""


class DeviceUnavailableError(Error):
    """A GPU is present, but cannot be used now."""


class OutOfMemoryError(Error, MemoryError):
    """The GPU or the host has no room."""


class DeviceLostError(Error):
    """The GPU has faulted, and stays unusable until the process restarts."""


class CaptureError(Error):
    """The call cannot be made while a CUDA graph is being captured."""


class ForkedError(Error):
    """This process was forked after CUDA started."""


class DriverError(Error):
    """The driver refused a call, and the GPU is still usable."""


class BusyError(Error):
    """Too many asynchronous searches are waiting. Try again once some have ended."""


class ConflictError(Error):
    """The file has changed since this index loaded or saved it."""


_BY_KIND: dict[str, type[Error]] = {
    "InvalidInput": InvalidInputError,
    "Corrupt": CorruptError,
    "Io": FileError,
    "NoDevice": NoDeviceError,
    "DriverMismatch": DriverMismatchError,
    "DeviceUnavailable": DeviceUnavailableError,
    "OutOfMemory": OutOfMemoryError,
    "DeviceLost": DeviceLostError,
    "Capture": CaptureError,
    "Forked": ForkedError,
    "Driver": DriverError,
    "Busy": BusyError,
    "Conflict": ConflictError,
}


def allocating(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Raises NumPy's or Python's `MemoryError` as an `OutOfMemoryError`."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return function(*args, **kwargs)
        except Error:
            raise
        except MemoryError as error:
            raise OutOfMemoryError(str(error) or "the host has no room") from None

    return call


def from_native(
    kind: str,
    message: str,
    advice: str,
    driver: tuple[int, str, str] | None,
    shortfall: tuple[int, int] | None,
    location: str,
) -> Error:
    """Called by the native module for each Rust error."""
    error = _BY_KIND.get(kind, Error)(message)
    error.advice, error.location = Advice(advice), location
    error.driver = DriverFailure(*driver) if driver else None
    error.shortfall = Shortfall(*shortfall) if shortfall else None
    return error
