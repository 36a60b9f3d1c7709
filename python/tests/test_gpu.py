"""PyTorch and CuPy arrays on a GPU. Skipped without one, unless WARPWALK_REQUIRE_GPU=1."""

import contextlib
import gc
import importlib
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import warpwalk
from conftest import OnlyCudaInterface, OnlyDLPack
from oracle import DIM, NO_ID, clustered, nearest, recall
from warpwalk import Filter, Index, InvalidInputError

REQUIRED = os.environ.get("WARPWALK_REQUIRE_GPU") == "1"

STALL_CYCLES = 1_000_000_000
"""About half a second of a GPU's clock."""


def need(module):
    return importlib.import_module(module) if REQUIRED else pytest.importorskip(module)


class Torch:
    id_dtype = np.int64

    def __init__(self):
        self.module = need("torch")

    def upload(self, values):
        return self.module.tensor(values, device="cuda")

    def download(self, array):
        return array.cpu().numpy()

    def copy(self, array):
        return array.clone()

    def synchronize(self):
        self.module.cuda.synchronize()

    def side_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())

    def stall(self, cycles=STALL_CYCLES):
        self.module.cuda._sleep(cycles)

    def capture(self, work):
        graph = self.module.cuda.CUDAGraph()
        with self.module.cuda.graph(graph):
            work()
        return graph.replay


class CuPy:
    id_dtype = np.uint64

    def __init__(self):
        self.module = need("cupy")
        source = """extern "C" __global__ void spin(long long cycles) {
            for (long long start = clock64(); clock64() - start < cycles;) {}
        }"""
        self.spin = self.module.RawKernel(source, "spin")

    def upload(self, values):
        return self.module.array(values)

    def download(self, array):
        return array.get()

    def copy(self, array):
        return array.copy()

    def synchronize(self):
        self.module.cuda.Device().synchronize()

    def side_stream(self):
        return self.module.cuda.Stream(non_blocking=True)

    def stall(self, cycles=STALL_CYCLES):
        self.spin((1,), (1,), (np.int64(cycles),))

    def capture(self, work):
        with self.side_stream() as stream:
            stream.begin_capture()
            try:
                work()
            finally:
                graph = stream.end_capture()
        return graph.launch


@pytest.fixture(scope="module", autouse=True)
def gpu():
    diagnosis = warpwalk.doctor("cuda")
    if diagnosis.status == "absent" and not REQUIRED:
        pytest.skip("there is no GPU")
    assert diagnosis.status == "working", diagnosis


@pytest.fixture(autouse=True)
def no_garbage():
    """Freeing an earlier test's graph or index in mid-test could wait for the GPU, or spoil a capture."""
    gc.collect()


@pytest.fixture(scope="module", params=[Torch, CuPy])
def library(request, gpu):
    return request.param()


@pytest.fixture(scope="module")
def rows():
    return clustered(50_000, seed=1)


@pytest.fixture(scope="module")
def index(gpu, rows):
    return Index.build(rows, device="cuda")


def exact(index, queries, k=10, **options):
    return index.search(queries, k, plan="exact", **options)


def assert_same(library, found, wanted):
    """Compares answers on the GPU with those of a host search."""
    ids, mask = library.download(found.ids).astype(np.uint64), library.download(found.mask)
    assert_array_equal(ids, np.where(wanted.mask, wanted.ids, np.uint64(2**64 - 1)))
    assert (mask.dtype, mask.shape) == (bool, wanted.mask.shape)
    assert_array_equal(mask, wanted.mask)
    assert_allclose(library.download(found.distances), wanted.distances, rtol=1e-5)
    assert_array_equal(library.download(found.counts), wanted.counts)


def test_host_arrays_are_searched_on_the_gpu(index, rows, queries):
    truth = nearest(rows, queries, 10)
    for plan, least in [("exact", 0.999), ("graph", 0.9)]:
        found = index.search(queries, plan=plan)
        assert (found.backend, found.plan) == ("cuda:0", plan)
        assert recall(found.ids, truth) >= least


