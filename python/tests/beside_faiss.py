"""Compares `warpwalk.faiss` with FAISS, on rows of whole numbers, so that both compute the same distances."""

import faiss
import numpy as np
from numpy.testing import assert_array_equal

import warpwalk.faiss as ours

DIM = 8
METRICS = [faiss.METRIC_L2, faiss.METRIC_INNER_PRODUCT]


def whole_rows(random, count, dim=DIM):
    most = int((2**22 / dim) ** 0.5)
    return random.integers(-most, most, (count, dim)).astype(np.float32)


def pair(metric, has_ids, device, dim=DIM):
    """An empty index of ours, and FAISS's."""
    flat = faiss.IndexFlat(dim, metric)
    return ours.Index(dim, metric, device=device), faiss.IndexIDMap2(flat) if has_ids else flat


def assert_same(found, wanted):
    for one, other in zip(found, wanted, strict=True):
        assert_array_equal(one, other, strict=True)


def check_search(index, peer, queries, k, params=None, peer_params=None):
    """FAISS orders ties in no fixed way, so ids are compared as a set for each distance but the last."""
    distances, ids = index.search(queries, k, params=params)
    wanted, wanted_ids = peer.search(queries, k + 1, params=peer_params)
    assert_array_equal(distances, wanted[:, :k], strict=True)
    is_settled = (distances != wanted[:, k:]) | (wanted_ids[:, k:] == -1)

    def by_distance(ids):
        return np.take_along_axis(ids, np.lexsort((ids, is_settled, distances)), axis=1)

    settled = np.take_along_axis(is_settled, np.lexsort((is_settled, distances)), axis=1)
    assert_array_equal(by_distance(ids)[settled], by_distance(wanted_ids[:, :k])[settled], strict=True)


def check_all(index, peer, queries, k=10):
    assert (index.d, index.ntotal, index.metric_type) == (peer.d, peer.ntotal, peer.metric_type)
    check_search(index, peer, queries, k)
