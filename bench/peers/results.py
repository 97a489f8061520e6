"""Results, in pytest-benchmark's JSON format."""

import json
import platform
import statistics
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from replace import check_replaceable, is_stream, replace_file

Json = dict[str, Any]


@dataclass
class Row:
    """One workload. Entries are items of "benchmarks", under the executor or Tern's backend."""

    suite: str
    name: str
    peers: dict[str, Json] = field(default_factory=dict)
    tern: dict[str, Json] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def quantile(ordered: list[float], fraction: float) -> float:
    """Each sample stands for the middle of its share of the distribution."""
    place = min(max(len(ordered) * fraction - 0.5, 0), len(ordered) - 1)
    below, above = ordered[int(place)], ordered[min(int(place) + 1, len(ordered) - 1)]
    return below + (above - below) * (place % 1)


def stats(seconds: list[float]) -> Json:
    ordered, mean, stddev = sorted(seconds), statistics.fmean(seconds), statistics.stdev(seconds)
    q1, q3 = quantile(ordered, 0.25), quantile(ordered, 0.75)
    usual = [s for s in ordered if q1 - 1.5 * (q3 - q1) <= s <= q3 + 1.5 * (q3 - q1)]
    stddev_outliers = sum(abs(s - mean) > stddev for s in seconds)
    iqr_outliers = len(seconds) - len(usual)
    return {
        "min": ordered[0],
        "max": ordered[-1],
        "mean": mean,
        "stddev": stddev,
        "median": statistics.median(seconds),
        "q1": q1,
        "q3": q3,
        "iqr": q3 - q1,
        "ld15iqr": usual[0],
        "hd15iqr": usual[-1],
        "ops": 1 / mean,
        "total": sum(seconds),
        "rounds": len(seconds),
        "iterations": 1,
        "stddev_outliers": stddev_outliers,
        "iqr_outliers": iqr_outliers,
        "outliers": f"{stddev_outliers};{iqr_outliers}",
        "data": seconds,
    }


def peer_entry(row: Row, executor: str, seconds: list[float], extra_info: Json) -> Json:
    backend = f"torch/{executor}"
    return {
        "group": row.name,
        "name": f"{row.name}[{backend}-full]",
        "fullname": f"{row.suite}::{row.name}[{backend}-full]",
        "param": f"{backend}-full",
        "params": {"workload": row.name, "backend": backend, "size": "full"},
        "extra_info": {"suite": row.suite, "method": "cold cache, device events", **extra_info},
        "options": {"timer": "device events", "warmup": True},
        "stats": stats(seconds),
    }


def document(rows: list[Row], partial: str | None) -> bytes:
    """`partial` is why the rows are only a part of the run."""
    host = platform.uname()
    content = {
        "tern_format": 1,
        **({"partial": partial} if partial else {}),
        "machine_info": {
            "node": host.node,
            "machine": host.machine,
            "system": host.system,
            "release": host.release,
        },
        "commit_info": {},
        "benchmarks": [e for row in rows for e in (*row.peers.values(), *row.tern.values())],
        "datetime": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": "4.0.0",  # of the pytest-benchmark whose format this is
    }
    return json.dumps(content, indent=1).encode()


def report(tern_bench: Path, results: bytes) -> bytes | None:
    """The page of a document. If it fails, tern-bench says why."""
    with TemporaryDirectory() as folder:
        Path(folder, "results.json").write_bytes(results)
        command = [str(tern_bench.resolve()), "report", "results.json", "-o", "/dev/stdout"]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE)
    return None if done.returncode else done.stdout


class RunFile:
    """A file from before the run gives way only to a whole run; until then the rows go to
    NAME.partial.EXT. A pipe takes one version, the last."""

    def __init__(self, path: Path) -> None:
        """Raises OSError if it couldn't be written."""
        check_replaceable(path)
        self.path, self.part = path, path.with_name(f"{path.stem}.partial{path.suffix}")
        self.is_stream = is_stream(path)
        self.has_old = not self.is_stream and path.exists() and path.stat().st_size > 0
        if self.has_old:
            check_replaceable(self.part)

    def write(self, data: bytes, is_whole: bool, is_last: bool) -> Path:
        """Gives the file that takes it."""
        path = self.part if self.has_old and not is_whole else self.path
        if is_last or not self.is_stream:
            replace_file(path, data, like=self.path)
        if self.has_old and is_whole:
            self.part.unlink(missing_ok=True)
        elif self.has_old and is_last:
            print(f"{self.path} is left as it was, and this part of a run is in {path}", flush=True)
        return path
