#!/usr/bin/env python3
"""Times tern.torch's attention beside the C API's, on the suite `sdpa`, and prints the ratios."""

import argparse
import re
import statistics
import sys
from pathlib import Path
from unittest.mock import patch

import tern.torch
import torch

import attention
import executors
import summary
from tern_worker import TernWorker
from workload import Workload


def parse_arguments() -> argparse.Namespace:
    built = Path(__file__).resolve().parents[2] / "build" / "tern-bench"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--filter", metavar="REGEX", type=re.compile, default="", help="only the rows that match")
    add("--tern-bench", metavar="PATH", type=Path, default=built, help="default: %(default)s")
    arguments = parser.parse_args()
    if not arguments.tern_bench.is_file():
        parser.error(f"{arguments.tern_bench} is missing: build it, or give --tern-bench")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    return arguments


def seconds_in_c(worker: TernWorker, workload: Workload) -> float:
    answer = worker.ask(workload.name)
    if answer["outcome"] != "ok":
        sys.exit(f"binding.py: {workload.name}: {answer.get('message', answer['outcome'])}")
    return summary.median(answer["benchmark"])


def seconds_in_python(stopwatch: executors.Stopwatch, workload: Workload) -> float:
    with patch.object(attention, "F", tern.torch):
        seconds = statistics.median(stopwatch.measure(workload, "eager"))
    executors.free_memory()
    return seconds


def main() -> None:
    arguments = parse_arguments()
    workloads = [w for w in attention.MODELS if arguments.filter.search(w.name)]
    if not workloads:
        sys.exit("binding.py: no workload matches")
    worker = TernWorker(arguments.tern_bench.resolve(), "hip" if torch.version.hip else "cuda")
    stopwatch = executors.Stopwatch()
    print(f"torch {torch.__version__}: {torch.cuda.get_device_name()}")
    print(f"{'':36}{'C, us':>10}{'Python, us':>12}{'speed':>8}")
    ratios = []
    try:
        for workload in workloads:
            python, c = seconds_in_python(stopwatch, workload), seconds_in_c(worker, workload)
            ratios.append(c / python)
            row = f"{workload.name:36}{c * 1e6:10.1f}{python * 1e6:12.1f}{c / python:8.3f}"
            print(row, flush=True)
    finally:
        worker.stop()
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}, lowest {min(ratios):.3f}")


if __name__ == "__main__":
    main()
