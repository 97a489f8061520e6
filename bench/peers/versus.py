#!/usr/bin/env python3
"""Times Tern beside PyTorch at its best, in alternation on one GPU, and prints the ratios."""

import argparse
import re
import signal
import sys
from pathlib import Path

import torch

import executors
import results
import summary
from catalog import SUITE_OF, SUITES, WORKLOADS, add_random_products, skip_peers
from results import Row, RunFile
from tern_worker import TernWorker, list_workloads
from warming import warm_cache

ALL_BACKENDS = ("cuda", "hip", "opencl")


def parse_arguments() -> argparse.Namespace:
    built = Path(__file__).resolve().parents[2] / "build" / "tern-bench"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--suite", action="append", choices=SUITES, help="may be given several times")
    add("--filter", metavar="REGEX", help="with no other choice: all that Tern has")
    add("--skip", metavar="REGEX", help="leave out the peers whose workload[executor] matches")
    add("--random", metavar="N", type=int, default=0, help="also N products of random sizes")
    add("--seed", type=int, default=0, help="for --random (default: 0)")
    add("--backend", metavar="LIST", default="all", help="as for tern-bench (default: all)")
    add("--json", metavar="FILE", type=Path, help="write pytest-benchmark's format")
    add("--report", metavar="FILE", type=Path, default="report.html", help="default: %(default)s")
    add("--tern-bench", metavar="PATH", type=Path, default=built, help="default: %(default)s")
    add("--jobs", metavar="N", type=int, default=1, help="first compile the peers in N processes")
    arguments = parser.parse_args()
    for option in ("filter", "skip"):
        try:
            re.compile(getattr(arguments, option) or "")
        except re.error as error:
            parser.error(f"--{option} is no regular expression: {error}")
    if not arguments.tern_bench.is_file():
        parser.error(f"{arguments.tern_bench} is missing: build it, or give --tern-bench")
    if arguments.json and arguments.json.resolve() == arguments.report.resolve():
        parser.error("--json and --report name one file")
    for option in ("json", "report"):
        path = getattr(arguments, option)
        try:
            setattr(arguments, option, path and RunFile(path))
        except OSError as error:
            parser.error(f"cannot write {path}: {error.strerror}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    arguments.tern_bench = arguments.tern_bench.resolve()
    return arguments


def choose_workloads(arguments: argparse.Namespace) -> list[str]:
    if not arguments.suite and arguments.filter is None:
        chosen = [name for name in list_workloads(arguments.tern_bench) if name in WORKLOADS]
    else:
        chosen = [
            name
            for name, suite in SUITE_OF.items()
            if suite in (arguments.suite or SUITES) and re.search(arguments.filter or "", name)
        ]
    return chosen + add_random_products(arguments.random, arguments.seed)


class Contest:
    def __init__(self, tern_bench: Path, json: RunFile | None, report: RunFile) -> None:
        self.tern_bench, self.json, self.report = tern_bench, json, report
        self.workers: list[TernWorker] = []
        self.rows: list[Row] = []
        self.failed = False

    @property
    def backends(self) -> list[str]:
        return [worker.backend for worker in self.workers]

    def add_worker(self, worker: TernWorker, optional: bool) -> None:
        greeting = worker.start()
        if greeting["outcome"] == "ok" and not greeting["is_cpu"]:
            print(f"{worker.backend}: {greeting['device']}, {greeting['target']}", flush=True)
            self.workers.append(worker)
            return
        worker.stop()
        self.failed |= not optional or greeting["outcome"] == "failed"
        why = greeting.get("message", "its device is a CPU")
        print(f"{worker.backend}: skipped: {why}", flush=True)

    def run_peers(self, row: Row, stopwatch: executors.Stopwatch) -> None:
        workload = WORKLOADS[row.name]
        about = {"device": torch.cuda.get_device_name(), "torch": str(torch.__version__)}
        for executor in workload.executors:
            try:
                seconds = stopwatch.measure(workload, executor)
                row.peers[executor] = results.peer_entry(row, executor, seconds, about)
            except Exception as error:  # the other executors and rows go on
                row.problems.append(f"{executor} failed: {executors.describe(error)}")
                self.failed |= not isinstance(error, torch.OutOfMemoryError)
        executors.free_memory()

    def run_tern(self, row: Row) -> None:
        for worker in self.workers:
            answer = worker.ask(row.name)
            if answer["outcome"] == "ok":
                row.tern[worker.backend] = answer["benchmark"]
            elif answer["outcome"] != "unknown":
                row.problems.append(f"{worker.backend} {answer['outcome']}: {answer['message']}")
                self.failed |= answer["outcome"] != "too large"

    @property
    def has_results(self) -> bool:
        return any(row.peers or row.tern for row in self.rows)

    def save(self, partial: str | None, is_last: bool) -> None:
        if not self.has_results:
            return
        document = results.document(self.rows, partial)
        if self.json:
            self.json.write(document, not partial, is_last)
        if not is_last:
            return
        if page := results.report(self.tern_bench, document):
            print("wrote", self.report.write(page, not partial, is_last), file=sys.stderr)
        self.failed |= not page

    def run(self, names: list[str]) -> None:
        stopwatch = executors.Stopwatch()
        print(f"torch {torch.__version__}: {torch.cuda.get_device_name()}", flush=True)
        for name in names:
            row = Row(SUITE_OF[name], name)
            self.run_peers(row, stopwatch)
            self.run_tern(row)
            self.rows.append(row)
            self.save("unfinished", is_last=False)
            summary.print_row(row, self.backends)

    def finish(self, partial: str | None) -> None:
        try:
            summary.print_tables(self.rows, self.backends)
            sys.stdout.flush()
        finally:  # the terminal may be gone
            self.save(partial, is_last=True)
            for worker in self.workers:
                worker.stop()


def main() -> int:
    arguments = parse_arguments()
    names = choose_workloads(arguments)
    if not names:
        sys.exit("versus.py: no workload matches")
    if arguments.skip:
        print("left out:", *skip_peers(names, arguments.skip) or ["nothing"], flush=True)
    contest = Contest(arguments.tern_bench, arguments.json, arguments.report)
    for number in (signal.SIGTERM, signal.SIGHUP):  # these end it as Ctrl-C does, but for nohup
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    partial: str | None = "failed"
    try:
        optional = arguments.backend == "all"
        for backend in ALL_BACKENDS if optional else dict.fromkeys(arguments.backend.split(",")):
            contest.add_worker(TernWorker(arguments.tern_bench, backend), optional)
        if not contest.workers:
            sys.exit("versus.py: no backend could start on a GPU")
        if arguments.jobs > 1:
            warm_cache(names, arguments.jobs)
        contest.run(names)
        partial = "failed" if contest.failed else None
    except KeyboardInterrupt:
        partial = "interrupted"
        print("interrupted; these rows had finished", flush=True)
        return 130
    finally:
        contest.finish(partial)
    return int(contest.failed)


if __name__ == "__main__":
    sys.exit(main())
