"""A `tern-bench serve` process, kept for the whole run."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

from results import Json


def list_workloads(tern_bench: Path) -> list[str]:
    listing = subprocess.run([tern_bench, "list"], check=True, capture_output=True, text=True)
    return [line.split()[1] for line in listing.stdout.splitlines()]


class TernWorker:
    """Every answer has an "outcome". The process's death is the outcome "failed"."""

    def __init__(self, tern_bench: Path, backend: str) -> None:
        self.backend = backend
        self.command = [str(tern_bench), "serve", "--backend", backend]
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> Json:
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self.exchange("")

    def ask(self, workload: str) -> Json:
        """Starts a fresh process if the last one failed."""
        if self.process is None:
            greeting = self.start()
            if greeting["outcome"] != "ok":
                return greeting
        return self.exchange(workload + "\n")

    def exchange(self, request: str) -> Json:
        assert self.process and self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(request.encode())
            self.process.stdin.flush()
            answer: Json = json.loads(self.process.stdout.readline())
        except (BrokenPipeError, json.JSONDecodeError):
            return {"outcome": "failed", "message": f"the worker died with status {self.stop()}"}
        if answer["outcome"] in ("failed", "absent"):  # its context may be spoilt for good
            self.stop()
        return answer

    def stop(self) -> int | None:
        """Gives the exit status."""
        process, self.process = self.process, None
        if process is None:
            return None
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=10)
        process.kill()
        return process.wait()
