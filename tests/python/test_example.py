"""examples/train_ddp.py, under torchrun."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import DEVICE

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_ddp.py"


def torchrun(ranks, *arguments):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    command = [*launcher, f"--nproc-per-node={ranks}", *arguments]
    return subprocess.check_output(command, text=True, timeout=600)


def losses(ranks):
    lines = torchrun(ranks, EXAMPLE, "--device=cpu", "--steps=12").splitlines()
    return [float(line.split()[-1]) for line in lines]


@pytest.mark.skipif(DEVICE.type != "cpu", reason="two ranks would need two GPUs")
def test_two_ranks_learn_as_one_does():
    one, two = losses(1), losses(2)
    assert one[-1] < one[0] / 2
    assert two == pytest.approx(one, abs=1e-3)


@pytest.mark.skipif(DEVICE.type != "cpu", reason="Gloo serves only the CPU here")
def test_gloo_threads_end_before_python_does():
    """One that is still freeing a tensor when Python exits aborts the process."""
    script = f"""
import pathlib, runpy
runpy.run_path({str(EXAMPLE)!r}, run_name="__main__")
print(*(name.read_text() for name in pathlib.Path("/proc/self/task").glob("*/comm")))
"""
    python = ["--no-python", sys.executable, "-c", script]
    output = torchrun(1, *python, "--device=cpu", "--steps=1")
    assert "python" in output
    assert "gloo" not in output
