"""Writes to a sharded index, over a stand-in for Ray that can fail at any call. These need no cluster."""

import os
import random
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import ray
from ray.exceptions import ActorUnavailableError, RayTaskError

from warpwalk import ConflictError, CorruptError, Error, FileError, Index, InvalidInputError, OutOfMemoryError
from warpwalk.ray import (
    MissingShardError,
    ShardedIndex,
    Source,
    WriteInDoubtError,
    _files,
    _manifest,
    _routing,
    _writer,
)


class Killed(BaseException):
    """Ends the writer where it stands."""


class Actor:
    """Runs each call at once. Its reference is a function that gives the outcome."""

    def __init__(self, cluster, make):
        self.cluster, self.make = cluster, make
        self.start(is_restart=False)

    def start(self, is_restart=True):
        self.cluster.was_current_actor_reconstructed = is_restart
        with (
            mock.patch.object(self.cluster, "before", nothing),
            mock.patch.object(self.cluster, "after", nothing),
        ):
            self.own = self.make()

    def __getattr__(self, name):
        def method(max_task_retries=0, **_):
            return SimpleNamespace(
                options=method, remote=lambda *given: self.call(name, given, max_task_retries)
            )

        return method()

    def call(self, name, arguments, retries):
        if name == "__ray_ready__":
            return nothing
        is_writer = isinstance(self.own, _writer.Writer)
        try:
            self.cluster.before(self, name, arguments)
            answer = getattr(self.own, name)(*arguments)
            self.cluster.after(self, name, arguments)
        except Error as error:
            return mock.Mock(side_effect=RayTaskError(name, "", error))
        except (ActorUnavailableError, Killed) as error:
            if isinstance(error, Killed) and not is_writer:
                raise
            self.start()
            return self.call(name, arguments, retries) if retries else mock.Mock(side_effect=lost())
        return lambda: answer


def nothing(*_, **__):
    pass


def lost():
    return ActorUnavailableError("killed", None)


@pytest.fixture
def cluster(monkeypatch):
    """Its `before` and `after` are called around each call of an actor, and may raise."""
    cluster, named = SimpleNamespace(before=nothing, after=nothing), {}

    def remote(kind=None, name=None, **_):
        def start(*given):
            named[name] = Actor(cluster, lambda: kind(*given))
            return named[name]

        return SimpleNamespace(remote=start, options=partial(remote, kind)) if kind else remote

    monkeypatch.setattr(ray, "get_actor", named.get)
    monkeypatch.setattr(ray, "remote", remote)
    monkeypatch.setattr(ray, "get", lambda reference: reference())
    monkeypatch.setattr(ray, "put", lambda value: lambda: value)
    monkeypatch.setattr(ray, "wait", lambda calls, **_: (calls, []))
    monkeypatch.setattr(ray, "kill", nothing)
    monkeypatch.setattr(ray, "get_runtime_context", lambda: cluster)
    return cluster


def source(folder, ids, value=0):
    """A row is its id and a value, which its attributes repeat."""
    rows, attributes = made(ids, value)
    path = folder / f"{ids[0]}-{value}.parquet"
    pq.write_table(pa.table({"id": list(ids), "vector": list(rows), **attributes}), path)
    return Source(path, id_column="id", attributes=list(attributes))


def made(ids, value):
    attributes = {"time": [value / 2] * len(ids), "labels": [[str(value)]] * len(ids)}
    return np.float32([[id, value] for id in ids]).reshape(-1, 2), attributes


def put(call, ids, value):
    rows, attributes = made(ids, value)
    call(rows, ids, attributes=attributes)


def values(index):
    rows = index.get(index.ids(), attributes=True)
    for row in rows:
        value = int(row.vector[1])
        assert row.attributes == {"time": value / 2, "labels": {str(value)}}
    return {int(row.vector[0]): int(row.vector[1]) for row in rows}


def held(sharded):
    """What the index holds, once it is seen that replicas agree and no id is in two shards."""
    whole = {}
    for workers in sharded._shards:
        first, *others = (values(worker.own._replica.index()) for worker in workers)
        assert all(other == first for other in others) and not whole.keys() & first.keys()
        whole |= first
    return whole


def files(sharded):
    return {path.name: path.read_bytes() for path in sharded._directory.iterdir() if path.stat().st_size}


def opened(sharded):
    return ShardedIndex.open(sharded._directory, "cpu", replicas=2)


def failing(method, error, worker=None):
    def fail(actor, name, _):
        if name == method and worker in (None, actor):
            raise error

    return fail


