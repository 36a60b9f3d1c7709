"""The files that shards are built from. These need no cluster."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from warpwalk import FileError, Index, InvalidInputError
from warpwalk.ray import Source, _source

ROWS = [[1.0], [2.0], [3.0], [4.0]]
MANY = [[1]] * 5000
"""More than one batch."""


def with_pandas_index(columns, name, index):
    """The table that `DataFrame.to_parquet` writes. A range is in the metadata alone."""
    if isinstance(index, range):
        level = {"kind": "range", "name": name, "start": index.start, "stop": index.stop, "step": index.step}
    else:
        level, columns = name, columns | {name: index}
    return pa.table(columns, metadata={"pandas": json.dumps({"index_columns": [level]})})


def read(path, **options):
    source = Source(path, **options)
    with _source.naming(source):
        return _source.read(_source.survey(source)[0])


def test_parquet_columns_are_read_by_name(tmp_path):
    table = {"a": [[1.0, 2.0], [3.0, 4.0]], "b": pa.array([[5], [6]], pa.list_(pa.int8(), 1)), "id": [8, 9]}
    pq.write_table(pa.table(table), tmp_path / "t.parquet")
    rows, ids = read(tmp_path / "t.parquet", column="b", id_column="id")
    assert (rows.tolist(), rows.dtype, ids.tolist()) == ([[5], [6]], np.int8, [8, 9])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"a": [[1.0]], "b": [[1.0]], "id": [1]}, r"\['a', 'b'\]"),
        ({"a": [[1.0, 2.0], [3.0], [4.0, 5.0, 6.0]], "id": [1, 2, 3]}, "row 1 has 1 values"),
        ({"a": [[1.0], None], "id": [1, 2]}, "row 1 of column 'a' is null"),
        ({"a": [[1.0]], "id": [-4]}, "id -4"),
        ({"a": [[1.0]]}, "no column 'id'"),
        ({"a": [[1.0], [2.0]], "id": [1, None]}, "row 1 of column 'id' is null"),
        ({"a": pa.array([], pa.list_(pa.int8()))}, "no rows"),
        ({"a": [*MANY, [1, 2]]}, "row 5000 has 2 values"),
        ({"a": [*MANY, None]}, "row 5000 of column 'a' is null"),
        ({"a": [*MANY, [None]]}, "row 5000 has a null in column 0"),
        (with_pandas_index({"a": ROWS}, "id", range(1, 9)), "8 ids, but the file has 4 rows"),
        (with_pandas_index({"a": ROWS}, "id", range(-1, 3)), "integers from 0"),
    ],
)
def test_a_bad_parquet_file_is_named_with_its_fault(tmp_path, table, cause):
    pq.write_table(pa.table(table), tmp_path / "t.parquet")
    with pytest.raises(InvalidInputError, match=f"t.parquet: .*{cause}"):
        read(tmp_path / "t.parquet", id_column="id")


@pytest.mark.parametrize("ids", [range(1, 5), range(40, 0, -10), [5, 1, 2, 9]])
def test_pandas_index_gives_the_ids(tmp_path, ids):
    path = tmp_path / "t.parquet"
    for name, options in [
        ("id", {}),
        ("IDs", {}),
        ("id", {"id_column": "id"}),
        ("doc", {"id_column": "doc"}),
    ]:
        pq.write_table(with_pandas_index({"a": ROWS}, name, ids), path)
        assert read(path, **options)[1].tolist() == list(ids)
        assert read(path, first_id=7)[1].tolist() == [7, 8, 9, 10]


def test_an_index_that_is_also_a_column_gives_the_ids(tmp_path):
    stored, ids = "__index_level_0__", [5, 1, 2, 9]
    pandas = {"index_columns": [stored], "columns": [{"name": "id", "field_name": stored}]}
    table = pa.table({"a": ROWS, "id": ids, stored: ids}, metadata={"pandas": json.dumps(pandas)})
    pq.write_table(table, tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet")[1].tolist() == ids


@pytest.mark.parametrize(("name", "index"), [(None, range(4, 8)), ("year", range(4)), ("id", list("abcd"))])
def test_another_index_gives_none(tmp_path, name, index):
    pq.write_table(with_pandas_index({"a": ROWS}, name, index), tmp_path / "t.parquet")
    assert _source.survey(Source(tmp_path / "t.parquet")) == (Source(tmp_path / "t.parquet"), 4)


@pytest.mark.parametrize("value", [np.float64(1234.5), np.int64(987_654_321)])
def test_a_page_with_a_wrong_checksum_is_refused(tmp_path, value):
    path, plain = tmp_path / "t.parquet", {"compression": None, "write_statistics": False}
    pq.write_table(pa.table({"a": [[1234.5]], "id": [987_654_321]}), path, write_page_checksum=True, **plain)
    path.write_bytes(path.read_bytes().replace(value.tobytes(), (value + 1).tobytes()))
    with pytest.raises(FileError, match="t.parquet.*checksum"):
        read(path, id_column="id")


def test_attributes_come_from_parquet_columns(tmp_path):
    path = tmp_path / "t.parquet"
    table = {
        "tenant": pa.array(["x", "y"]).dictionary_encode(),
        "labels": [["new", "sale"], []],
        "day": pa.array([1, 2], pa.date32()),
        "time": pa.array([5, 6], pa.timestamp("ms", "UTC")),
        "is_new": [True, False],
    }
    pq.write_table(pa.table({"a": ROWS[:2], "gaps": [1, None], **table}), path)
    source = Source("v.npy", attributes=list(table), attribute_file=path)
    [row] = Index.build(ROWS[:2], device="cpu", attributes=_source.read_attributes(source)).get(
        0, attributes=True
    )
    assert row.attributes == {"tenant": "x", "labels": {"new", "sale"}, "day": 1, "time": 5, "is_new": 1}
    assert read(path, attributes=["labels"])[0].tolist() == ROWS[:2]
    for name, cause in [("gaps", "row 1 of column 'gaps' is null"), ("size", "no column 'size'")]:
        with pytest.raises(ValueError, match=cause):
            _source.read_attributes(Source(path, attributes=[name]))
    for options in [{"attributes": "tenant"}, {"attributes": ["tenant"]}, {"attribute_file": path}]:
        with pytest.raises(InvalidInputError, match="attribute"):
            Source("v.npy", **options)


def test_a_column_is_never_in_arrow_all_at_once(tmp_path):
    """There it could not pass 2**31 values."""
    rows = np.arange(2**22, dtype=np.float32).reshape(-1, 16)
    column = pa.ListArray.from_arrays(np.arange(0, rows.size + 1, 16), rows.ravel())
    pq.write_table(pa.table({"a": column}), tmp_path / "t.parquet", use_dictionary=False)
    usual = pa.default_memory_pool()
    pa.set_memory_pool(counting := pa.proxy_memory_pool(usual))
    try:
        assert_array_equal(read(tmp_path / "t.parquet")[0], rows)
    finally:
        pa.set_memory_pool(usual)
    assert 0 < counting.max_memory() < rows.nbytes / 2
