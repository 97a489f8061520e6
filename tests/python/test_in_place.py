"""The way of GPU tensors, with no GPU: the HIP double's memory is the host's."""

import ctypes
import os
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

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
from tern.torch import _in_place, _run

DOUBLE = os.environ.get("TERN_TEST_HIP_DOUBLE")

pytestmark = pytest.mark.skipif(
    not DOUBLE or DEVICE.type != "cpu", reason="needs TERN_TEST_HIP_DOUBLE, the double's folder"
)


class TorchOnTheDouble:
    """What the runner uses of PyTorch. The double runs work only when something waits for it."""

    uint8 = torch.uint8
    version = SimpleNamespace(hip="6", cuda=None)

    def __init__(self):
        self.hip = ctypes.CDLL(str(Path(DOUBLE, "libamdhip64.so")))
        self.stream = ctypes.c_void_p()
        assert self.hip.hipStreamCreateWithFlags(ctypes.byref(self.stream), 1) == 0
        self.cuda = self
        self.scratch = []

    def device(self, device):
        return nullcontext()

    def current_stream(self, device):
        return SimpleNamespace(cuda_stream=self.stream.value)

    def is_current_stream_capturing(self):
        return False  # so in a capture, the runner must cope as with another thread's

    def synchronize(self, device=None):
        assert self.hip.hipStreamSynchronize(self.stream) == 0

    def empty(self, size, **options):
        block = torch.full((size + 256,), 0xFF, **options)
        self.scratch.append(block[-block.data_ptr() % 256 :][:size])
        return self.scratch[-1]


@pytest.fixture
def gpu(monkeypatch):
    gpu = TorchOnTheDouble()
    monkeypatch.setenv("TERN_HIP_PATH", DOUBLE)
    monkeypatch.setattr(_in_place, "torch", gpu)
    gpu.runner = _in_place.InPlaceRunner(torch.device("cuda", 0))
    gpu.runner.device = DEVICE
    monkeypatch.setattr(_run, "_runners", {DEVICE: gpu.runner})
    return gpu


@pytest.mark.parametrize("name", ["swiglu", "cross_entropy", pytest.param("attention", marks=full)])
def test_views_are_used_where_they_lie(gpu, name):
    def run_and_wait(*arguments, run=gpu.runner.run):
        run(*arguments)
        gpu.synchronize()

    gpu.runner.run = run_and_wait
    case = BASIC[name]
    inputs = case.inputs()
    assert_all_near(*(result_and_gradients(case.on(f), inputs) for f in (T, twins)))


def test_op_with_scratch_is_captured_and_a_replay_reports_bad_data(gpu):
    logits, labels = randn(4, 32), integers([3, 31, 1, 0])
    graph, instance = ctypes.c_void_p(), ctypes.c_void_p()
    assert gpu.hip.hipStreamBeginCapture(gpu.stream, 0) == 0
    loss = T.cross_entropy(logits, labels)
    assert gpu.hip.hipStreamEndCapture(gpu.stream, ctypes.byref(graph)) == 0
    assert gpu.hip.hipGraphInstantiateWithFlags(ctypes.byref(instance), graph, 0) == 0
    assert len(gpu.scratch) == 1

    def replay():
        assert gpu.hip.hipGraphLaunch(instance, gpu.stream) == 0
        T.synchronize()

    logits.normal_()
    replay()
    assert_near(loss, twins.cross_entropy(logits, labels))
    labels += 1
    with pytest.raises(tern.DeviceDataError, match="labels"):
        replay()
