"""Every peer workload, under the names that tern-bench uses."""

import re
from dataclasses import replace
from functools import partial

import attention
import forms
import gemm
import quantize
import quantized
import rope
import routing
import rows
import sampling
import thunder
import widths
from models import gpt2_optimizer
from workload import Workload, and_whole

SUITES = {
    "rope": rope.MODELS,
    "rope_sweep": rope.SWEEP,
    "sdpa": attention.MODELS,
    "thunder": thunder.BENCHMARKS,
    "rows": rows.ROWS,
    "widths": widths.WIDTHS,
    "quantize": quantize.QUANTIZE,
    "routing": routing.ROUTING,
    "sampling": sampling.SAMPLING,
    "gemm": gemm.PRODUCTS,
    "skinny": gemm.SKINNY,
    "fused": gemm.FUSED,
    "sgemm": gemm.IN_F32,
    "fp8": quantized.FP8,
    "packed": quantized.PACKED,
    "grouped": quantized.GROUPED,
    "attention": attention.VARIETIES,
    "dense": attention.DENSE,
    "forms": forms.FORMS,
    "gpt2_train_step": [
        Workload(
            "gpt2_train_step", partial(gpt2_optimizer, with_model=True), and_whole(("compile",))
        )
    ],
    "copy": rows.COPIES,
}

WORKLOADS = {workload.name: workload for suite in SUITES.values() for workload in suite}
SUITE_OF = {workload.name: name for name, suite in SUITES.items() for workload in suite}


def add_random_products(count: int, seed: int) -> list[str]:
    """As the suite `random`. Gives their names."""
    drawn = {workload.name: workload for workload in gemm.random_products(count, seed)}
    WORKLOADS.update(drawn)
    SUITE_OF.update(dict.fromkeys(drawn, "random"))
    return list(drawn)


def skip_peers(names: list[str], pattern: str) -> list[str]:
    """Takes out each executor whose `workload[executor]` matches, and gives those labels."""
    skipped = []
    for name in names:
        labels = {executor: f"{name}[{executor}]" for executor in WORKLOADS[name].executors}
        kept = tuple(e for e, label in labels.items() if not re.search(pattern, label))
        WORKLOADS[name] = replace(WORKLOADS[name], executors=kept)
        skipped += [label for e, label in labels.items() if e not in kept]
    return skipped
