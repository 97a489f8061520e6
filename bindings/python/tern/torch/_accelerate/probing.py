"""Runs a module's own forward on a small example, with arbitrary functions for its children.

That shows what its source can't: the functions that it calls, and what a release has changed. The
real weights and children take no part, so they may be sharded, quantized or not loaded yet.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .swapping import stand_in

SAMPLES, LENGTH, WIDTH = 2, 3, 8


def passes(check: Callable[[Any], bool], module: nn.Module) -> bool:
    with torch.no_grad(), torch.device("cpu"), torch.autocast("cpu", enabled=False):
        try:
            return check(module)
        except Exception:  # a forward that can't take the example is not the known one
            return False


def noise(*shape: int, seed: int = 0) -> Tensor:
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, generator=generator, dtype=torch.float32)


def tokens() -> Tensor:
    return noise(SAMPLES, LENGTH, WIDTH)


def arbitrary(seed: int, width: int | None = None) -> Callable[[Tensor], Tensor]:
    """A function of each row, which no other commutes with. By default it keeps their width."""
    return lambda x: (x @ noise(x.shape[-1], width or x.shape[-1], seed=seed + 1) / 2).sin()


def specimen(module: nn.Module, **children: Any) -> Any:
    copy = stand_in(module, **children)
    vars(copy)["training"] = False
    return copy


def are_same(one: Any, other: Any) -> bool:
    """Tensors to within rounding, and any other leaves exactly."""
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(are_same, one, other))
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(are_same(one[k], other[k]) for k in one)
    if isinstance(one, Tensor):
        return one.shape == other.shape and bool(torch.allclose(one, other, 1e-5, 1e-5))
    return bool(one == other)
