"""A sharded index on a Ray cluster of three local nodes, with the CPU back end."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
from numpy.testing import assert_array_equal
from ray.cluster_utils import Cluster

import warpwalk
from oracle import NO_ID, nearest, recall
from test_ray_sources import with_pandas_index
from warpwalk import Filter, InvalidInputError, col
from warpwalk.ray import (
    MissingShardError,
    ShardedIndex,
    Source,
    WriteInDoubtError,
    _gather,
    _sharded,
    _writer,
)
from warpwalk.ray._manifest import Manifest

NODE = {"object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}


@pytest.fixture(scope="module")
def cluster():
    cluster = Cluster()
    try:
        # Even with the dashboard and usage statistics off, its process would probe cloud metadata addresses.
        with mock.patch("ray._private.node.Node.start_api_server"):
            cluster.add_node(num_cpus=0, include_dashboard=False, no_monitor=True, **NODE)
        for _ in range(2):
            cluster.add_node(num_cpus=5, **NODE)
        ray.init(cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("ray")
    np.save(folder / "a.npy", rows[:1400])
    pq.write_table(pa.table({"vector": list(rows[1400:])}), folder / "b.parquet", row_group_size=500)
    return folder


@pytest.fixture(scope="module")
def sharded(cluster, folder):
    """Two shards of two replicas. Each test leaves it as it found it."""

    class OnNfs(_sharded.Worker):
        """Once it has missed a file, it goes on missing it."""

        def _load(self, path):
            missed = vars(self).setdefault("missed", set())
            if path in missed or not path.exists():
                missed.add(path)
                raise warpwalk.FileError(f"cannot read {path}")
            return super()._load(path)

    sources = [folder / "a.npy", folder / "b.parquet"]
    with mock.patch.object(_sharded, "Worker", OnNfs):
        index = ShardedIndex.build(sources, folder / "index", device="cpu", replicas=2)
    with index:
        yield index


def inside(worker, call):
    """Runs `call` on the worker's own object, waiting for a restart if there is one."""
    return ray.get(worker.__ray_call__.options(max_task_retries=-1).remote(call), timeout=120)


def pid(worker):
    return inside(worker, lambda _: os.getpid())


@contextmanager
def load(check):
    """Calls `check` from two threads, before, during and after the block."""
    stop, calls = threading.Event(), []

    def repeat():
        while not stop.wait(0.02):
            calls.append(check())

    def wait_for_more():
        wanted = len(calls) + 6
        while len(calls) < wanted and not any(thread.done() for thread in threads):
            time.sleep(0.01)

    with ThreadPoolExecutor(2) as pool:
        threads = [pool.submit(repeat) for _ in range(2)]
        try:
            wait_for_more()
            yield calls
            wait_for_more()
        finally:
            stop.set()
        for thread in threads:
            thread.result()


def test_no_worker_looks_for_a_file_before_it_is_built(sharded):
    assert not any(inside(worker, lambda own: vars(own).get("missed")) for worker in sharded._workers())


def test_answers_match_a_single_index(sharded, index, rows, queries):
    assert [info.len for info in sharded.info()] == [1400, 1600]
    ours, single = (each.search(queries, plan="exact") for each in (sharded, index))
    assert_array_equal(ours.ids, single.ids)
    assert_array_equal(ours.distances, single.distances)
    truth = nearest(rows, queries, 10)
    ours, single = (recall(each.search(queries, plan="graph").ids, truth) for each in (sharded, index))
    assert ours >= max(0.95, single - 0.01)
    assert_array_equal(sharded.search(queries[0], plan="exact").ids, truth[0])


def test_a_recall_holds_over_the_shards(sharded, rows, queries):
    truth = nearest(rows, queries, 10)
    for asked in (0.8, 0.99):
        assert recall(sharded.search(queries, recall=asked, plan="graph").ids, truth) >= asked
    with pytest.raises(InvalidInputError, match="recall is 95"):
        sharded.search(queries, recall=95)


