"""Questions about a device."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import ELEMENTS, as_whole
from ._errors import Error


@dataclass(frozen=True)
class Diagnosis:
    """What `doctor` found. Whatever is unknown, or does not apply, is None."""

    status: Literal["working", "absent", "mismatched", "unavailable"]
    backend: str
    """What was examined."""
    cause: str | None
    """What is wrong."""
    remedy: str | None
    """What a person can do about it."""
    error: Error | None
    gpu: str | None
    compute_capability: tuple[int, int] | None
    cuda: str | None
    """The version of the driver API."""
    kernel_driver: str | None
    user_driver: str | None
    library: Path | None
    """The file that the user-space driver was loaded from."""


def doctor(device: str = "auto") -> Diagnosis:
    """Builds a small index on `device` and checks its answers. Here `auto` means the first GPU."""
    return Diagnosis(**_native.doctor(device))


def free_bytes(device: str = "cuda") -> int:
    """The bytes that are free on a GPU. Other processes' use counts too."""
    return _native.free_bytes(device)


def peak_build_bytes(rows: int, dim: int, dtype: DTypeLike = np.float32) -> int:
    """The most GPU memory that a build of such rows takes at one time. It needs no GPU.

    Data that 8-bit codes cannot resolve, such as tight clusters far apart, takes about 3 more bytes a value.
    """
    element = ELEMENTS.get(np.dtype(dtype).type, "f32")
    return _native.peak_build_bytes(as_whole(rows, "rows"), as_whole(dim, "dim"), element)
