"""Brings the answers of asynchronous searches to the event loop that waits for them."""

import asyncio
import itertools
from typing import Any
from weakref import WeakKeyDictionary

from numpy.typing import NDArray

from . import _native
from ._options import Search


class _Inbox:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.native = _native.Inbox()
        self.waiting: dict[int, asyncio.Future[Any]] = {}
        loop.add_reader(self.native.fileno(), self._deliver)

    def _deliver(self) -> None:
        for number, outcome in self.native.take():
            future = self.waiting.get(number)
            if future is not None and not future.done():
                future.set_result(outcome)


_INBOXES: WeakKeyDictionary[asyncio.AbstractEventLoop, _Inbox] = WeakKeyDictionary()
_NUMBERS = itertools.count()


async def search(index: _native.Index, queries: NDArray[Any], options: Search) -> Any:
    loop = asyncio.get_running_loop()
    if (inbox := _INBOXES.get(loop)) is None:
        inbox = _INBOXES[loop] = _Inbox(loop)
    number = next(_NUMBERS)
    if (outcome := inbox.native.begin(number, index, queries, options)) is None:
        future = inbox.waiting[number] = loop.create_future()
        try:
            outcome = await future
        except BaseException:
            inbox.native.cancel(number)
            raise
        finally:
            del inbox.waiting[number]
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome
