"""GPU nearest-neighbour search: a graph index that any number of threads search at once.

>>> index = Index.build([[0, 0], [1, 0], [5, 5]])
>>> index.search([0.9, 0.1], k=2).ids.tolist()
[1, 0]
"""

from . import _native
from ._devices import Diagnosis, doctor, free_bytes, peak_build_bytes
from ._errors import (
    Advice,
    BusyError,
    CaptureError,
    ConflictError,
    CorruptError,
    DeviceLostError,
    DeviceUnavailableError,
    DriverError,
    DriverFailure,
    DriverMismatchError,
    Error,
    FileError,
    ForkedError,
    InvalidInputError,
    NoDeviceError,
    OutOfMemoryError,
    Shortfall,
)
from ._filter import Column, Filter, col
from ._gpu_search import GpuNeighbors, PreparedSearch
from ._index import Index
from ._results import Info, Neighbors, RadiusNeighbors, Row, Tuning

__version__: str = _native.VERSION
__all__ = [
    "Advice",
    "BusyError",
    "CaptureError",
    "Column",
    "ConflictError",
    "CorruptError",
    "DeviceLostError",
    "DeviceUnavailableError",
    "Diagnosis",
    "DriverError",
    "DriverFailure",
    "DriverMismatchError",
    "Error",
    "FileError",
    "Filter",
    "ForkedError",
    "GpuNeighbors",
    "Index",
    "Info",
    "InvalidInputError",
    "Neighbors",
    "NoDeviceError",
    "OutOfMemoryError",
    "PreparedSearch",
    "RadiusNeighbors",
    "Row",
    "Shortfall",
    "Tuning",
    "col",
    "doctor",
    "free_bytes",
    "peak_build_bytes",
]
