"""Result files with known times, and tern-bench to read them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench" / "peers"))
import results


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bench():
    """Gives standard output and error together."""

    def run(*arguments, status=0):
        command = [os.environ["TERN_BENCH"], *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == status and "Sanitizer" not in done.stdout, done.stdout
        return done.stdout

    return run


@pytest.fixture
def entry():
    """21 rounds, evenly spread by `noise` each way around a median in microseconds."""

    def make(workload, backend, us, noise=0.001, **extra):
        seconds = [us * 1e-6 * (1 + noise * i / 10) for i in range(-10, 11)]
        return {
            "name": f"{workload}[{backend}]",
            "params": {"workload": workload, "backend": backend, "size": "full"},
            "extra_info": {"suite": "s", "device": "Chip", "method": "cold", **extra},
            "stats": results.stats(seconds),
        }

    return make


@pytest.fixture
def save():
    def write(name, *entries):
        Path(name).write_text(json.dumps({"benchmarks": entries}))
        return name

    return write
