"""A dry run compiles what the real one needs, and a long wait for kernels is explained."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import tern
import tern.torch as T
import twins
from cases import BASIC, each
from support import DEVICE, assert_near, leaf, randn, result_and_gradients

SCRIPT = """
import sys, torch, tern.torch as T
T._notice.PATIENCE_SECONDS = float(sys.argv[2])
x = torch.ones(6, 32, device=sys.argv[1], requires_grad=True)
step = lambda: torch.autograd.grad(T.rms_norm(T.gelu(x), [32]), x, torch.ones_like(x))
if sys.argv[3] == "prepared":
    with T.preparing():
        step()
print("for real", file=sys.stderr)
step()
"""


def lines_of(patience, way, log):
    environment = os.environ | {"TERN_CACHE_LIMIT": "0", "TERN_LOG": log}
    command = [sys.executable, "-c", SCRIPT, str(DEVICE), str(patience), way]
    run = subprocess.run(command, env=environment, text=True, capture_output=True, check=True)
    return [line for line in run.stderr.splitlines() if line.startswith(("tern: comp", "for real"))]


def test_dry_run_compiles_forward_and_backward_and_a_short_wait_is_silent():
    *compiled, last = lines_of(1e6, "prepared", "info")
    assert last == "for real"
    assert [line.split()[1] for line in compiled] == ["compiled"] * 4


def test_long_wait_is_explained_once():
    assert lines_of(0, "directly", "error") == [
        "for real",
        "tern: compiling kernels for this device. Later runs take them from the cache.",
    ]


@pytest.mark.parametrize("case", each(BASIC))
def test_dry_run_gives_zeros_of_the_right_shapes(case):
    inputs = case.inputs()
    with T.preparing():
        dry = result_and_gradients(case.on(T), inputs)
    assert not any(x.any() for x in dry[:2])
    assert [x.shape for x in dry] == [x.shape for x in result_and_gradients(case.on(T), inputs)]


def test_dry_run_leaves_weights_and_other_threads_alone():
    x, weight = randn(6, 32), leaf(32)
    weight.grad, before = randn(32), weight.detach().clone()
    with T.preparing(), ThreadPoolExecutor(1) as pool:
        T.AdamW([weight]).step()
        out = pool.submit(T.gelu, x).result()
    assert torch.equal(weight, before)
    assert_near(out, twins.gelu(x))


def test_dry_run_checks_arguments():
    with pytest.raises(tern.Error, match="tern_gemm"), T.preparing():
        T.linear(randn(4, 32), randn(8, 31))