def test_filters_reach_every_shard(sharded, index, queries):
    odd = Filter.deny(range(0, 3000, 2))
    for _ in range(2):
        ours, single = (each.search(queries, plan="exact", filter=odd) for each in (sharded, index))
        assert_array_equal(ours.ids, single.ids)
    each = sharded.search(queries[:2], 3, filter=(Filter.allow([2999]), Filter.allow([0, 2000])))
    assert np.sort(each.ids).tolist() == [[2999, NO_ID, NO_ID], [0, 2000, NO_ID]]
    assert each.counts.tolist() == [1, 2]
    assert each.mask.tolist() == [[True, False, False], [True, True, False]]
    assert sharded.search(queries[0], 2, filter=Filter.allow([7])).mask.tolist() == [True, False]


def test_a_hit_at_infinity_is_merged_before_padding():
    empty, far = (
        warpwalk.Neighbors(np.uint64([id]), np.float32([np.inf]), np.uint32(count), "cpu", "exact", 1)
        for id, count in [(NO_ID, 0), (2**64 - 1, 1)]
    )
    assert _gather.merge([empty, far], 1).ids.tolist() == [2**64 - 1]


def test_a_bad_query_is_refused_at_once(sharded):
    with pytest.raises(InvalidInputError, match="dimension 2") as raised:
        sharded.search([1, 2])
    assert type(raised.value) is InvalidInputError


def test_another_process_can_search_it(sharded, rows):
    task = ray.remote(lambda index, row: index.search(row, 1, plan="exact").ids.item())
    assert ray.get(task.remote(sharded, rows[2500])) == 2500


def test_a_worker_that_is_killed_or_must_retire_is_replaced_under_load(sharded, index, queries):
    wanted, killed, retired = (
        index.search(queries, plan="exact").ids,
        sharded._shards[0][0],
        sharded._shards[1][1],
    )
    before = pid(killed), pid(retired)

    def fault(worker):
        class Faulted:
            def search(self, *_, **__):
                error = warpwalk.DeviceLostError("illegal address")
                error.advice = warpwalk.Advice.RETIRE_DEVICE
                raise error

        worker._replica._index = Faulted()

    with load(lambda: assert_array_equal(sharded.search(queries, plan="exact").ids, wanted)):
        os.kill(before[0], signal.SIGKILL)
        inside(retired, fault)
        deadline = time.monotonic() + 120
        while pid(retired) == before[1] and time.monotonic() < deadline:
            time.sleep(0.1)
        assert pid(killed) != before[0] and pid(retired) != before[1]
    assert [inside(worker, lambda own: len(own._replica._index)) for worker in (killed, retired)] == [
        1400,
        1600,
    ]


def test_a_silent_replica_is_passed_over(sharded, rows, monkeypatch):
    monkeypatch.setattr(sharded, "timeout", 6)
    monkeypatch.setattr("random.randrange", lambda _: 0)
    monkeypatch.setattr(sharded, "_absent", _gather.Absent())
    frozen = pid(sharded._shards[0][0])
    os.kill(frozen, signal.SIGSTOP)
    try:
        assert sharded.search(rows[9], 1, plan="exact").ids.tolist() == [9]
        asked = []
        _gather.gather(sharded._shards[:1], lambda one: asked.append(one) or ray.put(0), sharded._absent, 6)
        assert asked == [sharded._shards[0][1]]
    finally:
        os.kill(frozen, signal.SIGCONT)
    ray.get(sharded._absent._pings[sharded._shards[0][0]])
    assert sharded._shards[0][0] not in sharded._absent


def test_a_shard_is_swapped_under_load(sharded, folder, rows):
    def offset():
        ids = sharded.search(rows[:50], 1, plan="exact").ids.ravel()
        assert_array_equal(ids - ids[0], np.arange(50))
        return ids[0]

    np.save(folder / "ids.npy", np.arange(1400) + 10_000)
    np.save(folder / "narrow.npy", rows[:, :5])
    with load(offset) as seen:
        with pytest.raises(InvalidInputError, match="narrow.npy.*dimension 24"):
            sharded.replace(0, Source(folder / "narrow.npy", first_id=0))
        sharded.replace(0, Source(folder / "a.npy", id_file=folder / "ids.npy"))
        assert {
            inside(worker, lambda own: own._replica._index.ids()[0]) for worker in sharded._shards[0]
        } == {10_000}
    assert set(seen) == {0, 10_000}
    assert warpwalk.Index.load(folder / "index" / "shard-00000.warpwalk", "cpu").ids()[0] == 10_000
    sharded.replace(0, Source(folder / "a.npy", first_id=0))


def first_ids(workers):
    return [inside(worker, lambda own: own._replica.index().ids()[0]) for worker in workers]


