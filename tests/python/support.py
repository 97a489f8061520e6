"""What the tests share. TERN_TEST_DEVICE says where their tensors are."""

import os
import subprocess
import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

DEVICE = torch.device(os.environ.get("TERN_TEST_DEVICE", "cpu"))
IS_FULL = os.environ.get("TERN_TEST_FULL") == "1"

# Of a result's largest element. For 16 bits, that is two rounding steps.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 2**-9, torch.bfloat16: 2**-6}

full = pytest.mark.skipif(not IS_FULL, reason="needs TERN_TEST_FULL=1")
gpu = pytest.mark.skipif(DEVICE.type != "cuda", reason="needs TERN_TEST_DEVICE=cuda")
two_ranks = pytest.mark.skipif(
    DEVICE.type != "cpu" or not torch.distributed.is_available(), reason="takes two CPU ranks"
)

DTYPES = [torch.float32, *(pytest.param(d, marks=full) for d in (torch.float16, torch.bfloat16))]


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(DEVICE, dtype)


def leaf(*shape, dtype=torch.float32):
    return randn(*shape, dtype=dtype).requires_grad_()


def integers(values):
    return torch.tensor(values, device=DEVICE)


def assert_near(actual, expected, dtype=None):
    expected = expected.detach().cpu().double()
    largest = float(expected.abs().max()) if expected.numel() else 0
    bound = TOLERANCES[dtype or actual.dtype] * largest
    torch.testing.assert_close(actual.detach().cpu().double(), expected, rtol=0, atol=bound)


def assert_all_near(actual, expected, dtype=None):
    for one, other in zip(actual, expected, strict=True):
        assert_near(one, other, dtype)


def result_and_gradients(function, inputs):
    """The incoming gradient depends on the shape alone, and every dtype holds it exactly."""
    out = function(*inputs)
    dout = (torch.arange(out.numel(), device=out.device) * 7 % 11 - 4).view(out.shape) / 4
    leaves = [x for x in inputs if x.requires_grad]
    return [out.detach(), *torch.autograd.grad(out, leaves, dout.to(out.dtype))]


def in_f64(x):
    wide = x.detach().cpu().double() if x.is_floating_point() else x.cpu()
    return wide.requires_grad_(x.requires_grad)


def run_two_ranks(script, folder):
    """Each gets the address of their store, and its number."""
    command = [sys.executable, script, (folder / "store").as_uri()]
    ranks = [subprocess.Popen([*command, str(rank)]) for rank in range(2)]
    try:
        assert [rank.wait(600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.calls.append((op, args))
        return op(*args, **(kwargs or {}))