START = dict.fromkeys(range(60), 0)


@pytest.fixture
def sharded(cluster, tmp_path):
    sources = [source(tmp_path, range(first, 60, 3)) for first in range(3)]
    return ShardedIndex.build(sources, tmp_path / "index", device="cpu", replicas=2)


@pytest.mark.parametrize("seed", range(2))
def test_any_failure_leaves_a_write_whole_or_unmade_on_every_replica(cluster, sharded, tmp_path, seed):
    chance, delayed, model, outcomes = random.Random(seed), [], dict(START), set()

    def trouble(actor, name, arguments):
        if actor is not sharded._writer and name in ("locate", "stage", "follow", "save"):
            delayed.append((actor, name, arguments))
            match chance.randrange(160):
                case 0 | 1:
                    raise lost()
                case 2:
                    raise Killed
                case 3 | 4 | 5:
                    chance.choice(sharded._workers()).start()
                case 6 | 7 | 8 if name in ("stage", "save"):
                    raise OutOfMemoryError("no room")
                case late if late > 140:
                    repeat_a_call()

    def repeat_a_call():
        actor, name, arguments = chance.choice(delayed[-60:])
        with suppress(Error):
            getattr(actor.own, name)(*arguments)

    cluster.before = cluster.after = trouble
    for value in range(1, 60):
        ids, kind = chance.sample(range(90), 6), chance.choice(["add", "upsert", "remove"] * 3 + ["replace"])
        wanted = model | dict.fromkeys(ids, value)
        try:
            if kind == "remove":
                wanted = {id: old for id, old in model.items() if id not in ids}
                assert sharded.remove(ids) == len(model) - len(wanted)
            elif kind == "replace":
                own = list(values(sharded._shards[value % 3][0].own._replica.index()))
                wanted = model | dict.fromkeys(own, value)
                sharded.replace(value % 3, source(tmp_path, own, value), discard_writes=True)
            else:
                ids = [id for id in ids if kind == "upsert" or id not in model]
                wanted = model | dict.fromkeys(ids, value)
                put(getattr(sharded, kind), ids, value)
            outcome, allowed = "made", [wanted]
        except WriteInDoubtError:
            outcome, allowed = "in doubt", [wanted, model]
        except (OutOfMemoryError, MissingShardError):
            outcome, allowed = "refused", [model]
        repeat_a_call()
        model = held(sharded)
        assert model in allowed
        assert held(opened(sharded)) == model
        outcomes.add(outcome)
    assert outcomes == {"made", "in doubt", "refused"}
    cluster.before = cluster.after = nothing
    sharded.remove([])
    saved = [values(Index.load(path, "cpu")) for path in sharded._directory.glob("*.warpwalk")]
    assert saved[0] | saved[1] | saved[2] == model
    assert not list(sharded._directory.glob("*.journal"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ids": [70, 71, 5]}, "row 2 has id 5, which shard 2 has already"),
        ({"ids": [70, 71, 70]}, "row 2 repeats id 70 of row 0"),
        ({"ids": [70, 71]}, "2 ids for 3 rows"),
        ({"vectors": [[1, 1], [1, 1], [1, np.nan]]}, "row 2 has NaN in column 1"),
        ({"vectors": np.ones((3, 5))}, "dimension 5, but the index has 2"),
        ({"attributes": {"time": 1}}, "row 0 is new, so it needs attribute 'labels'"),
        ({"attributes": {"time": "noon", "labels": set()}}, "'time' holds floats, but was given strings"),
        ({"attributes": {"time": [1, 2, np.nan], "labels": set()}}, "row 2 .*NaN"),
        ({"attributes": {"time": [1, 2], "labels": set()}}, "2 values"),
        ({"attributes": {"size": 1}}, "no attribute 'size'"),
    ],
)
def test_a_bad_write_is_refused_before_any_replica_takes_it(cluster, sharded, change, cause):
    call = {"vectors": np.ones((3, 2)), "ids": [70, 71, 72], "attributes": {"time": 1, "labels": set()}}
    before, cluster.before = files(sharded), failing("stage", AssertionError())
    with pytest.raises(InvalidInputError, match=cause):
        sharded.add(**call | change)
    assert files(sharded) == before


def test_a_replica_with_no_room_has_the_others_take_the_write_back_with_no_load(cluster, sharded):
    before, cluster.before = (
        files(sharded),
        failing("stage", OutOfMemoryError("no room"), sharded._shards[2][1]),
    )
    with mock.patch.object(Index, "load", side_effect=AssertionError), pytest.raises(OutOfMemoryError):
        put(sharded.upsert, range(50, 70), 1)
    assert (held(sharded), files(sharded)) == (START, before)


