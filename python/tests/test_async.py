import asyncio
import gc
import os

import numpy as np
import pytest

from warpwalk import Advice, BusyError, Filter, Index, InvalidInputError

ROWS = np.random.default_rng(7).normal(size=(2000, 8)).astype(np.float32)


@pytest.fixture
def index(device):
    return Index.build(ROWS, device=device)


def test_calls_in_flight_get_the_answers_of_blocking_ones_though_others_are_cancelled(index):
    kinds = [{"plan": "graph"}, {"plan": "exact", "k": 3}, {"filter": Filter.deny(range(0, 2000, 2))}]

    async def main():
        tasks = [asyncio.create_task(index.search_async(ROWS[at], **kinds[at % 3])) for at in range(300)]
        await asyncio.sleep(0)
        for task in tasks[::7]:
            task.cancel()
        return await asyncio.gather(*tasks, return_exceptions=True)

    for at, found in enumerate(asyncio.run(main())):
        if at % 7:
            wanted = index.search(ROWS[at], **kinds[at % 3])
            assert (found.ids == wanted.ids).all() and (found.distances == wanted.distances).all()


def test_errors_are_raised_where_they_are_awaited(index):
    with pytest.raises(InvalidInputError, match="dimension 3"):
        asyncio.run(index.search_async([1, 2, 3]))
    with pytest.raises(InvalidInputError, match="2 filters for 1 queries"):
        asyncio.run(index.search_async(ROWS[0], filter=[Filter.deny([1])] * 2))


def test_past_the_bound_a_call_is_told_to_retry(index):
    async def main():
        large = asyncio.create_task(index.search_async(np.tile(ROWS, (6, 1)), k=2000))
        small = asyncio.create_task(index.search_async(ROWS[0]))
        with pytest.raises(BusyError) as raised:
            await small
        assert raised.value.advice is Advice.RETRY
        await large
        return await index.search_async(ROWS[0])

    assert asyncio.run(main()).ids[0] == 0


def test_loops_that_end_leave_no_descriptor(index):
    def open_after_loops():
        for _ in range(5):
            asyncio.run(index.search_async(ROWS[0]))
        gc.collect()
        return len(os.listdir("/proc/self/fd"))

    assert open_after_loops() >= open_after_loops() - 1
