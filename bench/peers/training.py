#!/usr/bin/env python3
"""Times models of transformers after tern.torch.accelerate, beside torch.compile and Liger.

Each way of running a model has a process of its own, since Liger changes transformers itself. They
all compile at once, and then take turns on an idle device. `curves` compares the ways' losses
instead, and `losses` those of small models with f32's.
"""

import argparse
import importlib
import math
import multiprocessing
import re
import statistics
import sys
import time
from concurrent.futures import Future, ProcessPoolExecutor, wait
from pathlib import Path
from typing import Any

from training_plan import CASES, FAMILIES, MODELS, USUAL_WAYS, WAYS, Job, describe

Seconds = dict[tuple[str, str], dict[str, float]]
"""For a model and a case, each way's."""


def call(module: str, function: str, *arguments: object) -> Any:
    """So that only the workers spend the time to import PyTorch."""
    return getattr(importlib.import_module(module), function)(*arguments)


def processes(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def result_of(future: Future[Any], name: object) -> Any:
    if (error := future.exception()) is None:
        return future.result()
    print(f"{name} failed: {describe(error)}", flush=True)
    return None


def jobs_of(options: argparse.Namespace) -> list[Job]:
    jobs = []
    for model in options.models:
        for way in options.ways:
            cases = [
                case
                for case in options.cases
                if (way, case) != ("compile", "generate")  # transformers would use CUDA graphs
                and not (options.skip and options.skip.search(f"{model}/{case}/{way}"))
            ]
            # torch.compile starts afresh for each case, so those can go side by side.
            groups = [[case] for case in cases] if way == "compile" else [cases]
            jobs += [Job(model, way, group, options.tiny) for group in groups if group]
    return jobs


def compare_times(jobs: list[Job], options: argparse.Namespace) -> bool:
    began = time.monotonic()
    workers = [(job, processes(1)) for job in jobs]
    warming = [worker.submit(call, "training_steps", "warm", job) for job, worker in workers]
    wait(warming)
    setups = [
        result_of(future, f"warming {job}") for job, future in zip(jobs, warming, strict=True)
    ]
    print(*set(setups) - {None}, f"(warmed in {time.monotonic() - began:.0f} s)", flush=True)
    if options.mode == "warm":
        return all(setups)
    if options.mode == "curves":
        return all(setups) and compare_curves(workers, options.steps)

    print(f"{'':38}{'ms':>9}{'spread':>8}{'peak GB':>9}{'loss':>9}", flush=True)
    seconds: Seconds = {}
    for job, worker in workers:
        try:
            turn = worker.submit(
                call,
                "training_steps",
                "measure",
                job,
                options.rounds,
                options.profile,
                options.launches,
            )
        except RuntimeError:  # it crashed while warming, which has been said
            continue
        for case, median in (result_of(turn, job) or {}).items():
            seconds.setdefault((job.model, case), {})[job.way] = median
    print_ratios(seconds)
    return sum(map(len, seconds.values())) == sum(len(job.cases) for job in jobs)


def print_ratios(seconds: Seconds) -> None:
    for (model, case), of_ways in seconds.items():
        if (tern := of_ways.get("tern")) is None:
            continue
        ratios = [f"{x / tern:.2f}x {way}" for way, x in of_ways.items() if "tern" not in way]
        if fp8 := of_ways.get("tern_fp8"):
            print(f"Tern in fp8 on {model}/{case}: {tern / fp8:.2f}x its bf16", flush=True)
        full = seconds.get((model, "full"), {}).get("tern")
        if full and case in ("padded", "packed"):
            ratios.append(f"{tern / full:.0%} of its time for a full batch")
        if ratios:
            print(f"Tern on {model}/{case}: {', '.join(ratios)}", flush=True)


def compare_curves(workers: list[tuple[Job, ProcessPoolExecutor]], steps: int) -> bool:
    """Prints the mean loss of each tenth of the steps, and the last beside the first way's."""
    finals: dict[str, tuple[str, float]] = {}
    are_finite, tenth = True, max(steps // 10, 1)
    for job, worker in workers:
        losses = result_of(worker.submit(call, "training_curves", "curve", job, steps), job)
        are_finite = are_finite and losses is not None and all(map(math.isfinite, losses))
        if losses is None:
            continue
        means = [statistics.fmean(losses[i : i + tenth]) for i in range(0, steps, tenth)]
        way, final = finals.setdefault(job.model, (job.way, means[-1]))
        gap = "" if way == job.way else f"  {means[-1] / final - 1:+.2%} from {way}"
        print(
            f"{job.model + '/' + job.way:30}{''.join(f'{x:8.4f}' for x in means)}{gap}", flush=True
        )
    return are_finite


def compare_losses(options: argparse.Namespace) -> bool:
    print(f"{'':10}{'loss in f32':>16}{'bf16 from f32':>20}{'Tern from bf16':>20}", end="")
    print(f"{'Tern from f32':>20}\n{'':10}{'first':>8}{'last':>8}", end="")
    print(f"{'mean':>12}{'most':>8}" * 3, flush=True)
    with processes(len(options.families)) as pool:
        runs = {
            name: pool.submit(call, "training_losses", "compare", name, options.steps, options.tiny)
            for name in options.families
        }
        outcomes = [result_of(run, name) for name, run in runs.items()]
    return all(outcomes)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "mode",
        choices=("time", "warm", "curves", "losses"),
        help="warm only fills the caches on disk",
    )
    add("--models", nargs="+", choices=MODELS, default=list(MODELS)[:3])
    add("--ways", nargs="+", choices=WAYS, default=USUAL_WAYS)
    add("--cases", nargs="+", choices=CASES, default=CASES)
    add(
        "--skip", metavar="REGEX", type=re.compile, help="leaves out each model/case/way it matches"
    )
    add("--rounds", type=positive, default=5, help="timed steps of each row")
    add("--profile", action="store_true", help="also list each row's kernels, and the idle share")
    add(
        "--launches", metavar="FOLDER", type=Path, help="writes each row's launches there, in order"
    )
    add("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES), help="for losses")
    add("--steps", type=positive, default=200, help="for curves and losses")
    add("--tiny", action="store_true", help="tiny models on the CPU, to see that this works")
    options = parser.parse_args()
    if options.mode == "losses":
        sys.exit(not compare_losses(options))
    if options.mode == "curves":
        options.cases = ["full"]
    if not (jobs := jobs_of(options)):
        parser.error("no row is left")
    sys.exit(not compare_times(jobs, options))


if __name__ == "__main__":
    main()