def test_a_replacement_takes_pandas_index_and_keeps_the_files_mode(sharded, folder, rows):
    file = folder / "index" / "shard-00000.warpwalk"
    file.chmod(0o640)
    pq.write_table(with_pandas_index({"a": list(rows[:4])}, "id", range(1, 5)), folder / "c.parquet")
    sharded.replace(0, Source(folder / "c.parquet"))
    assert sharded.search(rows[:4], 1, plan="exact").ids.ravel().tolist() == [1, 2, 3, 4]
    assert file.stat().st_mode & 0o777 == 0o640
    with pytest.raises(InvalidInputError, match="first_id"):
        sharded.replace(0, Source(folder / "a.npy"))
    with pytest.raises(InvalidInputError, match="b.parquet has none"):
        sharded._numbered([Source(folder / "c.parquet"), Source(folder / "b.parquet")])
    sharded.replace(0, Source(folder / "a.npy", first_id=0))


@pytest.mark.parametrize("error", [MissingShardError, warpwalk.OutOfMemoryError])
def test_a_replacement_that_a_replica_cannot_load_changes_nothing(sharded, folder, monkeypatch, error):
    def fail(_):
        if error is MissingShardError:
            os.kill(os.getpid(), signal.SIGSTOP)
        raise warpwalk.OutOfMemoryError("no room")

    workers = sharded._shards[0]
    failing, before = pid(workers[1]), {file: file.read_bytes() for file in (folder / "index").iterdir()}
    inside(workers[1], lambda own: setattr(own, "_load", fail))
    if error is MissingShardError:
        monkeypatch.setattr(sharded, "timeout", 1)
    try:
        with pytest.raises(error):
            sharded.replace(0, Source(folder / "a.npy", first_id=10_000))
    finally:
        os.kill(failing, signal.SIGCONT)
        inside(workers[1], lambda own: delattr(own, "_load"))
    assert first_ids(workers) == [0, 0]
    assert {file: file.read_bytes() for file in (folder / "index").iterdir()} == before


def test_a_replica_that_does_not_change_over_is_restarted_with_the_new_file(sharded, folder):
    def stall(own):
        follow = own._replica.follow
        own._replica.follow = lambda manifest: time.sleep(600) if manifest.version > now else follow(manifest)

    def hurry(_):
        confirm = _writer.confirm

        def once(workers, manifest, _):
            _writer.confirm = confirm
            confirm(workers, manifest, 0.5)

        _writer.confirm = once

    workers, now = sharded._shards[0], Manifest.read(folder / "index").version
    stuck = pid(workers[1])
    inside(workers[1], stall)
    inside(sharded._writer, hurry)
    sharded.replace(0, Source(folder / "a.npy", first_id=10_000))
    assert pid(workers[1]) != stuck
    assert first_ids(workers) == [10_000, 10_000]
    sharded.replace(0, Source(folder / "a.npy", first_id=0))


def test_a_missing_shard_is_an_error_until_it_is_back(sharded, folder, rows):
    file = folder / "index" / "shard-00001.warpwalk"
    with ShardedIndex.open(folder / "index", "cpu") as lone:
        worker = lone._shards[1][0]
        file.rename(folder / "aside")
        try:
            os.kill(pid(worker), signal.SIGKILL)
            assert inside(worker, lambda own: own._replica._index) is None
            lone.timeout = 2
            with pytest.raises(MissingShardError, match="shard 1 .*shard-00001") as raised:
                lone.search(rows[0])
            assert raised.value.advice is warpwalk.Advice.RETRY
        finally:
            (folder / "aside").rename(file)
        lone.timeout = 60
        assert lone.search(rows[2500], 1, plan="exact").ids.tolist() == [2500]
    with pytest.raises(InvalidInputError, match="closed"):
        lone.search(rows[0])


@pytest.fixture(scope="module")
def live(cluster, folder, rows):
    """Two shards of two replicas, to write to."""
    table = {"vector": list(rows[:600]), "tenant": ["acme", "zenith"] * 300, "time": range(600)}
    pq.write_table(pa.table(table), folder / "d.parquet")
    sources = [Source(folder / "d.parquet", attributes=["tenant", "time"])] * 2
    index = ShardedIndex.build(sources, folder / "live", device="cpu", replicas=2)
    with index:
        yield index


