"""How a GPU result's mask is ordered with its search. NumPy plays CuPy, and a mock the index."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

from warpwalk import GpuNeighbors, OutOfMemoryError, PreparedSearch
from warpwalk._libraries import _CuPy
from warpwalk._options import search_options


class Array(np.ndarray):
    def __dlpack__(self, stream):
        return self


class CuPy:
    """Notes what is queued on which stream."""

    def __init__(self):
        self.current, self.queued = 1, []
        self.cuda = SimpleNamespace(
            Device=contextlib.nullcontext,
            get_current_stream=lambda: self.stream(self.current),
            memory=SimpleNamespace(OutOfMemoryError=MemoryError),
        )

    def stream(self, ptr):
        def wait_event(event):
            self.queued.append(f"{ptr} waits for {event}")

        return SimpleNamespace(ptr=ptr, record=lambda: ptr, wait_event=wait_event)

    def empty(self, shape, dtype):
        return np.ones(shape, dtype).view(Array)

    def arange(self, stop):
        self.queued.append(f"mask on {self.current}")
        return np.arange(stop)


def answers(kind, cupy, shape, *more):
    index = mock.Mock()
    for call in (index.search_on_stream, index.prepare):
        call.return_value.origin.return_value = "cuda:0", "exact"
    options = search_options(2, None, None, None, None)
    return kind(index, _CuPy(cupy, 0), cupy.empty(shape, "float32"), options, *more)


def test_a_mask_is_made_when_read_and_after_the_search():
    cupy = CuPy()
    found = answers(GpuNeighbors, cupy, (4,), False)
    assert cupy.queued == []
    assert found.mask.tolist() == [True, False]
    cupy.current = 2
    assert found.mask.tolist() == [True, False]
    assert cupy.queued == ["mask on 1", "2 waits for 1", "mask on 2", "1 waits for 2"]


def test_a_prepared_searchs_mask_follows_its_last_launch():
    cupy = CuPy()
    prepared = answers(PreparedSearch, cupy, (2, 4))
    assert prepared.mask.tolist() == [[True, False]] * 2
    cupy.current = 2
    prepared.launch()
    prepared.counts[:] = [0, 2]
    cupy.current = 3
    assert prepared.mask.tolist() == [[False, False], [True, True]]
    assert cupy.queued[1:] == ["3 waits for 2", "mask on 3", "2 waits for 3"]


def test_the_librarys_lack_of_room_is_warpwalks_error():
    cupy = CuPy()
    found = answers(GpuNeighbors, cupy, (4,), False)
    cupy.arange = mock.Mock(side_effect=MemoryError)
    with pytest.raises(OutOfMemoryError, match="no room"):
        _ = found.mask
