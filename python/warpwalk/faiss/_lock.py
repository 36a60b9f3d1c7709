"""A readers-writer lock, which the standard library lacks."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ReadWriteLock:
    """Not reentrant. A writer that waits holds back new readers, so searches cannot starve it."""

    def __init__(self) -> None:
        self._entry = threading.Lock()
        self._left = threading.Condition()
        self._readers: set[object] = set()

    @contextmanager
    def reading(self) -> Iterator[None]:
        # Not a count, which would go wrong if Ctrl-C came while this waits to enter.
        reader = object()
        try:
            with self._entry:
                self._readers.add(reader)
            yield
        finally:
            with self._left:
                self._readers.discard(reader)
                self._left.notify()

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._entry:
            with self._left:
                self._left.wait_for(lambda: not self._readers)
            yield
