"""Errors keep their class, advice and details, also through a pickle."""

import pickle

import pytest

import warpwalk
from warpwalk import Advice, Index, _errors


def test_each_failure_has_its_class(index, tmp_path):
    (tmp_path / "junk").write_bytes(b"not an index" * 100)
    for call, kind, cause in [
        (lambda: index.search([1, 2]), warpwalk.InvalidInputError, "dimension 2"),
        (lambda: Index.build([[1]], metric="manhattan"), ValueError, "unknown metric"),
        (lambda: Index.build([[1]], device="tpu"), ValueError, "unknown device"),
        (lambda: Index.load(tmp_path / "junk", "cpu"), warpwalk.CorruptError, "junk"),
        (lambda: Index.load(tmp_path / "absent", "cpu"), warpwalk.FileError, "absent"),
        (lambda: index.save(tmp_path / "absent" / "index"), OSError, "absent"),
        (lambda: warpwalk.free_bytes("cpu"), warpwalk.NoDeviceError, "not a GPU"),
    ]:
        with pytest.raises(kind, match=cause) as raised:
            call()
        assert raised.value.advice is Advice.FIX_CALL and ".rs:" in raised.value.location


@pytest.mark.parametrize("kind", _errors._BY_KIND)
def test_errors_pickle(kind):
    error = _errors.from_native(kind, "no room", "Retry", (2, "OOM", "cuMemAlloc"), (9, 1), "a.rs:1")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), copy.advice) == (_errors._BY_KIND[kind], "no room", Advice.RETRY)
    assert (copy.driver.operation, copy.shortfall.wanted, copy.location) == ("cuMemAlloc", 9, "a.rs:1")
