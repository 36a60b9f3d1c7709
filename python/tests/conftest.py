import numpy as np
import pytest

import warpwalk
from oracle import clustered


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
