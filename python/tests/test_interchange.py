"""Arrays that offer only DLPack or only the CUDA Array Interface. Host memory plays the GPU's."""

import ctypes
import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpwalk
from conftest import OnlyDLPack
from warpwalk import Filter, Index, InvalidInputError, _download
from warpwalk.sklearn import KNeighborsTransformer

VALUES = np.arange(24, dtype=np.float32).reshape(6, 4)

# Where a `DLTensor` has its device type, and its dtype's code.
DEVICE_TYPE, DTYPE_CODE = 8, 20


class Driver:
    """Notes each call, and copies as `cuMemcpy` would."""

    def __init__(self):
        self.calls, self.codes = [], {}

    def __getattr__(self, name):
        def call(*arguments):
            self.calls.append((name, arguments[0].value) if name == "cuStreamSynchronize" else name)
            if name == "cuMemcpy":
                ctypes.memmove(*(argument.value for argument in arguments))
            return self.codes.get(name, 0)

        return call


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    driver = Driver()
    monkeypatch.setattr(_download, "_driver", lambda: driver)
    return driver


class OldDLPack:
    """A producer from before DLPack 1.0, which may claim another device or dtype."""

    def __init__(self, array, device=1, code=None):
        self.array, self.device, self.code, self.streams = array, device, code, []

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        capsule = self.array.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_int.from_address(tensor + DEVICE_TYPE).value = self.device
        if self.code is not None:
            ctypes.c_uint8.from_address(tensor + DTYPE_CODE).value = self.code
        return capsule


def cuda_interface(array, **more):
    return SimpleNamespace(__cuda_array_interface__=array.__array_interface__ | more, owner=array)


def refusing_numpy(array):
    class Refusing:
        __cuda_array_interface__, owner = array.__array_interface__, array

        def __array__(self, *_, **__):
            raise TypeError("no implicit copy to the host")

    return Refusing()


KINDS = {
    "dlpack": OnlyDLPack,
    "old dlpack": OldDLPack,
    "dlpack with no device": lambda array: SimpleNamespace(__dlpack__=array.__dlpack__),
    "dlpack on a gpu": lambda array: OldDLPack(array, device=2),
    "cuda interface": cuda_interface,
    "refusing numpy": refusing_numpy,
}
any_kind = pytest.mark.parametrize("only", KINDS.values(), ids=KINDS)


def stored(rows):
    index = Index.build(rows, device="cpu")
    return np.array(index.get(index.ids()))


@any_kind
def test_every_call_takes_them(only):
    ids = np.arange(10, 16)
    index = Index.build(only(VALUES[:3]), only(ids[:3]), device="cpu")
    index.add(only(VALUES[3:5]), only(ids[3:5]))
    index.upsert(only(VALUES[5]), only(ids[5, ...]))
    assert_array_equal(index.get(only(ids)), VALUES)
    assert_array_equal(index.search(only(VALUES), 1).ids.ravel(), ids)
    assert index.search(only(VALUES[0]), 1, filter=Filter.deny(only(ids[:2]))).ids.tolist() == [12]
    assert index.search(only(VALUES[:0])).ids.shape == (0, 10)
    assert index.search_radius(only(VALUES[1]), 1).ids[0].tolist() == [11]
    assert index.tune(only(VALUES), 1).recall == 1
    assert index.remove(only(ids[::2])) == 3
    graph = KNeighborsTransformer(n_neighbors=1, mode="connectivity", device="cpu").fit(only(VALUES))
    assert_array_equal(graph.transform(only(VALUES)).toarray(), np.eye(6))


@any_kind
def test_any_dtype_in_any_layout(only):
    for dtype in ["f2", "f4", "f8", "i1", "u1", "i2", "u4", "i8", "?"]:
        values = VALUES.astype(dtype)
        for view in (values, values.T, values[1::2, 1:3], values[::-1], values[:, ::-2], values[2:3]):
            assert_array_equal(stored(only(view)), view)


@pytest.mark.parametrize("device", [1, 2])
def test_bfloat16_is_widened(device):
    halves = (VALUES.view(np.uint32) >> 16).astype(np.uint16)
    assert_array_equal(stored(OldDLPack(halves, device, code=4)), VALUES)


def test_host_memory_is_read_in_place_and_held_for_just_that_long():
    array = VALUES.copy()
    address, alive = array.ctypes.data, weakref.ref(array)
    rows, _ = warpwalk._arrays.as_rows(OnlyDLPack(array), "rows")
    del array
    gc.collect()
    assert rows.ctypes.data == address and alive() is not None
    del rows
    assert alive() is None


@pytest.mark.parametrize(
    ("stream", "waits"),
    [
        ({"stream": 2**40}, [("cuStreamSynchronize", 2**40)]),
        ({"stream": 2}, [("cuStreamSynchronize", 2)]),
        ({"stream": None}, []),
        ({}, ["cuCtxSynchronize"]),
    ],
)
def test_the_copy_waits_for_the_interfaces_stream_and_restores_the_thread(driver, stream, waits):
    stored(cuda_interface(VALUES, **stream))
    enter = ["cuDevicePrimaryCtxRetain", "cuCtxPushCurrent_v2", "cuThreadExchangeStreamCaptureMode"]
    leave = ["cuThreadExchangeStreamCaptureMode", "cuCtxPopCurrent_v2", "cuDevicePrimaryCtxRelease_v2"]
    assert driver.calls[2:] == [*enter, *waits, "cuMemcpy", *leave]


@pytest.mark.parametrize(("device", "stream"), [(1, None), (3, None), (2, 1), (13, 1)])
def test_a_dlpack_producer_on_a_gpu_is_given_the_stream_that_the_copy_waits_for(driver, device, stream):
    array = OldDLPack(VALUES, device)
    assert_array_equal(stored(array), VALUES)
    assert array.streams == [stream]
    assert (("cuStreamSynchronize", 1) in driver.calls) == (stream == 1)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (OnlyDLPack(VALUES.astype(np.complex64)), "real numbers"),
        (OnlyDLPack(VALUES.astype(">f4")), "through DLPack"),
        (OldDLPack(VALUES, device=10), "device type 10"),
        (cuda_interface(VALUES, typestr="|O"), "real numbers"),
        (cuda_interface(VALUES, mask=cuda_interface(VALUES > 1)), "mask"),
    ],
)
def test_what_cannot_be_read_is_refused(array, cause):
    with pytest.raises(InvalidInputError, match=cause):
        stored(array)


def test_an_address_that_the_driver_does_not_know_is_refused(driver):
    driver.codes["cuPointerGetAttribute"] = 1
    with pytest.raises(InvalidInputError, match="cuPointerGetAttribute") as raised:
        stored(cuda_interface(VALUES))
    assert raised.value.driver.code == 1 and "cuMemcpy" not in driver.calls
