"""`read_index` and `write_index`, beside FAISS's."""

import errno
import os
import pickle

import faiss
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpwalk
import warpwalk.faiss as ours
from beside_faiss import DIM, METRICS, check_all, check_search, pair, whole_rows

ROWS = whole_rows(np.random.default_rng(0), 200)
QUERIES = whole_rows(np.random.default_rng(1), 5)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "index.faiss"


def add(index, rows, ids):
    index.add(rows) if ids is None else index.add_with_ids(rows, ids)


@pytest.mark.parametrize("count", [0, 200])
@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("metric", METRICS)
def test_write_index_writes_the_bytes_that_faiss_does(device, path, metric, has_ids, count):
    index, peer = pair(metric, has_ids, device)
    for each in (index, peer):
        add(each, ROWS[:count], 7 * np.arange(count)[::-1] if has_ids else None)
        each.remove_ids(np.arange(10, 50))
    ours.write_index(index, path)
    assert path.read_bytes() == faiss.serialize_index(peer).tobytes()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("kind", "ids"),
    [
        ("Flat", None),
        ("HNSW16", None),
        ("IVF2,Flat", np.arange(200)),
        # These look like row numbers, but outlast a removal.
        ("IDMap,Flat", np.arange(200)),
        ("IDMap2,Flat", 2**63 - 1 - np.arange(200)),
        ("IDMap,HNSW16", 3 * np.arange(200)[::-1]),
    ],
)
def test_a_file_of_faiss_goes_on_as_a_flat_index(device, path, metric, kind, ids):
    written, (_, peer) = faiss.index_factory(DIM, kind, metric), pair(metric, ids is not None, device)
    written.train(ROWS)
    add(written, ROWS, ids), add(peer, ROWS, ids)
    faiss.write_index(written, str(path))
    index = ours.read_index(path, device=device)
    check_all(index, peer, QUERIES, 300)
    for each in (index, peer):
        each.remove_ids(np.arange(20))
        add(each, QUERIES, None if ids is None else np.arange(5))
    check_all(index, peer, QUERIES, 300)
    ours.write_index(index, path)
    check_all(ours.read_index(path, device=device), faiss.read_index(str(path)), QUERIES, 300)


@pytest.mark.parametrize("has_ids", [False, True])
def test_an_empty_file_takes_rows(device, path, has_ids):
    _, peer = pair(faiss.METRIC_L2, has_ids, device)
    faiss.write_index(peer, str(path))
    index = ours.read_index(path, recall=0.9, device=device)
    for each in (index, peer):
        add(each, ROWS[:9], 2 * np.arange(9) if has_ids else None)
    assert index.recall == 0.9
    check_all(index, peer, QUERIES)


def test_a_file_of_half_floats_takes_whole_ones(device, path):
    written = faiss.IndexHNSWCagra(DIM, 16, faiss.METRIC_L2, faiss.Float16)
    written.add(ROWS)
    faiss.write_index(written, str(path))
    index = ours.read_index(path, device=device)
    index.add(QUERIES / 3)
    assert_array_equal(index.reconstruct_n(), np.vstack([ROWS, QUERIES / 3]))


@pytest.mark.parametrize("ids", [np.arange(200) // 2, np.arange(200) - 50], ids=["repeated", "negative"])
def test_ids_that_no_import_takes_are_kept_with_a_warning(device, path, ids):
    index, peer = pair(faiss.METRIC_INNER_PRODUCT, True, device)
    add(index, ROWS, ids), add(peer, ROWS, ids)
    with pytest.warns(RuntimeWarning, match="not FAISS's"):
        ours.write_index(index, path)
    check_search(ours.read_index(path, device=device), peer, QUERIES, 300)

    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[:500] + b"\xff\xff" + whole[502:]):
        path.write_bytes(damaged)
        with pytest.raises(ours.ReadError, match="not a whole file"):
            ours.read_index(path, device=device)


def test_a_file_that_cannot_be_read_is_a_runtime_error_that_says_why(path):
    with pytest.raises(RuntimeError, match="No such file"):
        ours.read_index(path, device="cpu")
    faiss.write_index(faiss.index_factory(DIM, "SQ8"), str(path))
    with pytest.raises(RuntimeError, match="IndexScalarQuantizer"):
        ours.read_index(path, device="cpu")
    with pytest.raises(RuntimeError, match="io_flags"):
        ours.read_index(path, faiss.IO_FLAG_MMAP)


def test_a_write_replaces_the_file_whole_or_not_at_all(path, monkeypatch):
    index, link = ours.IndexFlatL2(DIM, device="cpu"), path.with_name("link")
    path.write_bytes(b"old")
    path.chmod(0o600)
    link.symlink_to(path)

    def full_disk(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(warpwalk.FileError, match="No space"):
        patch.setattr(os, "fsync", full_disk)
        ours.write_index(index, link)
    assert path.read_bytes() == b"old" and sorted(path.parent.iterdir()) == [path, link]

    ours.write_index(index, link)
    assert link.is_symlink() and path.read_bytes().startswith(b"IxF2")
    assert path.stat().st_mode & 0o777 == 0o600
    with pytest.raises(warpwalk.FileError, match="not a regular file"):
        ours.write_index(index, path.parent)


def test_a_pickle_holds_no_removed_row():
    index = ours.IndexFlatL2(DIM, recall=0.9, device="cpu")
    index.add(ROWS)
    index.remove_ids([7])
    data = pickle.dumps(index)
    assert ROWS[6].tobytes() in data and ROWS[7].tobytes() not in data
    assert pickle.loads(data).recall == 0.9
