"""`warpwalk.faiss` answers as FAISS's flat index does."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwalk
import warpwalk.faiss as ours
from beside_faiss import DIM, METRICS, assert_same, check_all, check_search, pair, whole_rows
from oracle import nearest, recall


def selector_of(module, seed):
    """The same selector from either module."""
    random = np.random.default_rng(seed)
    ids, low = random.integers(-20, 300, 40), int(random.integers(-20, 200))
    bitmap = random.integers(256, size=20, dtype=np.uint8)
    span, batch = module.IDSelectorRange(low, low + 60), module.IDSelectorBatch(ids)
    choices = [
        span,
        batch,
        module.IDSelectorBatch(len(ids) // 2, module.swig_ptr(ids)),
        module.IDSelectorArray(ids),
        module.IDSelectorBitmap(bitmap),
        module.IDSelectorAll(),
        module.IDSelectorNot(span),
        module.IDSelectorAnd(span, batch),
        module.IDSelectorOr(span, batch),
        module.IDSelectorXOr(span, batch),
    ]
    return choices[seed % len(choices)]


def add_to_both(indexes, rows, ids):
    for index in indexes:
        index.add(rows) if ids is None else index.add_with_ids(rows, ids)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("metric", METRICS)
def test_a_sequence_of_calls_gives_what_faiss_gives(device, metric, has_ids, seed):
    random = np.random.default_rng([seed, metric, has_ids])
    index, peer = pair(metric, has_ids, device)
    calls = ["add", "remove", "select", "reset", "pickle", "merge"]
    for call in random.choice(calls, 60, p=[0.45, 0.25, 0.15, 0.03, 0.06, 0.06]):
        rows = whole_rows(random, random.choice([0, 1, 1, 7, 150]))
        rows[len(rows) // 2 :: 5] = rows[:1]
        ids = random.integers(-20, 300, len(rows)) if has_ids else None
        choice = int(random.integers(1000))
        if call == "add":
            add_to_both([index, peer], rows, ids)
        elif call == "remove":
            named = random.integers(-20, 300, random.choice([0, 1, 30]))
            assert index.remove_ids(named) == peer.remove_ids(named)
        elif call == "select":
            assert index.remove_ids(selector_of(ours, choice)) == peer.remove_ids(selector_of(faiss, choice))
        elif call == "reset":
            index.reset(), peer.reset()
        elif call == "pickle":
            index = pickle.loads(pickle.dumps(index))
        else:
            other, _ = pair(metric, has_ids, device)
            add_to_both([other], rows, ids)
            index.merge_from(other, 5 * has_ids)
            add_to_both([peer], rows, ids + 5 if has_ids else None)
            assert other.ntotal == 0

        queries, k = whole_rows(random, random.choice([1, 3, 25])), int(random.choice([1, 10, 400]))
        check_all(index, peer, queries, k)
        # One row lies just on the radius.
        radius = float(peer.search(queries[:1], 20)[0][0, -1])
        assert_same(index.range_search(queries, radius), peer.range_search(queries, radius))

        selector = selector_of(faiss, choice)
        params = ours.SearchParameters(sel=selector if choice % 3 == 0 else selector_of(ours, choice))
        # FAISS's flat search crashes on a bare range or array that lies outside its rows.
        peer_params = faiss.SearchParameters(sel=faiss.IDSelectorAnd(selector, faiss.IDSelectorAll()))
        check_search(index, peer, queries, k, params, peer_params)
        assert_same(
            index.range_search(queries, radius, params=params),
            peer.range_search(queries, radius, params=peer_params),
        )

        known = faiss.vector_to_array(peer.id_map) if has_ids else np.arange(peer.ntotal)
        assert_array_equal(index.reconstruct_batch(known), peer.reconstruct_batch(known), strict=True)


def check_past_one_search(metric, has_ids, device, count, dim):
    """An answer of warpwalk's holds at most 16,384 hits."""
    random = np.random.default_rng(0)
    index, peer = pair(metric, has_ids, device, dim)
    queries = whole_rows(random, 30, dim)
    for size in (count - 1000, 1000):
        ids = random.integers(-count, count, size) if has_ids else None
        add_to_both([index, peer], whole_rows(random, size, dim), ids)
        named = random.integers(count, size=count // 50)
        assert index.remove_ids(named) == peer.remove_ids(named) > 0
        check_all(index, peer, queries)
    for k in (16_128, 16_384, 16_385, count + 5):
        check_search(index, peer, queries[:2], k)

    # Under the inner product, the short query has few hits. Under L2, the long one.
    queries = np.vstack([queries[:2], np.zeros((1, dim), np.float32), 2 * queries[2:3]])
    radius = float(peer.search(queries[:1], 17_000)[0][0, -1])
    found = index.range_search(queries, radius)
    assert np.diff(found[0]).max() > 16_384
    assert_same(found, peer.range_search(queries, radius))

    params, peer_params = (
        module.SearchParameters(sel=module.IDSelectorNot(module.IDSelectorRange(0, 500)))
        for module in (ours, faiss)
    )
    check_search(index, peer, queries[:2], 17_000, params, peer_params)
    everything = np.inf if metric == faiss.METRIC_L2 else -np.inf
    assert_same(
        index.range_search(queries[:2], everything, params=params),
        peer.range_search(queries[:2], everything, params=peer_params),
    )
    return index, peer


@pytest.mark.parametrize(
    ("metric", "has_ids"), [(faiss.METRIC_L2, False), (faiss.METRIC_INNER_PRODUCT, True)]
)
def test_hits_have_no_cap(device, metric, has_ids):
    check_past_one_search(metric, has_ids, device, 19_000, 4)


@pytest.mark.skipif(os.environ.get("WARPWALK_LARGE") != "1", reason="it is slow: set WARPWALK_LARGE=1")
@pytest.mark.parametrize(
    ("metric", "has_ids"), [(faiss.METRIC_L2, False), (faiss.METRIC_INNER_PRODUCT, True)]
)
def test_200_000_rows(device, metric, has_ids):
    index, peer = check_past_one_search(metric, has_ids, device, 200_000, 64)
    queries = whole_rows(np.random.default_rng(1), 1000, 64)
    check_all(index, peer, queries, 100)
    known = faiss.vector_to_array(peer.id_map) if has_ids else np.arange(peer.ntotal)
    assert_array_equal(index.reconstruct_batch(known), peer.reconstruct_batch(known))


@pytest.mark.parametrize("metric", METRICS)
def test_it_is_exact_unless_it_has_a_recall(device, metric):
    # These have no structure, so a walk misses some.
    rows, queries = np.split(np.random.default_rng(0).standard_normal((10_200, 24), np.float32), [10_000])
    index, peer = ours.Index(24, metric, recall=0.5, device=device), faiss.IndexFlat(24, metric)
    add_to_both([index, peer], rows, None)
    distances, ids = peer.search(queries, 10)
    found = recall(index.search(queries, 10)[1], ids)
    # A GPU may scan an index as small as this.
    assert 0.5 <= found and (found < 1 or device == "cuda")
    index.recall = None
    found = index.search(queries, 10)
    assert recall(found[1], ids) == 1
    assert_allclose(found[0], distances, rtol=1e-5)


@pytest.mark.parametrize("metric", METRICS)
def test_ties_go_to_the_earlier_row(device, metric):
    random = np.random.default_rng(0)
    rows, queries = random.integers(-2, 3, (1000, DIM)), random.integers(-1, 2, (20, DIM))
    index, _ = pair(metric, False, device)
    index.add(rows)
    for k in (1, 5, 100):
        wanted = nearest(rows, queries, k, "l2" if metric == faiss.METRIC_L2 else "ip")
        assert_array_equal(index.search(queries, k)[1], wanted)


def test_rows_come_one_at_a_time_and_of_any_type_and_stride(device):
    rows = whole_rows(np.random.default_rng(0), 300)
    index, peer = pair(faiss.METRIC_L2, True, device)
    forms = [np.float64, np.float16, np.int32, np.ndarray.tolist, lambda row: np.repeat(row, 2, 1)[:, ::2]]
    for at, row in enumerate(rows[:, np.newaxis]):
        index.add_with_ids(forms[at % len(forms)](row), [at // 2])
        assert_array_equal(index.reconstruct(at // 2), row[0], strict=True)
    peer.add_with_ids(rows, np.arange(300) // 2)
    check_all(index, peer, np.asfortranarray(rows, np.float64))


def test_the_smaller_calls(device):
    rows = whole_rows(np.random.default_rng(0), 5)
    index, peer = ours.IndexFlatIP(DIM, device=device), faiss.IndexFlatIP(DIM)
    index.train(rows)
    assert index.is_trained and index.ntotal == 0
    add_to_both([index, peer], rows, None)
    assert_same(index.search_and_reconstruct(rows, 7), peer.search_and_reconstruct(rows, 7))
    assert_same(index.search(rows[:0], 3), peer.search(rows[:0], 3))
    assert [part.tolist() for part in index.range_search(rows[:0], 3)] == [[0], [], []]
    for span in [(), (2,), (1, 3), (5, 0)]:
        assert_array_equal(index.reconstruct_n(*span), peer.reconstruct_n(*span), strict=True)

    rows[1] = 0
    wanted = rows.copy()
    ours.normalize_L2(rows), faiss.normalize_L2(wanted)
    assert_allclose(rows, wanted, rtol=1e-6)


def test_a_wrong_call_names_its_cause_and_changes_nothing(device):
    rows = whole_rows(np.random.default_rng(0), 4)
    index, peer = pair(faiss.METRIC_L2, False, device)
    mapped = ours.IndexIDMap(ours.IndexFlatL2(DIM, device=device))
    add_to_both([index, peer], rows, None)
    mapped.add_with_ids(rows, [5, 6, 7, 8])
    # FAISS raises a RuntimeError for most of these.
    cases = {
        r"shape \(4, 3\), but must be \(n, 8\)": lambda: index.add(rows[:, :3]),
        r"shape \(8,\)": lambda: index.search(rows[0], 1),
        "came without ids": lambda: index.add_with_ids(rows, range(4)),
        "came with ids": lambda: mapped.add(rows),
        "so must new ones": lambda: index.merge_from(mapped),
        "3 ids for 4 rows": lambda: mapped.add_with_ids(rows, range(3)),
        "dtype float64": lambda: mapped.add_with_ids(rows, np.ones(4)),
        "dtype uint64": lambda: mapped.add_with_ids(rows, np.full(4, 2**63, np.uint64)),
        "dtype bool": lambda: index.remove_ids(np.ones(4, bool)),
        "has id 4": lambda: index.reconstruct(4),
        "has id -1": lambda: index.reconstruct(-1),
        "has id 0": lambda: mapped.reconstruct(0),
        "from 2 on": lambda: index.reconstruct_n(2, 2**60),
        "another": lambda: index.merge_from(index),
        "differs": lambda: index.merge_from(ours.IndexFlatIP(DIM, device=device)),
        "no IDSelector": lambda: index.search(rows, 1, params=ours.SearchParameters([1])),
        "an empty": lambda: ours.IndexIDMap2(index),
        "normalize_L2": lambda: ours.Index(DIM, "cosine"),
        "recall is 95": lambda: ours.Index(DIM, recall=95),
    }
    for cause, call in cases.items():
        with pytest.raises(RuntimeError, match=cause):
            call()
    with pytest.raises(ValueError, match="k is 0"):
        index.search(rows, 0)
    with pytest.raises(ValueError, match="row 4 has NaN"):
        index.add(np.vstack([rows, rows * np.nan]))
    assert mapped.ntotal == 4
    add_to_both([index, peer], rows + 1, None)
    check_all(index, peer, rows)


@pytest.mark.parametrize("call", ["add", "remove"])
def test_ctrl_c_in_a_write_leaves_the_ids_right(device, monkeypatch, call):
    rows = whole_rows(np.random.default_rng(0), 20)
    index, peer = pair(faiss.METRIC_L2, False, device)
    add_to_both([index, peer], rows[:10], None)
    write = getattr(warpwalk.Index, call)

    def interrupted(*arguments):
        write(*arguments)
        raise KeyboardInterrupt

    def change(index):
        return index.add(rows[10:]) if call == "add" else index.remove_ids(np.arange(3))

    monkeypatch.setattr(warpwalk.Index, call, interrupted)
    with pytest.raises(KeyboardInterrupt):
        change(index)
    change(peer)
    check_all(index, peer, rows)


def test_a_search_sees_all_of_a_write_or_none(device):
    rows = whole_rows(np.random.default_rng(0), 400)
    index = ours.IndexFlatL2(DIM, device=device)
    index.add(rows)

    def write():
        for _ in range(100):
            assert index.remove_ids([0]) == 1

    def search(writer):
        while not writer.done():
            distances, ids = index.search(rows, 1)
            # The rows that are left are numbered from 0.
            left = ids[distances == 0]
            assert_array_equal(left, np.arange(len(left)))

    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(write)
        list(pool.map(search, [writer] * 3))
        writer.result()
    assert index.ntotal == 300
