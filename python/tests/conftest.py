import os

import numpy as np
import pytest

import warpwalk
from oracle import clustered

# Read when Ray is imported: stay on loopback, and send no usage statistics.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")


class OnlyDLPack:
    """Hides all of an array but that protocol."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OnlyCudaInterface:
    def __init__(self, array):
        self._array = array

    @property
    def __cuda_array_interface__(self):
        return self._array.__cuda_array_interface__


@pytest.fixture(params=["cpu", "cuda"])
def device(request) -> str:
    is_required = os.environ.get("WARPWALK_REQUIRE_GPU") == "1"
    if request.param == "cuda" and not is_required and warpwalk.doctor().status == "absent":
        pytest.skip("there is no GPU")
    return request.param


@pytest.fixture(scope="session")
def rows() -> np.ndarray:
    return clustered(3000, seed=1)


@pytest.fixture(scope="session")
def queries() -> np.ndarray:
    return clustered(100, seed=2)


@pytest.fixture(scope="session")
def index(rows) -> warpwalk.Index:
    """Shared, so no test may write to it."""
    return warpwalk.Index.build(rows, device="cpu")
