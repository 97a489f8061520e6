"""Runs an op under torch.vmap: on all the samples at once if it can, or else on each in turn."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


class Batching:
    def __init__(self, op: Any) -> None:
        self.op = op
        self.stacks: list[bool] = []
        self.form: Callable[..., Any] | None = None

    def stack(self, names: Sequence[str], form: Callable[..., Any] | None) -> None:
        self.stacks = [a.name in names for a in self.op._schema.arguments]
        self.form = form or (lambda op, *inputs: op(*inputs))

    def rule(self, info: Any, axes: tuple[Any, ...], *arguments: Any) -> tuple[Any, int]:
        varies = [isinstance(axis, int) for axis in axes]
        each = zip(arguments, axes, varies, strict=True)
        inputs = [x.movedim(axis, 0) if does_vary else x for x, axis, does_vary in each]
        outputs = self._at_once(info.batch_size, inputs, varies)
        return self._in_turn(info.batch_size, inputs, varies) if outputs is None else outputs, 0

    def _at_once(self, count: int, inputs: list[Any], varies: list[bool]) -> Any:
        if self.form is None:
            return None
        stacked = []
        for x, is_stacked, does_vary in zip(inputs, self.stacks, varies, strict=True):
            if does_vary and not is_stacked:
                return None
            is_shared = is_stacked and not does_vary and x is not None
            stacked.append(x.expand(count, *x.shape) if is_shared else x)
        return self.form(self.op, *stacked)

    def _in_turn(self, count: int, inputs: list[Any], varies: list[bool]) -> Any:
        def samples(x: Tensor) -> tuple[Tensor, ...]:
            """With none, one of zeros gives the outputs their shapes."""
            return x.unbind() if count else (x.sum(0, dtype=x.dtype),)

        def joined(parts: Sequence[Tensor | None]) -> Tensor | None:
            return None if parts[0] is None else torch.stack(parts)[:count]

        each = zip(inputs, varies, strict=True)
        columns = [samples(x) if does_vary else [x] * (count or 1) for x, does_vary in each]
        outputs = [self.op(*sample) for sample in zip(*columns, strict=True)]
        if isinstance(outputs[0], tuple):
            return tuple(map(joined, zip(*outputs, strict=True)))
        return joined(outputs)
