"""The way of GPU tensors, with no GPU: the HIP double's memory is the host's."""

import ctypes
import os
from pathlib import Path

import pytest
import torch

import tern
import tern.torch as T
import twins
from cases import BASIC
from support import (
    DEVICE,
    assert_all_near,
    assert_near,
    full,
    integers,
    randn,
    result_and_gradients,
)
from tern._library import lib, open_device
from tern.torch import _devices

DOUBLE = os.environ.get("TERN_TEST_HIP_DOUBLE")

pytestmark = pytest.mark.skipif(
    not DOUBLE or DEVICE.type != "cpu", reason="needs TERN_TEST_HIP_DOUBLE, the double's folder"
)


class Gpu:
    """What the binding asks of PyTorch. The double runs work only when something waits for it."""

    def __init__(self):
        self.hip = ctypes.CDLL(str(Path(DOUBLE, "libamdhip64.so")))
        self.handle = open_device("hip:0", None)
        self.device = _devices.Device(
            lambda: _devices.CPU, lambda place: self.stream.value, {}, None
        )
        self.tensors = []  # which the work may yet use
        self.stream = self.new_stream()

    def new_stream(self):
        stream = ctypes.c_void_p()
        assert self.hip.hipStreamCreateWithFlags(ctypes.byref(stream), 1) == 0
        opened = lib.open_stream(self.handle, _devices.CPU, self.empty_strided, stream.value)
        self.device.streams[stream.value] = opened
        return stream

    def synchronize(self, place=None):
        assert self.hip.hipStreamSynchronize(self.stream) == 0

    def empty_strided(self, shape, strides, dtype):
        size = torch.empty_strided(shape, strides, dtype=dtype).untyped_storage().nbytes()
        block = torch.full((size + 256,), 0xFF, dtype=torch.uint8)
        start = -block.data_ptr() % 256 // dtype.itemsize
        made = torch.empty(0, dtype=dtype).set_(block.untyped_storage(), start, shape, strides)
        self.tensors.append(made)
        return made

    def scratch(self):
        return [x for x in self.tensors if x.dtype == torch.uint8]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setenv("TERN_HIP_PATH", DOUBLE)
    monkeypatch.setenv("HIP_DOUBLE_CHIP", "gfx942")  # which takes the host's memory as scratch
    gpu = Gpu()
    monkeypatch.setattr(torch.cuda, "synchronize", gpu.synchronize)
    monkeypatch.setitem(_devices.devices, _devices.CPU, gpu.device)
    return gpu


@pytest.mark.parametrize("name", ["swiglu", "cross_entropy", pytest.param("attention", marks=full)])
def test_views_are_used_where_they_lie(gpu, name):
    def call_and_wait(*inputs):
        out = case.on(T)(*inputs)
        out.grad_fn.register_hook(lambda *_: gpu.synchronize())
        gpu.synchronize()
        return out

    case = BASIC[name]
    inputs = case.inputs()
    assert_all_near(*(result_and_gradients(f, inputs) for f in (call_and_wait, case.on(twins))))


def test_op_with_scratch_is_captured_and_a_replay_reports_bad_data(gpu):
    logits, labels = randn(4, 32), integers([3, 31, 1, 0])
    graph, instance = ctypes.c_void_p(), ctypes.c_void_p()
    assert gpu.hip.hipStreamBeginCapture(gpu.stream, 0) == 0
    loss = T.cross_entropy(logits, labels)
    assert gpu.hip.hipStreamEndCapture(gpu.stream, ctypes.byref(graph)) == 0
    assert gpu.hip.hipGraphInstantiateWithFlags(ctypes.byref(instance), graph, 0) == 0
    assert len(gpu.scratch()) == 1

    def replay():
        assert gpu.hip.hipGraphLaunch(instance, gpu.stream) == 0
        T.synchronize()

    logits.normal_()
    replay()
    assert_near(loss, twins.cross_entropy(logits, labels))
    labels += 1
    with pytest.raises(tern.DeviceDataError, match="labels"):
        replay()


def test_op_goes_to_the_current_stream(gpu):
    x, first = randn(6, 32), gpu.stream
    early = T.gelu(x)
    gpu.stream = gpu.new_stream()
    late = T.gelu(x)
    gpu.synchronize()
    assert_near(late, twins.gelu(x))
    assert early.isnan().all()
    gpu.stream = first
    gpu.synchronize()
    assert_near(early, late)


def test_bad_data_is_raised_once_by_the_next_op_on_an_idle_stream(gpu):
    logits, labels = randn(4, 32), integers([3, 32, 1, 0])
    T.cross_entropy(logits, labels)
    gpu.synchronize()
    with pytest.raises(tern.DeviceDataError, match="labels"):
        T.gelu(logits)
    T.gelu(logits)
    T.synchronize()


def test_allocators_own_error_comes_through(gpu):
    def all_but_scratch(shape, strides, dtype):
        if dtype == torch.uint8:
            raise torch.OutOfMemoryError("no room")
        return torch.empty_strided(shape, strides, dtype=dtype)

    gpu.empty_strided = all_but_scratch
    gpu.stream = gpu.new_stream()
    with pytest.raises(torch.OutOfMemoryError, match="no room"):
        T.cross_entropy(randn(4, 32), integers([3, 31, 1, 0]))


def test_tensors_device_is_selected_if_another_is_current(gpu, monkeypatch):
    def run_selected(function, *arguments):
        current.append(_devices.CPU)
        return lib.run_at(_devices.CPU, function, arguments)

    current = [1]
    device = gpu.device._replace(current_place=lambda: current[-1], run_selected=run_selected)
    monkeypatch.setitem(_devices.devices, _devices.CPU, device)
    x = randn(6, 32)
    out = T.rms_norm(x, [32])
    gpu.synchronize()
    assert current == [1, _devices.CPU]
    assert_near(out, twins.rms_norm(x, [32]))