def test_threads_search_at_once(index, rows):
    with ThreadPoolExecutor(16) as pool:
        found = pool.map(lambda row: exact(index, row, 1).ids.item(), rows[:400])
        assert list(found) == list(range(400))


def test_an_index_pickles_and_moves_to_the_cpu(index, queries):
    for copy, backend in [(pickle.loads(pickle.dumps(index)), "cuda:0"), (index.copy_to("cpu"), "cpu")]:
        assert copy.info().backend == backend
        assert recall(exact(copy, queries).ids, exact(index, queries).ids) >= 0.999


def test_answers_are_arrays_of_the_callers_library(library, index, rows, queries):
    on_gpu = library.upload(queries)
    found = index.search(on_gpu, plan="graph", timed=True)
    for array in (found.ids, found.distances, found.counts, found.mask):
        assert type(array) is type(on_gpu) and array.device == on_gpu.device
    found.wait()
    assert found.poll() and found.elapsed() > 0 and (found.backend, found.plan) == ("cuda:0", "graph")
    assert library.download(found.ids).dtype == library.id_dtype
    assert recall(library.download(found.ids), nearest(rows, queries, 10)) >= 0.9


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "uint8", "float64", "int32"])
def test_any_dtype_and_layout(library, index, queries, dtype):
    values = np.abs(queries * 3).astype(dtype)
    wanted = exact(index, values)
    shifted = library.upload(np.concatenate([values[0, :1], values.ravel()]))[1:].reshape(-1, DIM)
    transposed = library.upload(values.T.copy()).T
    strided = library.upload(values.repeat(2, axis=1))[:, ::2]
    for on_gpu in (library.upload(values), shifted, transposed, strided):
        assert_same(library, exact(index, on_gpu), wanted)


def test_a_lone_query_and_an_empty_batch(library, index, queries):
    on_gpu = library.upload(queries)
    lone, none = exact(index, on_gpu[3]), exact(index, on_gpu[:0])
    assert (tuple(lone.ids.shape), tuple(lone.counts.shape), tuple(none.ids.shape)) == ((10,), (), (0, 10))
    assert_same(library, lone, exact(index, queries[3]))
    assert tuple(none.mask.shape) == (0, 10)
    none.wait()


def test_outliers_are_scanned_and_counted(library, index, queries):
    mixed = np.concatenate([queries, 1000 * queries[:3]])
    wanted = index.search(mixed, plan="graph", recall=0.9)
    found = index.search(library.upload(mixed), plan="graph", recall=0.9)
    prepared = index.prepare(library.upload(mixed), plan="graph", recall=0.9)
    prepared.launch()
    library.synchronize()
    assert found.scanned == prepared.scanned == wanted.scanned == 3
    assert_same(library, found, wanted)


def test_a_filter_for_each_query(library, index, queries):
    each = [Filter.allow(range(at, at + 40)) if at % 2 else Filter.deny([at]) for at in range(len(queries))]
    wanted = exact(index, queries, 4, filter=each)
    assert_same(library, exact(index, library.upload(queries), 4, filter=each), wanted)


def test_filters_and_padding(library, index, queries):
    few = Filter.allow([3, 40_000])
    wanted = exact(index, queries, 4, filter=few)
    assert (wanted.counts == 2).all() and (wanted.ids[:, 2:] == NO_ID).all()
    assert_same(library, exact(index, library.upload(queries), 4, filter=few), wanted)


@pytest.mark.parametrize("prepare", [False, True])
def test_a_mask_that_is_read_on_another_stream_follows_the_search(library, index, queries, prepare):
    real, refused = library.upload(queries), library.upload(np.full_like(queries, np.nan))
    few, searching, reading = Filter.allow([3, 40_000]), library.side_stream(), library.side_stream()
    library.synchronize()

    def mask_of(values, cycles):
        with searching:
            staged = library.copy(values)
            if prepare:
                found = index.prepare(staged, 4, plan="exact", filter=few)
                library.stall(cycles)
                found.launch()
            else:
                library.stall(cycles)
                found = exact(index, staged, 4, filter=few)
        with reading:
            mask = found.mask
        library.synchronize()
        with contextlib.suppress(InvalidInputError):
            found.check() if prepare else found.wait()
        return library.download(mask).tolist()

    # The first round loads the kernels, and leaves counts of 0 in the memory that the second gets.
    assert mask_of(refused, 1) == [[False] * 4] * len(queries)
    assert mask_of(real, STALL_CYCLES) == [[True, True, False, False]] * len(queries)


