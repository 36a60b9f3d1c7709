"""A stand-in for scikit-learn's `KNeighborsTransformer`. It needs `warpwalk[sklearn]`."""

from __future__ import annotations

from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import RowsLike
from ._index import Index
from ._libraries import to_host
from ._options import Metric
from ._results import Neighbors

__all__ = ["KNeighborsTransformer"]

_METRICS: dict[str, Metric] = {"euclidean": "l2", "sqeuclidean": "l2", "cosine": "cosine"}


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns rows into a sparse graph of their nearest fitted rows, for `metric="precomputed"`.

    As in scikit-learn, a row has `n_neighbors` entries in `connectivity` mode, and one more in `distance`
    mode. `metric` is `euclidean`, `sqeuclidean` or `cosine`. `recall`, `effort`, `device` and `seed` are as
    for `warpwalk.Index`, and the fitted index is `index_`. Distances have float32's precision.
    """

    def __init__(
        self,
        *,
        mode: Literal["distance", "connectivity"] = "distance",
        n_neighbors: int = 5,
        metric: Literal["euclidean", "sqeuclidean", "cosine"] = "euclidean",
        recall: float | None = None,
        effort: float | None = None,
        device: str = "auto",
        seed: int = 0,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.recall = recall
        self.effort = effort
        self.device = device
        self.seed = seed

    def fit(self, X: RowsLike, y: object = None) -> KNeighborsTransformer:
        """Indexes the rows of `X`."""
        check_scalar(self.n_neighbors, "n_neighbors", Integral, min_val=1)
        if self.mode not in ("distance", "connectivity"):
            raise ValueError(f"unknown mode {self.mode!r}: use distance or connectivity")
        if self.metric not in _METRICS:
            raise ValueError(f"unknown metric {self.metric!r}: use {', '.join(_METRICS)}")
        rows, metric = validate_data(self, to_host(X)), _METRICS[self.metric]
        # Rows that are about to be rounded to float32 would lose their differences to a large offset.
        self._centre = rows.mean(axis=0) if metric == "l2" and rows.itemsize == 8 else None
        self.index_ = Index.build(self._centred(rows), metric=metric, device=self.device, seed=self.seed)
        self.n_samples_fit_ = self._n_features_out = len(rows)
        return self

    def transform(self, X: RowsLike) -> csr_matrix:
        """The graph from the rows of `X` to the fitted ones, each row's entries nearest first."""
        check_is_fitted(self)
        rows = validate_data(self, to_host(X), reset=False)
        found = self.index_.search(self._centred(rows), self._width(), recall=self.recall, effort=self.effort)
        return self._graph(found)

    def fit_transform(self, X: RowsLike, y: object = None) -> csr_matrix:
        """Fits `X`, and returns its own graph. Each row comes first in its list, even among duplicates."""
        self.fit(X)
        _, found = self.index_.knn_graph(
            self._width(), include_self=True, recall=self.recall, effort=self.effort
        )
        return self._graph(found)

    def _centred(self, rows: NDArray[Any]) -> NDArray[Any]:
        return rows if self._centre is None else rows - self._centre

    def _width(self) -> int:
        width, fitted = self.n_neighbors + (self.mode == "distance"), self.n_samples_fit_
        if width > fitted:
            raise ValueError(f"each row needs {width} neighbours, but n_samples = {fitted} were fitted")
        return width

    def _graph(self, found: Neighbors) -> csr_matrix:
        hits = found.mask
        # A cosine distance may round to just under 0.
        values = np.maximum(found.distances[hits], 0, dtype=np.float64)
        if self.mode == "connectivity":
            values = np.ones_like(values)
        elif self.metric == "euclidean":
            values = np.sqrt(values)
        starts = np.concatenate([[0], np.cumsum(found.counts, dtype=np.int64)])
        shape = (len(hits), self.n_samples_fit_)
        return csr_matrix((values, found.ids[hits].astype(np.int64), starts), shape)
