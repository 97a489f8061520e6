"""Fills the peers' disk caches from several processes, before anything is timed."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor, as_completed

import torch._inductor.config

import executors
import models
from catalog import WORKLOADS
from workload import compiles


def start_process() -> None:
    executors.configure()
    models.most_alike_blocks = 1
    torch._inductor.config.compile_threads = 1  # the processes already fill the cores


def compile_once(name: str, executor: str) -> str | None:
    """Gives the failure, if any. The timed run then compiles that workload itself."""
    failure = None
    try:
        with executors.executing(executor) as wrap:
            WORKLOADS[name].built_for(executor, wrap)()
    except Exception as error:  # above all, the GPU's memory running out
        failure = executors.describe(error)
    executors.free_memory()
    return failure


def warm_cache(names: list[str], jobs: int) -> None:
    # `tuned` is left out: it times products while it compiles, and caches the winners as code.
    tasks = [
        (name, executor)
        for name in names
        for executor in WORKLOADS[name].executors
        if (compiles(executor) and "tuned" not in executor)
        or executor in WORKLOADS[name].own_builds
    ]
    if not tasks:
        return
    tasks.sort(key=lambda task: "gpt2_" not in task[0])  # whole models take a minute, so go first
    began, jobs = time.monotonic(), min(jobs, len(tasks))
    print(f"compiling {len(tasks)} peers in {jobs} processes", flush=True)
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), start_process)
    try:
        futures = {pool.submit(compile_once, *task): task for task in tasks}
        for future in as_completed(futures):
            failure = future.exception() or future.result()
            if failure:
                print("{} [{}] will compile later:".format(*futures[future]), failure, flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"compiled in {time.monotonic() - began:.0f} s", flush=True)
