"""Exports and imports, with stock FAISS on the other side."""

from pathlib import Path

import faiss
import numpy as np
import pytest

from oracle import DIM, clustered, nearest, recall
from test_hnswlib import far_apart
from warpwalk import Index, InvalidInputError

FAISS_METRICS = {"l2": faiss.METRIC_L2, "ip": faiss.METRIC_INNER_PRODUCT}


@pytest.fixture
def path(tmp_path: Path) -> str:
    return str(tmp_path / "index.faiss")


def exported(index: Index, path: str) -> faiss.Index:
    index.export_faiss(path)
    return faiss.read_index(path)


def imported(stock: faiss.Index, path: str, **options) -> Index:
    faiss.write_index(stock, path)
    return Index.import_file(path, **{"device": "cpu", **options})


def base_edges(stock: faiss.Index) -> set[tuple[int, int]]:
    """As pairs of ids."""
    ids, graph = faiss.vector_to_array(stock.id_map), faiss.downcast_index(stock.index).hnsw
    places, starts = faiss.vector_to_array(graph.neighbors), faiss.vector_to_array(graph.offsets).tolist()
    lists = (places[start : start + graph.nb_neighbors(0)] for start in starts[:-1])
    return {(own, other) for own, row in zip(ids, lists, strict=True) for other in ids[row[row >= 0]]}


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
@pytest.mark.parametrize("make", [clustered, far_apart])
def test_faiss_searches_an_export_as_it_comes(metric, make, device, path) -> None:
    rows, queries = make(4000, seed=1), make(200, seed=2)
    stock = exported(Index.build(rows, metric=metric, device=device), path)
    assert recall(stock.search(queries, 10)[1], nearest(rows, queries, 10, metric)) >= 0.95
    assert faiss.serialize_index(stock).tobytes() == Path(path).read_bytes()


def test_faiss_crosses_between_clusters_that_the_graph_does_not_join(path) -> None:
    rows, others = far_apart(6000, seed=1), far_apart(200, seed=2)
    stock = faiss.IndexHNSWFlat(DIM, 8)
    stock.add(rows)
    # Each row gets only its nearest, which are all in its own cluster.
    places, starts = faiss.vector_to_array(stock.hnsw.neighbors), faiss.vector_to_array(stock.hnsw.offsets)
    places[starts[:-1, None].astype(int) + np.arange(16)] = faiss.knn(rows, rows, 17)[1][:, 1:]
    faiss.copy_array_to_vector(places, stock.hnsw.neighbors)
    between = (others + others[::-1]) / 2
    found = exported(imported(stock, path), path).search(between, 10)[1]
    assert recall(found, nearest(rows, between, 10)) >= 0.75


def test_a_short_beam_finds_the_largest_products(path) -> None:
    rows, queries = np.split(np.random.default_rng(0).gamma(0.3, 1, (5200, 48)).astype(np.float32), [5000])
    stock = exported(Index.build(rows, metric="ip", device="cpu"), path)
    found = stock.search(queries, 10, params=faiss.SearchParametersHNSW(efSearch=12))[1]
    assert recall(found, nearest(rows, queries, 10, "ip")) >= 0.9


def test_faiss_reaches_every_row_from_any_blob(path) -> None:
    rows = far_apart(3000, seed=1)
    stock = exported(Index.build(rows, device="cpu"), path)
    found = stock.search(rows[:3], 3000, params=faiss.SearchParametersHNSW(efSearch=3000))[1]
    assert (np.sort(found) == np.arange(3000)).all()


def test_an_export_has_the_live_rows_and_takes_more(path) -> None:
    rows, ids = (10 * clustered(2000, seed=1)).astype(np.int8), 2**62 + np.arange(2000)
    index = Index.build(rows[:1000], ids[:1000], device="cpu")
    index.remove(ids[:20])
    stock = exported(index, path)
    assert sorted(faiss.vector_to_array(stock.id_map)) == ids[20:1000].tolist()
    stock.add_with_ids(rows[1000:], ids[1000:])
    assert (stock.reconstruct_batch(ids[20:]) == rows[20:]).all()
    assert (stock.search(rows[20:], 1)[1][:, 0] == ids[20:]).mean() >= 0.99
    assert (imported(stock, path).ids() == ids[20:].astype(np.uint64)).all()


@pytest.mark.parametrize("count", [0, 1, 2, 17])
def test_faiss_adds_to_a_tiny_export(count, path) -> None:
    rows = clustered(count + 300, seed=1)
    stock = exported(Index.build(rows[:count], device="cpu"), path)
    assert (stock.search(rows[:1], 20)[1] >= 0).sum() == count
    stock.add_with_ids(rows[count:], np.arange(count, len(rows)))
    assert recall(stock.search(rows, 5)[1], nearest(rows, rows, 5)) >= 0.99


