"""Joining indexes. `tests/contract/merge.rs` has the whole contract."""

import numpy as np
import pytest

from oracle import nearest, recall
from warpwalk import Index, InvalidInputError, col


def test_a_merge_has_every_row_with_its_id_and_attributes(rows, queries, device) -> None:
    ids = np.arange(len(rows))
    parts = [Index.build(rows[at::3], ids[at::3], device=device, attributes={"part": at}) for at in range(3)]
    merged = Index.merge(iter(parts), device)
    assert merged.info().backend == parts[0].info().backend
    assert recall(merged.search(queries, 10, plan="graph").ids, nearest(rows, queries, 10)) >= 0.93
    assert (merged.search(queries, 10, filter=col("part") == 1).ids % 3 == 1).all()
    assert [len(index) for index in (merged, *parts)] == [3000, 1000, 1000, 1000]


def test_rows_pass_in_several_batches(device) -> None:
    # One batch holds about 1,000 of these. Copies of a few rows are quick to link.
    rows = np.zeros((1100, 8192), np.float32)
    rows[:, 0] = np.arange(1100) % 7
    part = Index.build(rows, device=device, attributes={"number": np.arange(1100)})
    found = Index.merge([part], device).get(range(1100), attributes=True)
    assert [(row.vector[0], row.attributes["number"]) for row in found] == [
        (at % 7, at) for at in range(1100)
    ]


def test_wrong_merges_are_refused(index, rows) -> None:
    with pytest.raises(InvalidInputError, match="id 7 is in both index 0 and index 1"):
        Index.merge([index, Index.build(rows[:1], [7], device="cpu")], "cpu")
    for wrong in index, [index, rows]:
        with pytest.raises(InvalidInputError, match="takes a list of indexes"):
            Index.merge(wrong)
