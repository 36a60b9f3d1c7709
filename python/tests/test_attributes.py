import pickle

import numpy as np
import pytest

import warpwalk
from warpwalk import Filter, Index, InvalidInputError, col

ROWS = np.arange(12, dtype=np.float32).reshape(6, 2)
ATTRIBUTES = {
    "tenant": ["acme", "zenith", "acme", "é", "acme", ""],
    "time": np.array([5, 50, 100, 150, 200, 250], np.uint8),
    "score": [0, 0.5, 1, 1.5, 2, 2.5],
    "tags": [{"a"}, ["a", "b", "a"], (), np.array(["b"]), frozenset(), ["c"]],
}


@pytest.fixture
def index(device):
    return Index.build(ROWS, device=device, attributes=ATTRIBUTES)


def allowed(index, filter):
    found = index.search(ROWS[0], k=10, filter=filter)
    return found.ids[found.mask].tolist()


def test_filters_mean_what_they_say_and_outlast_a_pickle(index):
    cases = [
        ((col("tenant") == "acme") & (col("time") >= 100), [2, 4]),
        ((col("tenant") != "acme") | (col("score") < 0.5), [0, 1, 3, 5]),
        (~col("tags").contains("a") & Filter.deny([2]), [3, 4, 5]),
        (col("time").isin(np.array([5, 250, 7])) | Filter.allow([1]), [0, 1, 5]),
        (col("tenant").isin({"é", "", "nobody"}), [3, 5]),
        ((np.int64(100) < col("time")) & (col("score") <= np.float32(2)), [3, 4]),
        (col("score") > True, [3, 4, 5]),
    ]
    for filter, wanted in cases:
        again = pickle.loads(pickle.dumps(filter))
        assert allowed(index, filter) == allowed(index, again) == wanted, filter
    assert repr(cases[2][0]) == "(~col('tags').contains('a') & Filter.deny(<1 ids>))"
    found = index.search(ROWS[: len(cases) - 1], k=1, filter=[filter for filter, _ in cases[1:]])
    assert found.ids.ravel().tolist() == [0, 3, 1, 3, 4, 5]


def test_get_returns_what_was_written_and_an_upsert_keeps_the_rest(index):
    assert index.info().attributes == {
        "tenant": "strings",
        "time": "integers",
        "score": "floats",
        "tags": "tags",
    }
    index.upsert([9, 9], 1, attributes={"score": 7})
    index.add(
        ROWS[:2], [10, 11], attributes={"tenant": "new", "time": [1, 2], "score": 0.5, "tags": {"x", "y"}}
    )
    changed, missing, added = pickle.loads(pickle.dumps(index)).get([1, 99, 11], attributes=True)
    assert changed.vector.tolist() == [9, 9] and missing is None
    assert changed.attributes == {"tenant": "zenith", "time": 50, "score": 7.0, "tags": {"a", "b"}}
    assert added.attributes == {"tenant": "new", "time": 2, "score": 0.5, "tags": {"x", "y"}}


def test_batches_and_data_frames_give_the_same_index(index, device):
    pandas = pytest.importorskip("pandas")
    parts = [slice(0, 1), slice(1, 6)]
    own = [(ROWS[part], None, {name: values[part] for name, values in ATTRIBUTES.items()}) for part in parts]
    own[0][2]["score"] = [0.0]
    for vectors, attributes in [(own, None), ((ROWS[part] for part in parts), pandas.DataFrame(ATTRIBUTES))]:
        assert Index.build(vectors, device=device, attributes=attributes).to_bytes() == index.to_bytes()
    with pytest.raises(InvalidInputError, match="6 values of attribute 'tenant' for 1 rows"):
        Index.build(iter([ROWS[:1]]), device=device, attributes=ATTRIBUTES)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["a", None], "row 1 has None for attribute 'x', which is not a string"),
        ([1, "2"], "row 1 has '2' for attribute 'x', which is not a number"),
        ([None, 1], "row 0 has None"),
        ([["a"], "b"], "row 1 has 'b' for attribute 'x', which is not a set of strings"),
        ([[1], []], "row 0 has \\[1\\]"),
        ([1, 2**63], "not a 64-bit integer"),
        (np.array([1, 2**63], np.uint64), "not a 64-bit integer"),
        ([1.0, float("nan")], "row 1 has NaN"),
        (np.array([1, 2], "datetime64[s]"), "give times as numbers"),
        (np.zeros((2, 1)), "has shape"),
        ([1, 2, 3], "3 values for 2 rows"),
    ],
)
def test_wrong_values_are_named(values, message):
    with pytest.raises(InvalidInputError, match=message):
        Index.build(ROWS[:2], device="cpu", attributes={"x": values})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: col("when") == 1, 'no attribute "when"'),
        (lambda: col("time") == "1", '"time" holds integers'),
        (lambda: col("time") == [1], "cannot be compared with"),
        (lambda: col("tenant").isin("acme"), "takes a list"),
        (lambda: 1 < col("time") < 5, "chain of comparisons"),
        (lambda: (col("time") > 1) and (col("time") < 5), "join filters with &"),
        (lambda: (col("time") > 1) & col("time") < 5, "parentheses"),
        (lambda: col("time"), "a filter is"),
    ],
)
def test_wrong_filters_are_named(index, make, message):
    with pytest.raises(InvalidInputError, match=message):
        index.search(ROWS, filter=make())


def test_changes_are_saved_unless_the_file_has_changed(index, device, tmp_path):
    path = tmp_path / "index"
    index.save_changes(path)
    other = Index.load(path, device)
    index.upsert(ROWS[0], 3, attributes={"tenant": "moved"})
    index.save_changes(path)
    other.remove(0)
    with pytest.raises(warpwalk.ConflictError):
        other.save_changes(path)
    assert allowed(Index.load(path, device), col("tenant").isin(["moved", "acme"]))[:2] in ([0, 3], [3, 0])
