"""Exports and imports, with stock hnswlib on the other side."""

from pathlib import Path

import hnswlib
import numpy as np
import pytest

from oracle import DIM, clustered, nearest, recall
from warpwalk import Index

METRICS = ["l2", "cosine", "ip"]


def far_apart(count: int, seed: int) -> np.ndarray:
    """Rows in 150 blobs, each far smaller than the gaps between them."""
    centres = 100 * np.random.default_rng(0).normal(size=(150, DIM))
    random = np.random.default_rng(seed)
    return (centres[random.integers(150, size=count)] + random.normal(size=(count, DIM))).astype(np.float32)


def exported(index: Index, metric: str, folder: Path, room: int = 0) -> hnswlib.Index:
    index.export_hnswlib(folder / "index.hnsw")
    stock = hnswlib.Index(metric, DIM)
    stock.load_index(str(folder / "index.hnsw"), max_elements=room)
    stock.set_ef(64)
    return stock


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("far", [False, True])
def test_hnswlib_searches_an_export(metric: str, far: bool, tmp_path: Path) -> None:
    make = far_apart if far else clustered
    rows, queries = make(6000, seed=1), make(300, seed=2)
    stock = exported(Index.build(rows, metric=metric, device="cpu"), metric, tmp_path)
    assert recall(stock.knn_query(queries, 10)[0], nearest(rows, queries, 10, metric)) >= 0.95


def test_hnswlib_reaches_every_row_from_any_blob(tmp_path: Path) -> None:
    rows = far_apart(6000, seed=1)
    stock = exported(Index.build(rows, device="cpu"), "l2", tmp_path)
    assert (np.sort(stock.knn_query(rows[:3], 6000)[0]) == np.arange(6000)).all()


def test_an_export_has_the_live_rows_and_takes_more(tmp_path: Path) -> None:
    rows = (10 * clustered(1500, seed=1)).astype(np.int8)
    ids = 2**63 + np.arange(1500, dtype=np.uint64)
    index = Index.build(rows[:1000], ids=ids[:1000], device="cpu")
    index.remove(ids[:20])
    stock = exported(index, "l2", tmp_path, room=1500)
    assert sorted(stock.get_ids_list()) == ids[20:1000].tolist()
    stock.add_items(rows[1000:], ids[1000:], num_threads=1)
    assert (stock.get_items(ids[20:]) == rows[20:]).all()
    assert (stock.knn_query(rows[20:], 1)[0][:, 0] == ids[20:]).mean() >= 0.99


@pytest.mark.parametrize("count", [0, 1, 2, 17])
def test_hnswlib_loads_a_tiny_export(count: int, tmp_path: Path) -> None:
    rows = clustered(count + 1, seed=1)
    stock = exported(Index.build(rows[:count], device="cpu"), "l2", tmp_path, room=count + 1)
    stock.add_items(rows[count:], [count])
    assert (stock.knn_query(rows, count + 1)[0] == nearest(rows, rows, count + 1)).all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("links", [8, 48])
def test_an_index_that_hnswlib_built_is_walked(metric: str, links: int, tmp_path: Path) -> None:
    rows, queries = clustered(5000, seed=1), clustered(200, seed=2)
    stock = hnswlib.Index(metric, DIM)
    stock.init_index(len(rows), M=links, ef_construction=100)
    stock.add_items(rows, num_threads=1)
    stock.save_index(str(tmp_path / "index.hnsw"))
    index = Index.import_file(tmp_path / "index.hnsw", metric, "cpu")
    index.verify()
    assert recall(index.search(queries, 10, plan="graph").ids, nearest(rows, queries, 10, metric)) >= 0.95
