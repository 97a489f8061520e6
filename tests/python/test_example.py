"""examples/train_ddp.py, under torchrun."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import DEVICE

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_ddp.py"


def losses(ranks):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    command = [*torchrun, f"--nproc-per-node={ranks}", EXAMPLE, "--device=cpu", "--steps=12"]
    lines = subprocess.check_output(command, text=True, timeout=600).splitlines()
    return [float(line.split()[-1]) for line in lines]


@pytest.mark.skipif(DEVICE.type != "cpu", reason="two ranks would need two GPUs")
def test_two_ranks_learn_as_one_does():
    one, two = losses(1), losses(2)
    assert one[-1] < one[0] / 2
    assert two == pytest.approx(one, abs=1e-3)