@pytest.mark.parametrize("method", ["locate", "stage", "follow", "save"])
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_write_goes_on_when_a_worker_dies(cluster, sharded, method, moment):
    def die_once(actor, name, _):
        if (actor, name) == (sharded._shards[1][0], method):
            setattr(cluster, moment, nothing)
            raise lost()

    setattr(cluster, moment, die_once)
    put(sharded.add, [70, 71, 72], 1)
    assert getattr(cluster, moment) is nothing and not list(sharded._directory.glob("*.journal"))
    assert held(sharded) == held(opened(sharded)) == START | dict.fromkeys([70, 71, 72], 1)


def test_a_call_that_comes_late_changes_nothing(cluster, sharded):
    calls = []
    cluster.before = lambda *call: calls.append(call)
    put(sharded.upsert, [0], 1)
    cluster.before = nothing
    put(sharded.upsert, [0], 2)
    with mock.patch.object(Index, "load", side_effect=AssertionError):
        for actor, name, arguments in calls[1:]:
            actor.call(name, arguments, retries=0)
        assert sharded.remove([3]) == 1 and held(sharded)[0] == 2


def test_a_write_that_another_worker_has_saved_meanwhile_is_no_conflict(cluster, sharded):
    cluster.before = failing("save", FileError("the disk is full"))
    put(sharded.upsert, [0], 1)
    cluster.before, other = nothing, opened(sharded)
    sharded.remove([])
    put(other.upsert, [3], 2)
    assert not list(sharded._directory.glob("*.journal"))
    assert held(opened(sharded)) == START | {0: 1, 3: 2}


def test_writes_are_appended_to_the_files_with_no_load(sharded):
    file = sharded._directory / "shard-00000.warpwalk"
    before = file.stat()
    with mock.patch.object(Index, "load", side_effect=AssertionError):
        put(sharded.add, [70, 71, 72], 1)
        assert sharded.remove([0, 0, 1, 99]) == 2
        sharded.upsert([3, 0], 3, attributes={"time": 0})
    assert file.stat().st_ino == before.st_ino and file.stat().st_size > before.st_size
    assert values(Index.load(file, "cpu")) == dict.fromkeys(range(3, 60, 3), 0) | {70: 1}


def test_a_write_that_the_shards_cannot_save_stays_in_its_journal(cluster, sharded):
    (sharded._directory / "shard-00000.warpwalk").chmod(0o640)
    cluster.before = failing("save", FileError("the disk is full"))
    put(sharded.upsert, [0, 1, 70], 1)
    with pytest.raises(FileError, match="full"):
        sharded.remove([5])
    assert held(sharded) == held(opened(sharded)) == START | dict.fromkeys([0, 1, 70], 1)
    [journal] = sharded._directory.glob("*.journal")
    assert journal.stat().st_mode & 0o777 == 0o640
    journal.write_bytes(journal.read_bytes().replace(np.uint64(70).tobytes(), np.uint64(71).tobytes()))
    with pytest.raises(CorruptError, match="journal"):
        opened(sharded)


def test_a_replica_that_loads_while_others_write_does_not_replay_an_old_write(cluster, sharded):
    cluster.before = failing("save", FileError("the disk is full"))
    put(sharded.upsert, [0], 1)
    cluster.before, other = nothing, opened(sharded)
    replica = other._shards[0][0].own._replica

    def load(path):
        put(sharded.upsert, [0], 2)
        return Index.load(path, "cpu")

    replica._index, replica._load = None, load
    assert values(replica.index())[0] == 2


@pytest.mark.parametrize(("is_renamed", "error"), [(False, FileError), (True, WriteInDoubtError)])
def test_a_commit_that_fails_says_whether_it_may_count(sharded, monkeypatch, is_renamed, error):
    def rename(draft, file):
        if is_renamed:
            _files.rename(draft, file)
        raise FileError("input/output error")

    monkeypatch.setattr(_manifest, "rename", rename)
    with pytest.raises(error):
        put(sharded.upsert, [0, 1], 1)
    assert held(sharded) == held(opened(sharded)) == START | dict.fromkeys([0, 1], int(is_renamed))


