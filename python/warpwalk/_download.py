"""Waits for memory that another library allocated on a GPU, and copies it to the host, through the CUDA driver."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import CDLL, byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import DriverError, DriverFailure, InvalidInputError

UNKNOWN_STREAM = 0
LEGACY_STREAM = 1

# From cuda.h.
_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9
_STREAM_CAPTURE_MODE_RELAXED = 2
_ERROR_INVALID_VALUE = 1


@functools.cache
def _driver() -> CDLL:
    return CDLL("libcuda.so.1")


def _call(operation: str, *arguments: object) -> None:
    if code := getattr(_driver(), operation)(*arguments):
        name = c_char_p()
        _driver().cuGetErrorName(code, byref(name))
        failure = DriverFailure(code, (name.value or b"an unknown error").decode(), operation)
        kind = InvalidInputError if code == _ERROR_INVALID_VALUE else DriverError
        error = kind(f"cannot read an array on the GPU: {operation} gave {failure.name}")
        error.driver = failure
        raise error


def download(address: int, size: int, stream: int | None) -> NDArray[np.uint8]:
    """The bytes at `address`, once they are `written`."""
    copy = np.empty(size, np.uint8)
    with written(address, stream):
        _call("cuMemcpy", c_uint64(copy.ctypes.data), c_uint64(address), c_size_t(size))
    return copy


@contextmanager
def written(address: int, stream: int | None) -> Iterator[int]:
    """Enters the GPU of `address`, and gives its ordinal once `stream` has done its work.

    If the stream is unknown, all streams must have.
    """
    ordinal = c_int()
    try:
        # Its producer has started the driver.
        _call("cuPointerGetAttribute", byref(ordinal), _POINTER_ATTRIBUTE_DEVICE_ORDINAL, c_uint64(address))
        with ExitStack() as undo:
            _enter(ordinal, undo)
            if stream == UNKNOWN_STREAM:
                _call("cuCtxSynchronize")
            elif stream is not None:
                _call("cuStreamSynchronize", c_void_p(stream))
            yield ordinal.value
    except (OSError, DriverError):
        # If the GPU is missing or lost, or the process was forked, this raises the error that says so.
        _native.free_bytes(f"cuda:{ordinal.value}")
        raise


def _enter(ordinal: c_int, undo: ExitStack) -> None:
    """Makes a GPU's primary context current, in a mode that leaves other threads' captures alone."""
    device, context, mode = c_int(), c_void_p(), c_int(_STREAM_CAPTURE_MODE_RELAXED)
    _call("cuDeviceGet", byref(device), ordinal)
    _call("cuDevicePrimaryCtxRetain", byref(context), device)
    undo.callback(_driver().cuDevicePrimaryCtxRelease_v2, device)
    _call("cuCtxPushCurrent_v2", context)
    undo.callback(_driver().cuCtxPopCurrent_v2, byref(context))
    _call("cuThreadExchangeStreamCaptureMode", byref(mode))
    undo.callback(_driver().cuThreadExchangeStreamCaptureMode, byref(mode))
