"""The GIL, signals, threads, forks and imports."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal

from oracle import clustered
from warpwalk import Index


def test_importing_loads_no_driver_and_no_optional_library():
    script = "import sys, warpwalk; print({'torch', 'cupy', 'ray', 'sklearn'} & set(sys.modules))"
    # The loader logs every library that it looks for, found or not.
    logging = os.environ | {"LD_DEBUG": "libs"}
    imported, used = (
        subprocess.run([sys.executable, "-c", code], env=logging, capture_output=True, text=True, check=True)
        for code in (script, f"{script}; warpwalk.doctor()")
    )
    assert imported.stdout == "set()\n"
    assert "libcuda" not in imported.stderr and "libcuda" in used.stderr


def test_progress_rises_to_one_on_the_calling_thread(rows):
    calls = []
    Index.build(rows, device="cpu", progress=lambda share: calls.append((share, threading.get_ident())))
    shares, threads = zip(*calls)
    assert list(shares) == sorted(shares) and shares[0] < shares[-1] == 1
    assert set(threads) == {threading.get_ident()}


def test_an_exception_from_progress_ends_the_build(rows):
    with pytest.raises(ZeroDivisionError):
        Index.build(rows, device="cpu", progress=lambda share: share / 0)


def test_ctrl_c_stops_a_build_that_would_take_minutes():
    script = """
import numpy, warpwalk
rows = numpy.frombuffer(numpy.random.default_rng(0).bytes(2**26), numpy.uint8).reshape(-1, 64)
warpwalk.Index.build(rows, device="cpu", progress=lambda share: print(share, flush=True))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell starts background jobs with Ctrl-C ignored.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    one_core = os.environ | {"RAYON_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, "-c", listen + script], env=one_core, **pipes) as child:
        try:
            assert float(child.stdout.readline()) < 0.5
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_ctrl_c_stops_a_save_and_the_old_file_stays(index, rows, tmp_path):
    Index.build(rows[:3], device="cpu").save(path := tmp_path / "index")
    before, has_turn = path.read_bytes(), threading.Event()

    def hold(_):
        has_turn.set()
        # Meanwhile the save waits for its turn in native code, where Python cannot notice the signal.
        time.sleep(0.3)
        signal.raise_signal(signal.SIGUSR1)

    earlier = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    other = threading.Thread(target=Index.update_file, args=(path, hold, "cpu"))
    other.start()
    with pytest.raises(KeyboardInterrupt):
        has_turn.wait()
        index.save(path)
    other.join()
    signal.signal(signal.SIGUSR1, earlier)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("work", ["build", "search"])
def test_other_threads_run_during_a_call(index, work):
    rows, go, ran = clustered(5000, seed=4), threading.Event(), []
    other = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    other.start()
    # Python now never takes the GIL from this thread, so only the call can hand it over.
    sys.setswitchinterval(1000)
    try:
        go.set()
        Index.build(rows, device="cpu") if work == "build" else index.search(rows)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_search_beside_a_writer(rows):
    index = Index.build(rows[:1000], device="cpu")
    with ThreadPoolExecutor(8) as pool:
        writer = pool.submit(
            lambda: [index.add(rows[at : at + 50], range(at, at + 50)) for at in range(1000, 2000, 50)]
        )
        found = list(pool.map(lambda row: index.search(row, 1, plan="exact").ids.item(), rows[:1000]))
    assert found == list(range(1000)) and len(writer.result()) == 20 and len(index) == 2000


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_build_and_search(index, rows, queries):
    expected = index.search(queries, plan="exact").ids

    def work():
        for own in [index, Index.build(rows, device="cpu")]:
            assert_array_equal(own.search(queries, plan="exact").ids, expected)

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
