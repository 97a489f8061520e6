"""Results, in pytest-benchmark's JSON format."""

import json
import platform
import statistics
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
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
        "extra_info": {"suite": row.suite, **extra_info},
        "options": {"timer": "device events", "warmup": True},
        "stats": stats(seconds),
    }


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
    path.write_text(json.dumps(document, indent=1))
