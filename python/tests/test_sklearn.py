"""The transformer, against scikit-learn's checks and its own transformer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import cluster, neighbors, pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from warpwalk.sklearn import KNeighborsTransformer


@parametrize_with_checks(
    [
        KNeighborsTransformer(device="cpu"),
        KNeighborsTransformer(device="cpu", mode="connectivity", metric="cosine"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
def test_the_graph_is_scikit_learns(rows, queries, mode, metric):
    ours = KNeighborsTransformer(mode=mode, metric=metric, device="cpu", effort=100)
    theirs = neighbors.KNeighborsTransformer(mode=mode, metric=metric)
    rows, queries = rows[:300].astype(float), queries.astype(float)
    for graph in [lambda model: model.fit_transform(rows), lambda model: model.transform(queries)]:
        found, wanted = graph(ours), graph(theirs)
        assert_array_equal(found.indptr, wanted.indptr)
        assert_array_equal(found.indices, wanted.indices)
        assert_allclose(found.data, wanted.data, rtol=1e-4, atol=1e-5)


def test_a_large_offset_costs_no_precision(rows):
    near, far = (
        KNeighborsTransformer(device="cpu").fit_transform(rows[:300].astype(float) + offset)
        for offset in (0, 1e9)
    )
    assert_array_equal(far.indices, near.indices)


def test_it_feeds_a_pipeline(rows):
    points = np.concatenate([rows[:40], rows[:40] + 100])
    steps = KNeighborsTransformer(n_neighbors=10, device="cpu"), cluster.DBSCAN(eps=50, metric="precomputed")
    assert pipeline.make_pipeline(*steps).fit_predict(points).tolist() == [0] * 40 + [1] * 40
