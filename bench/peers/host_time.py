#!/usr/bin/env python3
"""Times small eager calls of tern.torch beside PyTorch's own, by the wall clock.

The tensors are so small that the GPU keeps up, so the figures are the host's. Each is the median of
rounds that alternate between the two sides. A call is "recorded" if its inputs need gradients, and
no backward follows. PyTorch has no op for swiglu, gated_mlp or rope, and takes the usual formula.
"""

import argparse
import gc
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import tern.torch as T
import torch
import torch.nn.functional as F
from torch import Tensor

ROUNDS, ROUND_SECONDS = 15, 0.004
TOKENS, WIDTH, HEADS = (2, 32), 256, (1, 4, 64, 64)
ROWS = (*TOKENS, WIDTH)

Work = Callable[[], object]


class Row(NamedTuple):
    name: str
    tern: Work
    pytorch: Work


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def gated_mlp(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
    return F.linear(swiglu(F.linear(x, gate), F.linear(x, up)), down)


def calls() -> Iterator[tuple[str, list[Tensor], tuple[Any, ...]]]:
    """Each function's name and arguments, of which the list has those that can have gradients."""

    def randn(*shapes: tuple[int, ...]) -> list[Tensor]:
        return [torch.randn(shape, device="cuda", dtype=torch.bfloat16) for shape in shapes]

    x, weight, bias, matrix = randn(ROWS, (WIDTH,), (WIDTH,), (WIDTH, WIDTH))
    logits, up = randn((64, WIDTH), ROWS)
    q, k, v, cos, sin = randn(HEADS, HEADS, HEADS, HEADS[2:], HEADS[2:])
    yield "rms_norm", [x, weight], (x, (WIDTH,), weight, 1e-6)
    yield "layer_norm", [x, weight, bias], (x, (WIDTH,), weight, bias)
    yield "linear", [x, matrix], (x, matrix)
    yield "scaled_dot_product_attention", [q, k, v], (q, k, v, None, 0.0, True)
    yield "gelu", [x], (x,)
    yield "silu", [x], (x,)
    yield "softmax", [x], (x, -1)
    yield "cross_entropy", [logits], (logits, torch.randint(WIDTH, (64,), device="cuda"))
    yield "swiglu", [x, up], (x, up)
    matrices = randn(*[(WIDTH, WIDTH)] * 3)
    yield "gated_mlp", [x, *matrices], (x, *matrices)
    yield "rope", [q], (q, cos, sin)


def with_backward(forward: Work, leaves: list[Tensor], dout: Tensor) -> object:
    return torch.autograd.grad(forward(), leaves, dout)


def rows_of_calls() -> Iterator[Row]:
    for name, learners, arguments in calls():
        functions = getattr(T, name), globals().get(name) or getattr(F, name)
        name = name.removeprefix("scaled_dot_product_")
        yield Row(name, *(partial(f, *arguments) for f in functions))

        leaves = {id(x): x.detach().requires_grad_() for x in learners}
        recorded = [partial(f, *(leaves.get(id(x), x) for x in arguments)) for f in functions]
        yield Row(f"{name}, recorded", *recorded)
        dout = torch.randn_like(functions[1](*arguments))
        both = (partial(with_backward, f, list(leaves.values()), dout) for f in recorded)
        yield Row(f"{name}, with backward", *both)


def row_of_adamw(count: int = 290) -> Row:
    def step_of(kind: Callable[..., torch.optim.Optimizer]) -> Work:
        shapes = [(WIDTH, 64) if i % 2 else (WIDTH,) for i in range(count)]
        weights = [torch.zeros(shape, device="cuda", requires_grad=True) for shape in shapes]
        for weight in weights:
            weight.grad = torch.ones_like(weight)
        return kind(weights, fused=True).step

    return Row(f"AdamW.step, {count} tensors", step_of(T.AdamW), step_of(torch.optim.AdamW))


def seconds_each(work: Work, count: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        work()
    return (time.perf_counter() - start) / count


def measure(row: Row) -> tuple[float, float]:
    for work in (row.tern, row.pytorch):
        seconds_each(work, 3)
    # So few that the GPU's queue can't fill.
    count = min(max(int(ROUND_SECONDS / seconds_each(row.pytorch, 3)), 2), 100)
    rounds = [
        (seconds_each(row.tern, count), seconds_each(row.pytorch, count)) for _ in range(ROUNDS)
    ]
    tern, pytorch = map(statistics.median, zip(*rounds, strict=True))
    return tern, pytorch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--filter", metavar="REGEX", type=re.compile, default="", help="only the rows that match"
    )
    pattern = parser.parse_args().filter
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    rows = [row for row in (*rows_of_calls(), row_of_adamw()) if pattern.search(row.name)]
    if not rows:
        sys.exit("host_time.py: no row matches")
    print(f"torch {torch.__version__}, Python {sys.version[:4]}: {torch.cuda.get_device_name()}")
    start = time.perf_counter()
    with T.preparing():
        for row in rows:
            row.tern()
    print(f"Tern's kernels were ready in {time.perf_counter() - start:.1f} s")
    print(f"{'':30}{'Tern, us':>10}{'PyTorch':>10}{'ratio':>8}")
    gc.freeze()  # or a collection of PyTorch's own objects would land in some round
    for row in rows:
        tern, pytorch = measure(row)
        print(
            f"{row.name:30}{tern * 1e6:10.2f}{pytorch * 1e6:10.2f}{tern / pytorch:8.2f}", flush=True
        )


if __name__ == "__main__":
    main()
