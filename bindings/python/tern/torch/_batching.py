"""Runs an op under torch.vmap: on all the samples at once if it can, or else on each in turn."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_stacked_forms: dict[Any, tuple[list[bool], Callable[..., Any]]] = {}


def register_stacking(op: Any, names: str, form: Callable[..., Any] | None = None) -> None:
    """For calls where only the named arguments differ between samples.

    `form`, by default the op itself, gets those with a leading axis of samples, and gives its
    results with one. It gives None if it can't.
    """
    _stacked_forms[op] = [a.name in names.split() for a in op._schema.arguments], form or op


def batching_rule(op: Any) -> Callable[..., tuple[Any, int]]:
    def rule(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Any, int]:
        varies = [axis is not None for axis in axes]
        inputs = [x if a is None else x.movedim(a, 0) for x, a in zip(arguments, axes, strict=True)]
        results = _at_once(op, info.batch_size, inputs, varies)
        return _in_turn(op, info.batch_size, inputs, varies) if results is None else results, 0

    return rule


def _at_once(op: Any, count: int, inputs: list[Any], varies: list[bool]) -> Any:
    if op not in _stacked_forms:
        return None
    stacks, form = _stacked_forms[op]
    stacked = []
    for x, is_stacked, does_vary in zip(inputs, stacks, varies, strict=True):
        if does_vary and not is_stacked:
            return None
        is_shared = is_stacked and not does_vary and x is not None
        stacked.append(x.expand(count, *x.shape) if is_shared else x)
    return form(*stacked)


def _in_turn(op: Any, count: int, inputs: list[Any], varies: list[bool]) -> Any:
    def samples(x: Tensor) -> tuple[Tensor, ...]:
        """With none, one of zeros gives the results their shapes."""
        return x.unbind() if count else (x.sum(0, dtype=x.dtype),)

    columns = [samples(x) if v else [x] * (count or 1) for x, v in zip(inputs, varies, strict=True)]
    results = [op(*sample) for sample in zip(*columns, strict=True)]
    if isinstance(results[0], Tensor):
        return torch.stack(results)[:count]
    return tuple(torch.stack(parts)[:count] for parts in zip(*results, strict=True))