@pytest.mark.parametrize("metric", FAISS_METRICS)
@pytest.mark.parametrize("wrapper", [None, faiss.IndexIDMap, faiss.IndexIDMap2])
@pytest.mark.parametrize("kind", ["Flat", "HNSW32", "Cagra", "IVF8,Flat", "IVF8_HNSW4,Flat", "IMI2x2,Flat"])
def test_an_import_has_what_faiss_held(kind, wrapper, metric, rows, queries, device, path) -> None:
    rows, code = rows[:500], FAISS_METRICS[metric]
    if kind.startswith("IMI") and metric == "ip":
        pytest.skip("FAISS has no such index")
    stock = faiss.IndexHNSWCagra(DIM, 16, code) if kind == "Cagra" else faiss.index_factory(DIM, kind, code)
    stock.train(rows)
    ids = np.arange(500)
    if wrapper:
        stock, ids = wrapper(stock), 2**40 - 7 * ids
        stock.add_with_ids(rows, ids)
    else:
        stock.add(rows)
    index = imported(stock, path, device=device)
    index.verify()
    assert (len(index), index.info().metric) == (500, metric)
    assert (np.array(index.get(ids)) == rows).all()
    assert (
        recall(index.search(queries, 10, plan="graph").ids, ids[nearest(rows, queries, 10, metric)]) >= 0.93
    )


def test_a_graph_is_kept(rows, path) -> None:
    stock = faiss.index_factory(DIM, "IDMap,HNSW4")
    stock.add_with_ids(rows[:1000], 5 * np.arange(1000))
    theirs, ours = base_edges(stock), base_edges(exported(imported(stock, path), path))
    back = {(other, own) for own, other in theirs}
    # Beside those, the export adds about two edges a row. A build would give about thirty.
    assert theirs <= ours and len(ours - theirs - back) < 3000
    assert len(back - ours) < len(back - theirs) / 10


@pytest.mark.parametrize("direct_map", [faiss.DirectMap.NoMap, faiss.DirectMap.Hashtable])
def test_an_ivf_index_keeps_its_own_ids_after_a_removal(direct_map, rows, path) -> None:
    stock = faiss.index_factory(DIM, "IVF8,Flat")
    stock.train(rows)
    stock.set_direct_map_type(direct_map)
    ids = 3 * np.arange(400)
    stock.add_with_ids(rows[:400], ids)
    stock.remove_ids(faiss.IDSelectorArray(ids[:50]))
    index = imported(stock, path)
    assert len(index) == 350 and (np.array(index.get(ids[50:])) == rows[50:400]).all()


@pytest.mark.parametrize(
    ("quantiser", "dtype", "element"),
    [("QT_fp16", "f2", "f16"), ("QT_8bit_direct", "u1", "u8"), ("QT_8bit_direct_signed", "i1", "i8")],
)
def test_cagra_keeps_narrow_rows(quantiser, dtype, element, rows, path) -> None:
    rows = (10 * rows[:200] + 100 * (element == "u8")).astype(dtype)
    stock = faiss.IndexHNSWCagra(DIM, 8)
    storage = faiss.IndexScalarQuantizer(DIM, getattr(faiss.ScalarQuantizer, quantiser))
    stock.storage, stock.own_fields = storage, False
    stock.add(rows)
    index = imported(stock, path)
    assert index.info().element == element and (np.array(index.get(range(200))) == rows).all()


@pytest.mark.parametrize("kind", ["Flat", "IDMap,HNSW8", "IVF8,Flat"])
def test_an_empty_index_takes_rows(kind, rows, path) -> None:
    index = imported(faiss.index_factory(DIM, kind), path)
    index.add(rows[:2], [4, 5])
    assert index.search(rows[1], 3).counts == 2


def test_normalised_rows_may_take_the_cosine(rows, queries, path) -> None:
    stock, units = faiss.IndexFlatIP(DIM), rows[:300].copy()
    faiss.normalize_L2(units)
    stock.add(units)
    found = imported(stock, path, metric="cosine").search(queries, 1, plan="exact")
    cosines = stock.search(queries, 1)[0] / np.linalg.norm(queries, axis=1, keepdims=True)
    assert np.allclose(found.distances, 1 - cosines, atol=1e-5)


QUANTISERS = ["PQ4x4", "PQ4x4fs", "SQ8", "RQ2x4", "LSQ2x4", "PRQ2x2x4", "PLSQ2x2x4", "RaBitQ", "RaBitQfs"]
CODED = [*QUANTISERS, "LSH", "ZnLattice3x10_4", "MinMax,SQ8", "HNSW8,SQ8", "HNSW8,PQ4x4", "NSG16,SQ8"]
CODED += [f"IVF4,{codes}" for codes in [*QUANTISERS, "PQ4+4", "ITQ,SH"]]


def test_other_kinds_are_refused_by_name(path) -> None:
    for kind in [*CODED, "PCA8,Flat", "IVF4,FlatDedup", "NSG16"]:
        stock = faiss.index_factory(DIM, kind)
        cause = "which holds no whole rows" if kind in CODED else "and only Flat"
        for whole in stock, faiss.IndexIDMap(stock):
            with pytest.raises(InvalidInputError, match=f"a FAISS {type(stock).__name__}, {cause}"):
                imported(whole, path)
    with pytest.raises(InvalidInputError, match="its metric is L1"):
        imported(faiss.IndexFlat(DIM, faiss.METRIC_L1), path)
    faiss.write_index_binary(faiss.IndexBinaryFlat(64), path)
    with pytest.raises(InvalidInputError, match="a FAISS IndexBinaryFlat"):
        Index.import_file(path, device="cpu")
