"""What a workload is in PyTorch. Tensors are bf16 on the GPU unless they say otherwise."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

Function = Callable[..., Any]
Call = Callable[[], object]
Wrap = Callable[[Function], Any]
"""Compiles a function or a module, or gives it back as it is."""

# Attention is cuDNN's, or FlashAttention-2 where the executor's name says flash.
EAGER = ("eager",)
COMPILED = ("eager", "compile")
TUNED = (*COMPILED, "tuned")
ATTENTION = ("eager", "flash")


def compiles(executor: str) -> bool:
    return executor.startswith(("compile", "tuned"))


def and_whole(executors: tuple[str, ...]) -> tuple[str, ...]:
    """For work that splits heads. It compiles in pieces or whole, and either may be faster."""
    return (*executors, *(f"{executor}_whole" for executor in executors if compiles(executor)))


@dataclass(frozen=True)
class Workload:
    name: str
    build: Callable[[Wrap], Call]
    executors: tuple[str, ...]
    own_builds: Mapping[str, Callable[[Wrap], Call]] = field(default_factory=dict)
    """For executors that are another library, with calls of its own."""

    def built_for(self, executor: str, wrap: Wrap) -> Call:
        return self.own_builds.get(executor, self.build)(wrap)


def dense_gradient(output: Tensor) -> Tensor:
    return torch.randn(output.shape, dtype=output.dtype)


@dataclass(frozen=True)
class Problem:
    function: Function
    inputs: Sequence[Tensor]
    weights: Sequence[Tensor] = ()
    gradient_of: Callable[[Tensor], Tensor] = dense_gradient


def leaf(*shape: int, dtype: torch.dtype | None = None) -> Tensor:
    return torch.randn(*shape, dtype=dtype, requires_grad=True)


def module(make: Callable[[], nn.Module], shape: Sequence[int], wrap: Wrap) -> Problem:
    layer = make()
    return Problem(wrap(layer), [leaf(*shape)], list(layer.parameters()))


def function(f: Function, shapes: Sequence[Sequence[int]], wrap: Wrap) -> Problem:
    return Problem(wrap(f), [leaf(*shape) for shape in shapes])


def build_pass(kind: str, make: Callable[[Wrap], Problem], wrap: Wrap) -> Call:
    problem = make(wrap)

    def forward() -> Any:
        return problem.function(*problem.inputs)

    if kind == "fwd":
        inference: Call = torch.no_grad()(forward)
        return inference
    leaves = [t for t in (*problem.inputs, *problem.weights) if t.requires_grad]
    out = forward()
    gradients = [problem.gradient_of(o) for o in (out if isinstance(out, tuple) else (out,))]
    if kind == "bwd":
        return partial(torch.autograd.grad, out, leaves, gradients, retain_graph=True)
    return lambda: torch.autograd.grad(forward(), leaves, gradients)


def passes(
    name: str, kinds: str, make: Callable[[Wrap], Problem], executors: tuple[str, ...] = COMPILED
) -> list[Workload]:
    """One workload for each word of `kinds`: fwd, bwd (backward alone) or grad (both)."""
    return [
        Workload(f"{name}_{kind}", partial(build_pass, kind, make), executors)
        for kind in kinds.split()
    ]


def with_peer(
    rows: list[Workload], executor: str, make: Callable[[Wrap], Problem]
) -> list[Workload]:
    """The rows of `passes`, with one more executor."""
    return [
        replace(
            row,
            executors=(*row.executors, executor),
            own_builds={
                **row.own_builds,
                executor: partial(build_pass, row.name.split("_")[-1], make),
            },
        )
        for row in rows
    ]
