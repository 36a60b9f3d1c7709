"""What a search needs from PyTorch or CuPy. Neither is imported here: the caller has done that."""

import sys
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from ._errors import InvalidInputError
from ._interchange import CudaArray, DLPackArray, to_numpy


class GpuArray(CudaArray, DLPackArray, Protocol):
    """A PyTorch tensor or a CuPy array, on a GPU."""


class Library(Protocol):
    """An array library, bound to the GPU of one array."""

    out_of_memory: type[Exception]
    """What it raises when the GPU has no room."""

    def on_device(self) -> AbstractContextManager[object]:
        """Makes that GPU current."""

    def stream(self) -> Any:
        """The calling thread's current stream on that GPU."""

    def handle(self, stream: Any) -> int:
        """Its `CUstream`."""

    def order(self, earlier: Any, later: Any) -> None:
        """Makes the stream `later` wait, on the GPU, for what is queued on `earlier`."""

    def as_rows(self, array: Any) -> Any:
        """`array` itself if it is contiguous and of an element type, or else such a copy on the GPU."""

    def answers(self, queries: int, k: int) -> tuple[Any, Any, Any]:
        """Allocates ids, distances and counts on the current stream."""

    def arange(self, stop: int) -> Any:
        """The integers below `stop`, on the current stream."""


def _not_real(dtype: object) -> InvalidInputError:
    return InvalidInputError(f"an array has dtype {dtype}, but must be real numbers")


class _Torch:
    def __init__(self, torch: Any, device: Any) -> None:
        self._torch, self._device = torch, device
        self.out_of_memory = torch.cuda.OutOfMemoryError

    def on_device(self) -> AbstractContextManager[object]:
        return self._torch.cuda.device(self._device)

    def stream(self) -> Any:
        return self._torch.cuda.current_stream(self._device)

    def handle(self, stream: Any) -> int:
        return stream.cuda_stream

    def order(self, earlier: Any, later: Any) -> None:
        later.wait_stream(earlier)

    def as_rows(self, array: Any) -> Any:
        torch = self._torch
        if array.is_complex():
            raise _not_real(array.dtype)
        if array.requires_grad:
            array = array.detach()
        if array.dtype not in (torch.float32, torch.float16, torch.int8, torch.uint8):
            array = array.float()
        return array.contiguous()

    def answers(self, queries: int, k: int) -> tuple[Any, Any, Any]:
        torch, device = self._torch, self._device
        # Signed, since PyTorch can do little with unsigned integers, and cannot index with them.
        return (
            torch.empty((queries, k), dtype=torch.int64, device=device),
            torch.empty((queries, k), dtype=torch.float32, device=device),
            torch.empty((queries,), dtype=torch.int32, device=device),
        )

    def arange(self, stop: int) -> Any:
        return self._torch.arange(stop, device=self._device)


class _CuPy:
    def __init__(self, cupy: Any, ordinal: int) -> None:
        self._cupy, self._ordinal = cupy, ordinal
        self.out_of_memory = cupy.cuda.memory.OutOfMemoryError

    def on_device(self) -> AbstractContextManager[object]:
        return self._cupy.cuda.Device(self._ordinal)

    def stream(self) -> Any:
        with self.on_device():
            return self._cupy.cuda.get_current_stream()

    def handle(self, stream: Any) -> int:
        return stream.ptr

    def order(self, earlier: Any, later: Any) -> None:
        later.wait_event(earlier.record())

    def as_rows(self, array: Any) -> Any:
        if array.dtype.kind == "c":
            raise _not_real(array.dtype)
        if array.dtype not in ("float32", "float16", "int8", "uint8"):
            return array.astype("float32", order="C")
        return array if array.flags.c_contiguous else array.copy(order="C")

    def answers(self, queries: int, k: int) -> tuple[Any, Any, Any]:
        empty = self._cupy.empty
        return empty((queries, k), "uint64"), empty((queries, k), "float32"), empty((queries,), "uint32")

    def arange(self, stop: int) -> Any:
        return self._cupy.arange(stop)


def _owner(array: object, module: str, kind: str) -> Any:
    """The module, if it is imported and `array` is of its class `kind`."""
    library = sys.modules.get(module)
    return library if isinstance(array, getattr(library, kind, ())) else None


def gpu_library(array: Any) -> Library | None:
    """The library of `array`, if that is a PyTorch or CuPy array on a GPU."""
    if (torch := _owner(array, "torch", "Tensor")) and array.is_cuda:
        return _Torch(torch, array.device)
    if cupy := _owner(array, "cupy", "ndarray"):
        return _CuPy(cupy, array.device.id)
    return None


def to_host(array: Any) -> Any:
    """A NumPy array in place of another library's array. Anything else is left as it is."""
    if isinstance(array, np.ndarray):
        return array
    if torch := _owner(array, "torch", "Tensor"):
        return (array.float() if array.dtype == torch.bfloat16 else array).numpy(force=True)
    return array.get() if _owner(array, "cupy", "ndarray") else to_numpy(array)