def ids_of_replicas(live):
    """The ids of the whole index, by each replica's account."""
    each = [
        [inside(worker, lambda own: own._replica.index().ids()) for worker in shard] for shard in live._shards
    ]
    return [sorted(np.concatenate(replica).tolist()) for replica in zip(*each)]


def test_attributes_are_built_written_and_filtered_by(live, rows):
    def found(filter):
        hits = live.search(rows[0], 20, filter=filter)
        return sorted(hits.ids[hits.mask].tolist())

    assert found((col("tenant") == "zenith") & (col("time") < 4)) == [1, 3, 601, 603]
    live.add(rows[600:603], [2000, 2001, 2002], attributes={"tenant": "new", "time": [1, 2, 3]})
    live.upsert(rows[603:605], [1, 601], attributes={"tenant": "new"})
    assert live.remove([2001, 9999]) == 1
    assert found((col("tenant") == "new") & (col("time") < 3)) == [1, 601, 2000]
    assert live.search(rows[604], 1).ids.tolist() == [601]
    each = live.search(rows[:2], 1, filter=[col("time") == 7, Filter.allow([2002])])
    assert each.ids.tolist() == [[7], [2002]]
    with pytest.raises(InvalidInputError, match="size"):
        found(col("size") == 1)


def test_of_handles_that_add_one_id_at_once_only_one_does(live, cluster, folder):
    """The first is in another driver."""
    race = """
def race(index):
    won = []
    for id in range(3000, 3020):
        try:
            index.add([0] * 24, id, attributes={"tenant": "race", "time": id})
            won.append(id)
        except ValueError:
            pass
    return won
"""
    holder = ray.remote(num_cpus=0)(type("Holder", (), {"get": lambda _: live}))
    holder = holder.options(name="holder", namespace="tests").remote()
    driver = f"""import ray{race}
ray.init({cluster.address!r}, _node_ip_address="127.0.0.1", log_to_driver=False)
index = ray.get(ray.get_actor("holder", "tests").get.remote())
print(flush=True)
print(*race(index))
"""
    exec(race, names := {})  # noqa: S102
    with subprocess.Popen([sys.executable, "-c", driver], stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with ThreadPoolExecutor(2) as pool:
            won = [
                *itertools.chain(*pool.map(names["race"], [live] * 2)),
                *map(int, other.stdout.read().split()),
            ]
    assert other.returncode == 0 and sorted(won) == list(range(3000, 3020))
    assert all([id for id in ids if id in range(3000, 3020)] == sorted(won) for ids in ids_of_replicas(live))


def test_a_write_survives_deaths_in_its_midst(live, folder, rows):
    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    def add(first):
        live.add(rows[:10], range(first, first + 10), attributes={"tenant": "acme", "time": 0})

    wanted = sorted([*ids_of_replicas(live)[0], *range(4000, 4020)])
    inside(live._shards[1][0], lambda own: setattr(own._replica, "save", die))
    with load(lambda: assert_array_equal(live.search(rows[20], 2, plan="exact").ids, [20, 620])):
        add(4000)
        inside(live._writer, lambda own: setattr(own, "_publish", die))
        with pytest.raises(WriteInDoubtError):
            add(4010)
        add(4010)
    assert ids_of_replicas(live) == [wanted, wanted]
    saved = [warpwalk.Index.load(file, "cpu").ids() for file in (folder / "live").glob("*.warpwalk")]
    assert sorted(np.concatenate(saved).tolist()) == wanted


def test_what_cannot_be_built_or_opened_is_refused(sharded, folder):
    with pytest.raises(warpwalk.FileError, match="already holds an index"):
        ShardedIndex.build([folder / "a.npy"], folder / "index", device="cpu")
    with pytest.raises(warpwalk.FileError, match="shards.json"):
        ShardedIndex.open(folder, "cpu")
    with pytest.raises(MissingShardError, match="2 of 2 workers did not start"):
        ShardedIndex.open(folder / "index", "cuda", timeout=0.5)
    with pytest.raises(InvalidInputError, match="gpu_share is 2"):
        ShardedIndex.open(folder / "index", gpu_share=2)
    (folder / "shards.json").write_text('{"shards": 1}')
    with pytest.raises(warpwalk.FileError, match="shard-00000"):
        ShardedIndex.open(folder, "cpu")
