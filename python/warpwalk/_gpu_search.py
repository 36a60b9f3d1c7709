"""Searches whose queries and answers stay on the GPU, in order on the caller's current stream."""

import warnings
from collections import deque
from typing import Any

from . import _native
from ._arrays import check_shape
from ._errors import Advice, Error, InvalidInputError, OutOfMemoryError
from ._libraries import Library
from ._options import Plan, Search

_unwatched: deque[_native.Pending] = deque()
"""Searches that nobody can wait for any more. Each keeps its arrays allocated until it has ended."""


def _release_ended() -> None:
    """Lets go of the oldest unwatched searches that have ended. A failure among them is a warning."""
    while _unwatched:
        try:
            pending = _unwatched.popleft()
        except IndexError:  # Another thread took the last one.
            return
        try:
            if not pending.poll():
                _unwatched.append(pending)
                return
        except Error as error:
            message = f"a GPU search that was never waited for has failed: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def _no_room(cause: Exception) -> OutOfMemoryError:
    error = OutOfMemoryError(f"the GPU has no room for the answers: {cause}")
    error.advice = Advice.RETRY
    return error


class _Answers:
    ids: Any
    """Of shape (queries, k). CuPy has uint64, padded with 2**64 - 1. PyTorch has int64, padded with -1."""
    distances: Any
    """Of shape (queries, k), padded with infinity."""
    counts: Any
    """Of shape (queries,): how many hits each query has."""
    backend: str
    plan: Plan
    _library: Library
    _stream: Any
    """Where the search was last queued."""

    @property
    def mask(self) -> Any:
        """Of shape (queries, k): True at each hit, and False at the padding.

        Each read makes a new array from `counts`, on the current stream and after the search. It never waits.
        """
        library, searching, current = self._library, self._stream, self._library.stream()
        apart = library.handle(searching) != library.handle(current)
        with library.on_device():
            if apart:
                library.order(searching, current)
            try:
                mask = library.arange(self.ids.shape[-1]) < self.counts[..., None]
            except library.out_of_memory as error:
                raise _no_room(error) from None
            # The search's stream may be the next to write the memory of `counts`.
            if apart:
                library.order(current, searching)
        return mask

    def _allocate(self, library: Library, rows: Any, k: int) -> list[object]:
        """Makes room for the answers to `rows`, and returns all four arrays as DLPack capsules."""
        lone = rows.ndim == 1
        rows = rows[None] if lone else rows
        self._library, self._stream = library, library.stream()
        try:
            answers = library.answers(len(rows), k)
        except library.out_of_memory as error:
            raise _no_room(error) from None
        self.ids, self.distances, self.counts = (array[0, ...] for array in answers) if lone else answers
        # -1 asks for no ordering: the search goes on the library's own stream.
        return [array.__dlpack__(stream=-1) for array in (rows, *answers)]


class GpuNeighbors(_Answers):
    """The answers of a search that is queued on a stream, as arrays of the queries' library.

    Later work on that stream sees them complete, as it would any other result of that library.
    """

    _watched = True

    def __init__(
        self, index: _native.Index, library: Library, queries: Any, search: Search, timed: bool
    ) -> None:
        check_shape(queries.shape, "queries")
        _release_ended()
        with library.on_device():
            capsules = self._allocate(library, library.as_rows(queries), search.k)
            self._pending = index.search_on_stream(capsules, search, timed, library.handle(self._stream))
        self._watched = False
        self.backend, self.plan = self._pending.origin()

    def wait(self) -> None:
        """Waits for the search, and raises its failure.

        A query row with NaN or infinity is such a failure: that row has no hits, and the others are
        answered. If this object is dropped unasked, the failure becomes a `RuntimeWarning`, at the latest
        in a later search.
        """
        self._watched = True
        self._pending.wait()

    def poll(self) -> bool:
        """Whether the answers are written. It never waits, and raises as `wait` does."""
        self._watched = True  # Stays so if the next line raises.
        self._watched = self._pending.poll()
        return self._watched

    @property
    def scanned(self) -> int:
        """How many queries a scan answered. It waits for the search, and raises as `wait` does."""
        self._watched = True
        return self._pending.scanned()

    def elapsed(self) -> float | None:
        """The seconds that the search took on the GPU, if it was `timed` and has ended."""
        return self._pending.elapsed()

    def __del__(self) -> None:
        if not self._watched:
            _unwatched.append(self._pending)
            _release_ended()


class PreparedSearch(_Answers):
    """A search bound to its arrays, which can be captured in a CUDA graph. See `Index.prepare`.

    It searches the index as that was when prepared. Keep it for as long as any graph that captured it,
    since it keeps the arrays allocated. Its replays must not overlap each other, or a direct launch.
    """

    def __init__(self, index: _native.Index, library: Library, queries: Any, search: Search) -> None:
        check_shape(queries.shape, "queries")
        with library.on_device():
            if library.as_rows(queries) is not queries:
                raise InvalidInputError(
                    "a prepared search reads its queries in place, so they must be contiguous, "
                    "of float32, float16, int8 or uint8, and need no gradient"
                )
            self._prepared = index.prepare(self._allocate(library, queries, search.k), search)
        self.backend, self.plan = self._prepared.origin()

    def launch(self) -> None:
        """Queues the search on the current stream, which may be capturing. It never waits."""
        self._stream = self._library.stream()
        self._prepared.launch(self._library.handle(self._stream))

    @property
    def scanned(self) -> int:
        """How many queries a scan answered in the last launch or replay. Wait for the stream first."""
        return self._prepared.scanned()

    def check(self) -> None:
        """Raises if a query row had NaN or infinity since the last check. Wait for the stream first."""
        self._prepared.check()
