"""Finds out whether rows lie on a GPU in a form that an index there can read in place."""

from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._arrays import ELEMENTS
from ._download import LEGACY_STREAM, UNKNOWN_STREAM, written
from ._interchange import ON_GPU, export
from ._libraries import gpu_library

_DLPACK_ELEMENTS = {(2, 32, 1): "f32", (2, 16, 1): "f16", (0, 8, 1): "i8", (1, 8, 1): "u8"}


class GpuRows(NamedTuple):
    address: int
    shape: tuple[int, int]
    element: str
    stream: int
    """The rows are written once this has done its work."""
    owner: object


def gpu_rows(array: Any, backend: str) -> GpuRows | None:
    """The matrix `array`, if it is on that `backend`. Otherwise it must pass through the host."""
    if backend == "cpu" or isinstance(array, np.ndarray):
        return None
    if library := gpu_library(array):
        if f"cuda:{array.__dlpack_device__()[1]}" != backend:
            return None
        with library.on_device():
            # -1 asks for no ordering: the index waits for the library's own stream.
            tensor = _native.Tensor(library.as_rows(array).__dlpack__(stream=-1))
            return _of_tensor(tensor, library.handle(library.stream()))
    if hasattr(array, "__dlpack_device__"):
        try:
            kind, ordinal = array.__dlpack_device__()
        except BufferError:  # As for an array on several GPUs.
            return None
        is_there = kind in ON_GPU and f"cuda:{ordinal}" == backend
        return _of_tensor(export(array, LEGACY_STREAM), LEGACY_STREAM) if is_there else None
    if hasattr(array, "__cuda_array_interface__"):
        return _of_interface(array, backend)
    return None


def _of_tensor(tensor: _native.Tensor, stream: int) -> GpuRows | None:
    element = _DLPACK_ELEMENTS.get(tensor.dtype)
    if element is None or not _is_dense(tensor.shape, tensor.strides, 1):
        return None
    return GpuRows(tensor.address, (tensor.shape[0], tensor.shape[1]), element, stream, tensor)


def _of_interface(array: Any, backend: str) -> GpuRows | None:
    interface = array.__cuda_array_interface__
    shape, dtype, address = interface["shape"], np.dtype(interface["typestr"]), interface["data"][0]
    is_plain = dtype.type in ELEMENTS and dtype.isnative and interface.get("mask") is None
    if not (is_plain and _is_dense(shape, interface.get("strides"), dtype.itemsize)):
        return None
    with written(address, interface.get("stream", UNKNOWN_STREAM)) as ordinal:
        rows = GpuRows(address, (shape[0], shape[1]), ELEMENTS[dtype.type], LEGACY_STREAM, array)
        return rows if f"cuda:{ordinal}" == backend else None


def _is_dense(shape: list[int], strides: list[int] | None, unit: int) -> bool:
    """Whether it is a matrix with values, and no gaps. An axis of length 1 may have any stride."""
    if len(shape) != 2 or 0 in shape:
        return False
    dense = [unit * shape[1], unit]
    return all(n == 1 or has == wanted for n, has, wanted in zip(shape, strides or dense, dense, strict=True))