def test_answers_that_do_not_fit_are_out_of_memory(library, index, queries):
    # Their ids alone would take 524 GB.
    many = library.upload(np.zeros((4_000_000, DIM), np.int8))
    with pytest.raises(warpwalk.OutOfMemoryError, match="no room for the answers"):
        index.search(many, 16_384)
    assert_same(library, exact(index, library.upload(queries)), exact(index, queries))


@pytest.mark.parametrize("own_stream", [False, True])
def test_a_search_is_in_order_on_the_current_stream_and_never_waits(library, index, queries, own_stream):
    real, blank = library.upload(queries), library.upload(np.zeros_like(queries))
    library.synchronize()

    def chain(cycles):
        staged = library.copy(blank)
        library.stall(cycles)
        staged[:] = real
        found = exact(index, staged)
        staged[:] = blank
        return found, library.copy(found.ids), found.mask

    with library.side_stream() if own_stream else contextlib.nullcontext():
        # Loading a kernel, or growing a memory pool, may wait for the GPU. The first round does all that.
        chain(1)[0].wait()
        library.synchronize()
        found, ids, mask = chain(STALL_CYCLES)
        # Any copy through the host would have waited for the stall.
        assert not found.poll()
        library.synchronize()
    assert_array_equal(library.download(ids).astype(np.uint64), exact(index, queries).ids)
    assert library.download(mask).all()


def test_queries_that_the_caller_drops_stay_allocated_until_the_search_ends(library, index, queries):
    blank, on_gpu = library.upload(np.zeros_like(queries)), library.upload(queries)
    address = on_gpu.__cuda_array_interface__["data"][0]
    library.synchronize()
    stream = library.side_stream()
    with stream:
        exact(index, on_gpu).wait()
        library.stall()
        ids = exact(index, on_gpu).ids
    del on_gpu
    gc.collect()
    # They were allocated on this stream, where the library would hand their memory out again at once.
    others = [library.copy(blank) for _ in range(20)]
    assert address not in [other.__cuda_array_interface__["data"][0] for other in others]
    library.synchronize()
    assert_array_equal(library.download(ids).astype(np.uint64), exact(index, queries).ids)


def test_a_nan_row_is_reported_and_the_others_are_answered(library, index, queries):
    values = queries.copy()
    values[7, 1] = np.nan
    on_gpu = library.upload(values)
    found = index.search(on_gpu)
    with pytest.raises(InvalidInputError, match="query row 7"):
        found.wait()
    assert library.download(found.counts).tolist() == [10] * 7 + [0] + [10] * 92

    def drop_unasked_and_search_again():
        index.search(on_gpu)
        library.synchronize()
        index.search(on_gpu[:1]).wait()

    with pytest.warns(RuntimeWarning, match="query row 7"):
        drop_unasked_and_search_again()


def test_a_prepared_search_replays_in_a_graph(library, index, queries):
    staged, halves = library.upload(queries), library.upload(queries / 2)
    prepared = index.prepare(staged, plan="exact")
    prepared.launch()
    assert_same(library, prepared, exact(index, queries))

    def work():
        staged[:] = halves
        library.module.add(staged, halves, out=staged)
        prepared.launch()

    work()
    library.synchronize()
    replay = library.capture(work)
    for seed in (5, 6):
        values = clustered(len(queries), seed)
        halves[:] = library.upload(values / 2)
        replay()
        library.synchronize()
        prepared.check()
        assert_same(library, prepared, exact(index, values))

    halves[2] = np.nan
    replay()
    library.synchronize()
    with pytest.raises(InvalidInputError, match="query row 2"):
        prepared.check()
    assert library.download(prepared.mask).sum(axis=1).tolist() == [10] * 2 + [0] + [10] * 97


