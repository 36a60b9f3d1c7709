"""warpwalk as an algorithm of VIBE or of ann-benchmarks. `install.py` puts this file in a checkout of either."""

from typing import Any, Literal

import numpy as np
import warpwalk
from numpy.typing import NDArray

from ..base.module import BaseANN  # type: ignore[misc]

METRICS: dict[str, Literal["l2", "cosine", "ip", "hamming"]] = {
    "euclidean": "l2",
    "angular": "cosine",
    "cosine": "cosine",
    "normalized": "cosine",
    "ip": "ip",
    "hamming": "hamming",
}


def packed(points: NDArray[Any]) -> NDArray[Any]:
    """VIBE's bits come packed, and those of ann-benchmarks as booleans."""
    return np.packbits(points, axis=-1) if points.dtype == bool else points


class Warpwalk(BaseANN):
    def __init__(self, metric: str, device: str) -> None:
        self.metric, self.device = METRICS[metric], device
        self.options: dict[str, Any] = {}

    def fit(self, X: NDArray[Any]) -> None:
        self.index = warpwalk.Index.build(packed(X), metric=self.metric, device=self.device)

    def set_query_arguments(self, name: Literal["recall", "effort"], value: float) -> None:
        self.options = {name: value}

    def query(self, v: NDArray[Any], n: int) -> NDArray[np.int64]:
        found = self.index.search(packed(v), n, **self.options)
        return found.ids[: found.counts].view(np.int64)

    def batch_query(self, X: NDArray[Any], n: int) -> None:
        self.found = self.index.search(packed(X), n, **self.options)

    def get_batch_results(self) -> list[NDArray[np.int64]]:
        ids = self.found.ids.view(np.int64)
        return [hits[:count] for hits, count in zip(ids, self.found.counts, strict=True)]

    def __str__(self) -> str:
        options = "".join(f", {name}={value}" for name, value in self.options.items())
        return f"Warpwalk(device={self.device}{options})"