def test_only_an_opening_that_has_every_write_may_write(sharded, tmp_path):
    other = opened(sharded)
    put(other.add, [70], 1)
    for write in (lambda: put(sharded.add, [70], 2), lambda: sharded.replace(1, source(tmp_path, [80]))):
        with pytest.raises(ConflictError, match="open it again"):
            write()
    other.timeout = 0.1
    with _files.locked(other._directory / ".shards.lock", 0), pytest.raises(ConflictError, match="has held"):
        other.remove([70])
    assert opened(sharded).remove([70]) == 1


def test_a_rollout_undoes_writes_only_if_told_to(cluster, sharded, tmp_path):
    def write_meanwhile(_, name, __):
        if name == "build_draft":
            put(sharded.upsert, [0, 1], 1)

    new, cluster.after = source(tmp_path, [0, 80], 2), write_meanwhile
    for _ in ("after the build", "before it"):
        with pytest.raises(ConflictError, match="shard 0 .*discard_writes"):
            sharded.replace(0, new)
        cluster.after = failing("build_draft", AssertionError())
    assert held(sharded) == START | {0: 1, 1: 1} and len(files(sharded)) == 4
    cluster.after = nothing
    sharded.replace(0, new, discard_writes=True)
    sharded.replace(0, new)
    assert held(opened(sharded)) == {id: 0 for id in START if id % 3} | {0: 2, 1: 1, 80: 2}


@pytest.mark.parametrize("id", [1, 29, 59])
def test_an_id_in_two_shards_is_refused(sharded, tmp_path, id):
    clash, before = source(tmp_path, [id, 80], 1), files(sharded)
    with pytest.raises(InvalidInputError, match=f"id {id} is in both shard 0 and shard {id % 3}"):
        sharded.replace(0, clash)
    assert (held(sharded), files(sharded)) == (START, before)
    with pytest.raises(InvalidInputError, match=f"id {id} is in both shard 0 and shard 1"):
        ShardedIndex.build([clash, source(tmp_path, range(60))], tmp_path / "other", device="cpu")
    assert not os.listdir(tmp_path / "other")
    Index.update_file(sharded._directory / "shard-00000.warpwalk", lambda own: put(own.add, [id], 0), "cpu")
    with pytest.raises(InvalidInputError, match=f"id {id} is in both"):
        opened(sharded)


def test_shards_of_bits_take_writes_and_take_them_back(cluster, tmp_path):
    for name, rows in ("a", [[0b1], [0b111]]), ("b", [[0b11111]]):
        np.save(tmp_path / f"{name}.npy", np.uint8(rows))
    sources = [tmp_path / "a.npy", tmp_path / "b.npy"]
    sharded = ShardedIndex.build(sources, tmp_path / "index", "hamming", "cpu", replicas=2)
    sharded.upsert(np.uint8([[0b1111], [0b11000000]]), [0, 9])
    with pytest.raises(InvalidInputError, match="row 0 has 0.5"):
        sharded.add([[0.5]], [10])
    cluster.before = failing("stage", OutOfMemoryError("no room"), sharded._shards[0][1])
    with pytest.raises(OutOfMemoryError):
        sharded.upsert(np.uint8([[0]]), [1])
    cluster.before = nothing
    for each in sharded, opened(sharded):
        for workers in zip(*each._shards):
            assert workers[0].own._replica.index().get([1])[0].tolist() == [0b111]
        found = each.search(np.uint8([0]), 4)
        assert (found.ids.tolist(), found.distances.tolist()) == ([9, 1, 0, 2], [2, 3, 4, 5])


def test_shards_must_have_the_same_attributes(sharded, tmp_path):
    bare = Source(source(tmp_path, [80]).path, column="vector", id_column="id")
    with pytest.raises(InvalidInputError, match="shard 1 has attributes {}, but shard 0 has {'"):
        sharded.replace(1, bare)


def test_a_manifest_with_only_the_number_of_shards_opens_and_takes_writes(sharded):
    manifest = sharded._directory / "shards.json"
    manifest.write_text('{"shards": 3}')
    assert opened(sharded).remove([4]) == 1
    manifest.write_text('{"shards": 3, "last": "../other"}')
    with pytest.raises(CorruptError, match="shards.json"):
        opened(sharded)


@pytest.mark.parametrize(
    ("lens", "count", "shares"),
    [([5, 5], 0, [0, 0]), ([5, 4, 9], 1, [0, 1, 0]), ([0, 90, 10], 21, [16, 0, 5]), ([1, 1], 8, [4, 4])],
)
def test_new_rows_level_the_shards(lens, count, shares):
    assert _routing._shares(lens, count) == shares
