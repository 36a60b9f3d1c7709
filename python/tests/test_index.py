"""Each call of the index, against brute force."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwalk
from oracle import DIM, NO_ID, distances, nearest, recall
from warpwalk import Filter, Index, InvalidInputError


@pytest.mark.parametrize("metric", ["l2", "cosine", "ip"])
def test_both_plans_find_the_nearest_rows(rows, queries, metric):
    index, truth = Index.build(rows, metric=metric, device="cpu"), nearest(rows, queries, 10, metric)
    for plan, least in [("exact", 0.999), ("graph", 0.9)]:
        found = index.search(queries, 10, plan=plan)
        assert (found.plan, found.backend) == (plan, "cpu")
        assert recall(found.ids, truth) >= least
        true = np.take_along_axis(distances(rows, queries, metric), found.ids.astype(int), axis=1)
        assert_allclose(found.distances, true, rtol=1e-4, atol=1e-5)


def test_effort_buys_recall_and_tuning_sets_it(rows, queries, index):
    index, truth = index.copy_to("cpu"), nearest(rows, queries, 10)
    low, high = (recall(index.search(queries, plan="graph", effort=e).ids, truth) for e in (0.05, 4))
    assert low < high
    tuning = index.tune(queries, k=10, recall=0.99)
    assert tuning.recall >= 0.99 and index.info().effort == tuning.effort
    assert recall(index.search(queries).ids, truth) >= 0.99


def test_a_search_gets_the_recall_that_it_asks_for_and_counts_its_scans(rows, queries, index):
    mixed = np.concatenate([queries, 1000 * queries[:3]])
    found = index.search(mixed, plan="graph", recall=0.99)
    assert recall(found.ids, nearest(rows, mixed, 10)) >= 0.98 and 3 <= found.scanned < len(queries)
    assert index.info().recall == 0.95
    for exact in index.search(mixed, recall=1), index.search_radius(mixed, 1.0):
        assert (exact.plan, exact.scanned) == ("exact", len(mixed))
    assert index.knn_graph(3, recall=1)[1].scanned == len(rows)


def test_short_lists_are_padded():
    found = Index.build([[0, 0], [3, 4]], ids=[7, 2**63 + 1], device="cpu").search([[3, 4]], k=3)
    assert found.ids.tolist() == [[2**63 + 1, 7, NO_ID]]
    assert found.distances.tolist() == [[0, 25, np.inf]]
    assert found.counts.tolist() == [2]


def test_padding_is_out_of_range_as_an_index():
    found = Index.build([[0], [1]], device="cpu").search([0], filter=Filter.allow([0]))
    texts = np.array(["mine", "another tenant's"])
    for read in [
        lambda: texts[found.ids],
        lambda: texts[found.ids.astype(int)],
        lambda: np.take(texts, found.ids.view(np.int64)),
        lambda: [texts.tolist()[id] for id in found.ids],
        lambda: [texts.tolist()[id] for id in found.ids.tolist()],
    ]:
        with pytest.raises(IndexError):
            read()
    assert texts[found.ids[found.mask]].tolist() == ["mine"]


def test_the_mask_tells_padding_from_a_row_with_its_id():
    index = Index.build([[0], [1]], ids=[NO_ID, 5], device="cpu")
    batch = index.search([[0], [0]], 3, filter=[Filter.deny([5]), Filter.deny([])])
    assert batch.ids[0].tolist() == [NO_ID] * 3 and batch.mask.dtype == bool
    assert batch.mask.tolist() == [[True, False, False], [True, True, False]]
    assert index.search([1], 3).mask.tolist() == [True, True, False]
    assert index.search(np.empty((0, 1)), 3).mask.shape == (0, 3)
    assert index.knn_graph(2)[1].mask.tolist() == [[True, False]] * 2


def test_a_lone_query_drops_the_first_axis_and_an_empty_batch_keeps_it(index, queries):
    lone, none = index.search(queries[0], 4), index.search(queries[:0], 4)
    assert (lone.ids.shape, lone.distances.shape, lone.counts.shape) == ((4,), (4,), ())
    assert_array_equal(lone.ids[: lone.counts], index.search(queries, 4).ids[0])
    assert (none.ids.shape, none.counts.shape) == ((0, 4), (0,))


def test_info(rows):
    index = Index.build(rows[:50].astype(np.float16), metric="cosine", device="cpu", seed=9)
    info = index.info()
    assert (info.len, info.dim, info.element, info.metric, info.seed) == (50, DIM, "f16", "cosine", 9)
    assert repr(index) == "<warpwalk.Index of 50 x 24 f16, cosine, on cpu>"


def test_filters(rows, queries, index):
    even, truth = np.arange(0, len(rows), 2), 2 * nearest(rows[::2], queries, 5)
    for filter in [
        Filter.allow(even),
        Filter.deny(set(even + 1)),
        pickle.loads(pickle.dumps(Filter.allow(even))),
    ]:
        assert_array_equal(index.search(queries, 5, plan="exact", filter=filter).ids, truth)
    each = index.search(
        queries[:3], 2, filter=[Filter.allow([5]), Filter.allow([]), Filter.allow(range(9, 10))]
    )
    assert each.ids.tolist() == [[5, NO_ID], [NO_ID, NO_ID], [9, NO_ID]]


@pytest.mark.parametrize("filter", [[1, 2], np.arange(3), {1}, [Filter.allow([1])]])
def test_what_is_not_one_filter_or_one_a_query_is_refused(index, queries, filter):
    with pytest.raises(InvalidInputError, match="filter"):
        index.search(queries, filter=filter)


def test_writes(rows):
    index = Index.build(rows[:100], device="cpu")
    index.add(rows[100:102], [500, 501])
    index.upsert(rows[102], 3)
    assert index.remove([4, 500, 999]) == 2
    assert index.search(rows[[101, 102]], 1).ids.tolist() == [[501], [3]]
    assert index.ids().tolist() == [0, 1, 2, 3, *range(5, 100), 501]
    replaced, removed = index.get([3, 4])
    assert removed is None and np.array_equal(replaced, rows[102])
    assert index.get([4]) == [None] and index.get([]) == [] and index.info().removed > 0
    index.compact()
    assert (len(index), index.info().removed) == (100, 0)


def test_a_refused_write_changes_nothing(rows):
    index = Index.build(rows[:10], device="cpu")
    with pytest.raises(InvalidInputError, match="9"):
        index.add(rows[10:12], [10, 9])
    assert index.ids().tolist() == list(range(10))


def test_an_empty_index_can_be_filled(rows):
    index = Index.build(np.empty((0, DIM)), device="cpu")
    assert index.search(rows[0]).counts == 0
    index.add(rows[:20], range(20))
    assert index.search(rows[7], 1).ids.tolist() == [7]


def test_a_saved_index_answers_alike(index, queries, tmp_path):
    index.save(tmp_path / "é.warpwalk")
    loaded = Index.load(str(tmp_path / "é.warpwalk"), "cpu")
    assert loaded.info() == index.info()
    assert_array_equal(loaded.search(queries, plan="graph").ids, index.search(queries, plan="graph").ids)


def test_bytes_and_pickles_give_a_separate_index(index, queries):
    for copy in [pickle.loads(pickle.dumps(index)), Index.from_bytes(memoryview(index.to_bytes()), "cpu")]:
        assert copy.info() == index.info()
        assert_array_equal(copy.search(queries, plan="graph").ids, index.search(queries, plan="graph").ids)
        copy.verify()
        assert copy.remove(0) == 1 and len(copy) == len(index) - 1


def test_a_file_is_updated_unless_the_change_raises(index, tmp_path):
    path = tmp_path / "index.warpwalk"
    index.save(path)
    assert Index.update_file(path, lambda own: own.remove([1, 2]), "cpu") == 2
    with pytest.raises(ZeroDivisionError):
        Index.update_file(path, lambda own: own.remove(3) / 0, "cpu")
    assert Index.load(path, "cpu").ids()[:3].tolist() == [0, 3, 4]


def test_an_export_to_hnswlib_imports_again(index, rows, queries, tmp_path):
    index.export_hnswlib(tmp_path / "index.hnsw")
    with pytest.raises(InvalidInputError, match="metric"):
        Index.import_file(tmp_path / "index.hnsw", device="cpu")
    imported = Index.import_file(tmp_path / "index.hnsw", "l2", "cpu")
    assert recall(imported.search(queries, plan="graph").ids, nearest(rows, queries, 10)) >= 0.9


def test_a_radius_gives_lists_of_any_length():
    line = Index.build(np.arange(10).reshape(10, 1), device="cpu")
    found = line.search_radius([[-1], [50], [4.25]], radius=4, max_hits=3)
    assert [ids.tolist() for ids in found.ids] == [[0, 1], [], [4, 5, 3]]
    assert found.distances[0].tolist() == [1, 4]
    assert (found.counts.tolist(), found.cut_short.tolist()) == ([2, 0, 3], [False, False, True])
    assert line.search_radius(np.empty((0, 1)), 1).ids == []


def test_the_graph_of_the_index_itself():
    index = Index.build([[0], [1], [5]], ids=[30, 20, 10], device="cpu")
    ids, found = index.knn_graph(2, include_self=True)
    assert (ids.tolist(), found.ids.tolist()) == ([10, 20, 30], [[10, 20], [20, 30], [30, 20]])
    assert index.knn_graph(3)[1].ids.tolist() == [[20, 30, NO_ID], [30, 10, NO_ID], [20, 10, NO_ID]]


def test_doctor_and_memory_estimates():
    diagnosis = warpwalk.doctor("cpu")
    assert (diagnosis.status, diagnosis.backend, diagnosis.error) == ("working", "cpu", None)
    missing = warpwalk.doctor("cuda:999")
    assert missing.status != "working" and missing.remedy and isinstance(missing.error, warpwalk.Error)
    assert (
        10**6 * 128 < warpwalk.peak_build_bytes(10**6, 128, np.uint8) < warpwalk.peak_build_bytes(10**6, 128)
    )
