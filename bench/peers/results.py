"""Results, in pytest-benchmark's JSON format."""

import json
import os
import platform
import shutil
import statistics
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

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


def is_stream(path: Path) -> bool:
    """A pipe or a device, which takes one version of a file."""
    return path.exists() and not path.is_file()


def can_write(path: Path) -> bool:
    if path.exists() and (path.is_dir() or not os.access(path, os.W_OK)):
        return False
    return is_stream(path) or os.access(path.resolve().parent, os.W_OK)


def write(path: Path, rows: list[Row]) -> None:
    host = platform.uname()
    document = {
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
    text = json.dumps(document, indent=1)
    if path.is_symlink() or is_stream(path):  # which must stay what it is
        path.write_text(text)
        return
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")  # so an interrupt leaves the old one
    try:
        draft.write_text(text)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_report(tern_bench: Path, page: Path, rows: list[Row]) -> bool:
    """If it fails, tern-bench says why."""
    with TemporaryDirectory() as folder:
        results = Path(folder) / "results.json"
        write(results, rows)
        return subprocess.run([tern_bench, "report", results, "-o", page]).returncode == 0
