"""Builds from batches, what the rows are stored as, and rows that stay on disk."""

import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from conftest import OnlyDLPack
from warpwalk import CorruptError, Index, InvalidInputError


def build(*arguments, **options):
    return Index.build(*arguments, device="cpu", **options)


def test_batches_in_any_form_give_the_index_of_the_whole(rows):
    rows, ids = rows[:500], np.arange(500) * 7
    cuts = [1, 1, 3, 300]
    parts, id_parts = np.split(rows, cuts), np.split(ids, cuts)
    numbered, named = build(rows).to_bytes(), build(rows, ids).to_bytes()
    for batches in (parts, tuple(parts), iter(parts), map(OnlyDLPack, parts), [rows[:2].tolist(), rows[2:]]):
        assert build(batches).to_bytes() == numbered
    pairs = list(zip(parts, id_parts, strict=True))
    for batches in (pairs, iter(pairs), map(list, pairs)):
        assert build(batches).to_bytes() == named
    assert build(iter(parts), ids).to_bytes() == named


def test_a_list_of_rows_is_still_one_matrix(rows):
    for listed in (list(rows[:2]), rows[:2].tolist(), tuple(rows[:2])):
        assert build(listed).to_bytes() == build(rows[:2]).to_bytes()
    assert len(build(iter([rows[:2].tolist()]))) == 2


def test_only_one_batch_is_held_at_a_time(rows):
    held = []

    def batches():
        for part in np.split(rows[:300], 3):
            assert not any(earlier() is not None for earlier in held)
            held.append(weakref.ref(batch := part.copy()))
            yield batch
            del batch

    assert len(build(batches())) == 300


def test_bad_batches_are_named(rows):
    a, bad = rows[:3], rows[:3].copy()
    bad[1, 2] = np.nan
    for batches, ids, message in [
        ([a, bad], None, "row 4 has NaN in column 2"),
        ([a, a[:, :5]], None, "row 3 has dimension 5"),
        ([a, a.astype("f2")], None, "name the type to store"),
        ([a, a[0]], None, "vectors from row 3 on have shape"),
        ([(a, [1, 2, 3]), a], None, "row 3 has no id"),
        ([(a, [1, 2, 3]), (a, [4, 5, 2])], None, "repeats id 2"),
        ([(a, [1, 2])], None, "2 ids"),
        ([(a, [1, 2, 3])], [1, 2, 3], "ids of their own"),
        ([a, a], range(5), "5 ids for 6 rows"),
        ([a, a], range(7), "7 ids for 6 rows"),
        (iter([]), None, "no batch"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            build(batches, ids)
    with pytest.raises(ZeroDivisionError):
        build(rows[: 3 // at] for at in (1, 0))


@pytest.mark.parametrize("dtype", ["f16", "F16", "float16", np.float16])
def test_floats_are_stored_as_halves(rows, dtype):
    rows = rows[:200]
    assert build(rows, dtype=dtype).to_bytes() == build(rows.astype(np.float16)).to_bytes()


def test_other_dtypes_are_ours_and_not_numpys():
    assert build([[1, -2]], dtype="i8").info().element == "i8"
    for dtype, message in [
        ("u8", "-2 in column 1, which is no u8"),
        ("f8", "use f32"),
        ("half-ish", "use f32"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            build([[1, -2]], dtype=dtype)


def test_rows_on_disk_give_the_same_answers_or_an_error(index, queries, tmp_path):
    index.save(path := tmp_path / "index")
    on_disk = Index.load(path, "cpu", rows_on_disk=True)
    for copy in (on_disk, pickle.loads(pickle.dumps(on_disk))):
        assert_array_equal(copy.search(queries).ids, index.search(queries).ids)
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(CorruptError, match="fails its checksum"):
        on_disk.search(queries)
