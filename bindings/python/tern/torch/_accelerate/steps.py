"""A norm, forward and backward, as a step within the body of a layer's op."""

from typing import TypeAlias

import torch
from torch import Tensor

from .._stream import Stream

Maybe: TypeAlias = Tensor | None

RMS_NORM, RMS_NORM_PLUS_ONE, LAYER_NORM = range(3)


class Norms:
    """Those of one op, which share a style and an epsilon."""

    def __init__(self, stream: Stream, style: int, epsilon: float) -> None:
        self.stream, self.epsilon, self.centers = stream, epsilon, style == LAYER_NORM
        self.one = None
        if style == RMS_NORM_PLUS_ONE:
            self.one = stream.empty((), torch.float32)
            stream.fill(out=self.one, value=1.0)

    def gain(self, weight: Tensor) -> Tensor:
        if self.one is None:
            return weight
        gain = self.stream.dense_like(weight, torch.float32)
        self.stream.add(a=weight, b=self.one, out=gain)
        return gain

    def statistics(self, x: Tensor, are_kept: bool) -> tuple[Maybe, Maybe]:
        """Room for each row's mean and rstd."""
        if not are_kept:
            return None, None
        empty, rows = self.stream.empty, tuple(x.shape)[:-1]
        return empty(rows, torch.float32) if self.centers else None, empty(rows, torch.float32)

    def forward(self, x: Tensor, gain: Tensor, dtype: torch.dtype, **fields: object) -> Tensor:
        out = self.stream.dense_like(x, dtype)
        self.normalize(x=x, out=out, weight=gain, **fields)
        return out

    def normalize(self, **fields: object) -> None:
        stream = self.stream
        (stream.layer_norm if self.centers else stream.rms_norm)(epsilon=self.epsilon, **fields)

    def backward(self, x: Tensor, gain: Tensor, dtype: torch.dtype, **fields: object) -> Tensor:
        stream = self.stream
        dx = stream.dense_like(x, dtype)
        differentiate = stream.layer_norm_backward if self.centers else stream.rms_norm_backward
        differentiate(x=x, weight=gain, dx=dx, **fields)
        return dx

    def room(self, parameter: Maybe, is_needed: bool) -> Maybe:
        """For its gradient."""
        return self.stream.dense_like(parameter) if is_needed else None