def test_an_unprepared_search_is_refused_under_capture_which_goes_on(library, index, rows, queries):
    on_gpu = library.upload(queries)
    prepared = index.prepare(on_gpu, plan="graph")
    library.synchronize()

    def work():
        with pytest.raises(warpwalk.CaptureError):
            index.search(on_gpu)
        prepared.launch()

    replay = library.capture(work)
    replay()
    library.synchronize()
    assert recall(library.download(prepared.ids), nearest(rows, queries, 10)) >= 0.9


def test_what_cannot_be_searched_is_refused(library, index, queries):
    on_gpu = library.upload(queries)
    for call, cause in [
        (lambda: index.search(on_gpu[:, :5]), "dimension 5"),
        (lambda: index.search(on_gpu[None]), "shape"),
        (lambda: index.search(library.upload(queries.astype(np.complex64))), "real numbers"),
        (lambda: index.prepare(on_gpu[::2]), "contiguous"),
        (lambda: index.prepare(queries), "on the GPU"),
        (lambda: index.prepare(OnlyDLPack(on_gpu)), "from_dlpack"),
        (lambda: Index.build(queries, device="cpu").search(on_gpu), "on the CPU"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            call()


def test_gpu_arrays_can_be_built_from_and_written(library, rows):
    index = Index.build(library.upload(rows[:2000]), library.upload(np.arange(2000)), device="cuda")
    index.add(library.upload(rows[2000:2010]), range(2000, 2010))
    assert index.remove(exact(index, library.upload(rows[5]), 1).ids) == 1
    found = library.download(exact(index, library.upload(rows[[2003, 5]]), 1).ids)
    assert found[0, 0] == 2003 and found[1, 0] != 5


def test_tensors_with_gradients_in_bfloat16_or_on_the_cpu(index, queries):
    library = Torch()
    tensor = library.upload(queries).bfloat16().requires_grad_()
    wanted = exact(index, library.download(tensor.detach().float()))
    assert_same(library, exact(index, tensor), wanted)
    assert_array_equal(exact(index, tensor.cpu()).ids, wanted.ids)
    for plain in (tensor.detach(), tensor.detach().cpu(), tensor.detach().cpu().pin_memory()):
        assert_array_equal(exact(index, OnlyDLPack(plain)).ids, wanted.ids)


@pytest.mark.parametrize("only", [OnlyDLPack, OnlyCudaInterface])
def test_arrays_that_offer_only_a_protocol(library, index, queries, only):
    on_gpu, wanted = library.upload(queries), exact(index, queries).ids
    transposed = library.upload(queries.T.copy()).T
    strided = library.upload(queries.repeat(2, axis=1))[:, ::2]
    for array in (on_gpu, transposed, strided, library.upload(queries.astype(np.float64))):
        assert_array_equal(exact(index, only(array)).ids, wanted)
    assert_array_equal(exact(index, only(on_gpu[3])).ids, wanted[3])
    assert exact(index, only(on_gpu[:0])).ids.shape == (0, 10)

    ids = library.upload(np.arange(100) + 7)
    built = Index.build(only(on_gpu), only(ids), device="cuda")
    assert built.remove(only(ids[:2])) == 2
    assert_array_equal(np.stack(built.get(only(ids[2:]))), queries[2:])
    assert exact(built, queries[0], 1, filter=Filter.allow(only(ids[50:51]))).ids.tolist() == [57]


@pytest.mark.parametrize("only", [OnlyDLPack, OnlyCudaInterface])
def test_such_an_array_is_read_after_the_work_on_its_stream(library, index, queries, only):
    real, blank = library.upload(queries), library.upload(np.zeros_like(queries))
    library.synchronize()
    with library.side_stream():
        # The first round loads the kernels, which may wait for the GPU.
        for cycles in (1, STALL_CYCLES):
            staged = library.copy(blank)
            library.stall(cycles)
            staged[:] = real
            found = exact(index, only(staged))
    assert_array_equal(found.ids, exact(index, queries).ids)


@pytest.mark.parametrize("only", [OnlyDLPack, OnlyCudaInterface])
def test_such_an_array_may_run_backwards(index, queries, only):
    backwards = CuPy().upload(queries)[::-1]
    assert_array_equal(exact(index, only(backwards)).ids, exact(index, queries[::-1]).ids)


def test_an_interface_is_read_on_a_thread_with_no_context_and_checked(library, index, queries):
    on_gpu = library.upload(queries)
    array = SimpleNamespace(__cuda_array_interface__=on_gpu.__cuda_array_interface__)
    with ThreadPoolExecutor(1) as pool:
        assert_array_equal(pool.submit(exact, index, array).result().ids, exact(index, queries).ids)
    array.__cuda_array_interface__ = {**array.__cuda_array_interface__, "data": (queries.ctypes.data, False)}
    with pytest.raises(InvalidInputError, match="cuPointerGetAttribute"):
        index.search(array)


def test_a_forked_childs_search_is_in_order_on_its_threads_default_stream():
    script = """
import os, numpy, warpwalk
rows = numpy.eye(64, dtype="f4")
warpwalk.Index.build(rows, device="cpu")
if child := os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
from test_gpu import STALL_CYCLES, CuPy
library, index = CuPy(), warpwalk.Index.build(rows, device="cuda")
real = library.upload(rows)
for cycles in (1, STALL_CYCLES):
    staged = library.copy(real[::-1])
    library.stall(cycles)
    staged[:] = real
    found = index.search(staged, 1, plan="exact")
    assert library.download(found.ids).ravel().tolist() == list(range(64))
"""
    need("cupy")
    per_thread = os.environ | {"CUPY_CUDA_PER_THREAD_DEFAULT_STREAM": "1"}
    subprocess.run([sys.executable, "-c", script], env=per_thread, cwd=os.path.dirname(__file__), check=True)


@pytest.mark.parametrize("form", [lambda array: array, OnlyDLPack, OnlyCudaInterface])
def test_rows_on_the_gpu_are_built_and_added_where_they_lie(library, rows, form, monkeypatch):
    rows, ids = rows[:9000], np.arange(8000, 9000)
    wanted = Index.build(rows[:8000], device="cuda", dtype="f16")
    built = wanted.to_bytes()
    wanted.add(rows[8000:], ids)
    wanted.upsert(rows[:10], ids[:10])
    on_gpu = library.upload(rows)
    assert len(Index.build(form(on_gpu[:50]), device="cpu")) == 50

    for module in ("_build", "_index"):
        monkeypatch.setattr(f"warpwalk.{module}.as_rows", None)
    index = Index.build(
        map(form, [on_gpu[:1], on_gpu[1:5000], on_gpu[5000:8000]]), device="cuda", dtype="f16"
    )
    assert index.to_bytes() == built
    index.add(form(on_gpu[8000:]), ids)
    index.upsert(form(on_gpu[:10]), ids[:10])
    assert index.to_bytes() == wanted.to_bytes()


def test_a_build_waits_for_the_stream_that_writes_its_rows(library, rows):
    rows = rows[:2000]
    with library.side_stream():
        source, late = library.upload(rows), library.upload(np.zeros_like(rows))
        library.stall()
        late[...] = source
        assert Index.build(late, device="cuda").to_bytes() == Index.build(rows, device="cuda").to_bytes()
        assert_array_equal(Index.build(source.T[:, :7].T, device="cuda").get([6])[0], rows[6])


def test_a_budget_that_is_too_small_names_the_option_that_would_fit():
    rows = np.ones((300_000, 256), np.float32)
    with pytest.raises(warpwalk.OutOfMemoryError, match=r"memory_budget.*rows_on_host"):
        Index.build(rows, device="cuda", memory_budget=300 << 20)
    assert len(Index.build(rows, device="cuda", memory_budget=300 << 20, rows_on_host=True)) == len(rows)
