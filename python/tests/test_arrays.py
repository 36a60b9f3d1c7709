"""What is accepted as rows, ids and numbers, and what is refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oracle import DIM
from warpwalk import Filter, Index, InvalidInputError

WHOLE = np.random.default_rng(3).integers(100, size=(200, DIM))


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


LAYOUTS = {
    "plain": lambda values: values,
    "fortran": np.asfortranarray,
    "strided": lambda values: values.repeat(2, axis=1)[:, ::2],
    "reversed": lambda values: values[::-1].copy()[::-1],
    "swapped": lambda values: values.astype(values.dtype.newbyteorder()),
    "unaligned": unaligned,
}


def assert_holds_whole(values, element):
    index = Index.build(values, device="cpu")
    assert index.info().element == element
    assert_array_equal(np.stack(index.get(range(200))), WHOLE)
    assert index.search(values, 1, plan="exact").ids.ravel().tolist() == list(range(200))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("dtype", "element"),
    [("f4", "f32"), ("f2", "f16"), ("i1", "i8"), ("u1", "u8"), ("f8", "f32"), ("i8", "f32"), ("u2", "f32")],
)
def test_any_dtype_in_any_layout(dtype, element, layout):
    assert_holds_whole(LAYOUTS[layout](WHOLE.astype(dtype)), element)


def test_memory_maps_and_lists(tmp_path):
    np.save(tmp_path / "rows.npy", WHOLE.astype(np.float16))
    assert_holds_whole(np.load(tmp_path / "rows.npy", mmap_mode="r"), "f16")
    assert_holds_whole(WHOLE.tolist(), "f32")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.zeros((2, 2), complex), "dtype complex128"),
        ([["1", "2"]], "must be real numbers"),
        ([[1, None]], "dtype object"),
        ([[1, 2], [3]], "not rows of one length"),
        (np.zeros(4), r"shape \(4,\)"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros((2, 0)), "dimension is 0"),
        ([[0, 0], [0, np.nan]], "row 1 has NaN in column 1"),
        ([[0, 0], [1e300, 0]], r"row 1 of the vectors has 1e\+300 in column 0"),
    ],
)
def test_bad_rows_are_refused(values, cause):
    with pytest.raises(InvalidInputError, match=cause):
        Index.build(values, device="cpu")


@pytest.mark.parametrize(
    "ids",
    [[3, 5], (3, 5), {3, 5}, range(3, 6, 2), iter([3, 5]), np.array([3, 5], ">i2"), np.arange(3, 6)[::2]],
)
def test_ids_come_in_any_collection(ids):
    assert Index.build([[0], [1]], ids, device="cpu").ids().tolist() == [3, 5]


@pytest.mark.parametrize(
    "ids",
    [
        [0, -1],
        np.array([0, -1]),
        [0, 2**64],
        [0.0, 1.0],
        np.array([0.0, 1.0]),
        [False, True],
        np.array([False, True]),
        ["0", "1"],
        "01",
        np.array([[0], [1]]),
    ],
)
def test_bad_ids_are_refused_everywhere(ids):
    rows, index = [[0], [1]], Index.build([[5]], [1], device="cpu")
    calls = [Filter.allow, index.remove, index.get, lambda ids: index.upsert(rows, ids)]
    for call in [*calls, lambda ids: Index.build(rows, ids, device="cpu")]:
        with pytest.raises(InvalidInputError, match="id"):
            call(ids)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"k": 0}, "k is 0"),
        ({"k": -1}, "k is -1"),
        ({"k": 10**30}, "from 1 to 16384"),
        ({"effort": -1}, "effort is -1"),
        ({"recall": 0.2}, "recall is 0.2"),
        ({"recall": 0.9, "effort": 1}, "not both"),
        ({"plan": "fast"}, "unknown plan"),
    ],
)
def test_bad_options_are_refused(index, queries, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        index.search(queries, **options)
