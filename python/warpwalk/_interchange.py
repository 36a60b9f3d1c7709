"""Reads the arrays of any library into NumPy, through DLPack or the CUDA Array Interface."""

import math
from contextlib import suppress
from ctypes import c_int64
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._download import LEGACY_STREAM, UNKNOWN_STREAM, download
from ._errors import InvalidInputError

# DLPack's device types: CPU and pinned, then CUDA and managed.
_ON_HOST, ON_GPU = (1, 3), (2, 13)

_BFLOAT16 = (4, 16, 1)
_DTYPES: dict[tuple[int, int, int], str] = {
    **{(0, 8 * size, 1): f"i{size}" for size in (1, 2, 4, 8)},
    **{(1, 8 * size, 1): f"u{size}" for size in (1, 2, 4, 8)},
    **{(2, 8 * size, 1): f"f{size}" for size in (2, 4, 8)},
    (6, 8, 1): "b1",
    _BFLOAT16: "u2",
}
"""How NumPy reads each of DLPack's (code, bits, lanes)."""


class DLPackArray(Protocol):
    @property
    def __dlpack__(self) -> Any: ...


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


def to_numpy(array: Any) -> Any:
    """A NumPy array in place of one that offers either protocol. Anything else is left as it is."""
    has_dlpack = hasattr(array, "__dlpack__")
    if not (has_dlpack or hasattr(array, "__cuda_array_interface__")):
        return array
    if hasattr(array, "__array__"):
        # It may handle what the protocols cannot, such as an array on several GPUs. Many refuse it on a GPU.
        with suppress(TypeError, ValueError, RuntimeError):
            return np.asarray(array)
    return _from_dlpack(array) if has_dlpack else _from_cuda(array.__cuda_array_interface__)


def export(array: Any, stream: int) -> _native.Tensor:
    options = {} if stream == UNKNOWN_STREAM else {"stream": stream}
    try:
        try:
            return _native.Tensor(array.__dlpack__(max_version=(1, 0), **options))
        except TypeError:  # The standard's way to find a producer from before DLPack 1.0.
            return _native.Tensor(array.__dlpack__(**options))
    except BufferError as error:
        raise InvalidInputError(f"an array cannot be read through DLPack: {error}") from error


def _from_dlpack(array: Any) -> NDArray[Any]:
    """`np.from_dlpack` reads no bfloat16, and GPU memory only if the producer can copy it."""
    # The producer makes the stream that it is given wait for its own work. One on the host takes none.
    takes_stream = hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in ON_GPU
    stream = LEGACY_STREAM if takes_stream else UNKNOWN_STREAM
    tensor = export(array, stream)
    if tensor.device_type not in _ON_HOST + ON_GPU:
        raise InvalidInputError(f"an array has DLPack's device type {tensor.device_type}, not CPU or CUDA")
    if tensor.dtype not in _DTYPES:
        raise InvalidInputError(f"an array has DLPack's dtype {tensor.dtype}, but must be real numbers")
    dtype = np.dtype(_DTYPES[tensor.dtype])
    interface = {
        "version": 3,
        "data": (tensor.address, True),
        "typestr": dtype.str,
        "shape": tuple(tensor.shape),
        # CuPy divides a negative stride as if it were unsigned, and the overflow undoes that.
        "strides": tuple(c_int64(stride * dtype.itemsize).value for stride in tensor.strides),
        "stream": stream,
    }
    if 0 in tensor.shape:  # Its address may be null.
        values = np.empty(tensor.shape, dtype)
    elif tensor.device_type in ON_GPU:
        values = _from_cuda(interface)
    else:
        values = np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor))
    if tensor.dtype == _BFLOAT16:  # The upper half of a float32.
        return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
    return values


def _from_cuda(interface: dict[str, Any]) -> NDArray[Any]:
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    if dtype.kind not in "fiub":
        raise InvalidInputError(f"an array has dtype {dtype}, but must be real numbers")
    if interface.get("mask") is not None:
        raise InvalidInputError("an array has a mask of missing values: fill or drop those first")
    if 0 in shape:
        return np.empty(shape, dtype)
    strides = interface.get("strides")
    if strides is None:
        strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    # One copy takes all from the lowest value to the highest, with any gaps.
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    before = -sum(reach for reach in reaches if reach < 0)
    size = sum(map(abs, reaches)) + dtype.itemsize
    # Before version 3, an array does not say which stream writes it.
    span = download(interface["data"][0] - before, size, interface.get("stream", UNKNOWN_STREAM))
    return np.ndarray(shape, dtype, span, before, strides)
