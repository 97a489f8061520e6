"""Softmax along any axis."""

from typing import Any

import torch
from torch import Tensor

from ._autocast import is_any_autocast, widened
from ._checks import FLOATS, Floats
from ._ops import Op, op, register_backward, register_stacking
from ._stream import Stream, View


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    """As torch.nn.functional's, but a row of nothing but -inf gives zeros."""
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1  # PyTorch's old rule
    if dtype is None:
        return _softmax(input, dim, widened("softmax.int", input) if is_any_autocast() else None)
    if dtype != torch.float32 or input.dtype not in FLOATS:
        input = input.to(dtype)  # only widening can be left to the kernel
    return _softmax(input, dim, dtype)


def _rows(stream: Stream, x: Tensor, dim: int) -> View:
    """With `dim` last."""
    rank = x.ndim or 1
    if not -rank <= dim < rank:
        raise IndexError(f"dim is {dim}, but the input has {x.ndim} axes")
    return stream.transposed(x, dim, -1) if x.ndim else stream.reshaped(x, (1,))


@op("softmax")
def _softmax(stream: Stream, input: Floats, dim: int, dtype: torch.dtype | None) -> Tensor:
    out = stream.dense_like(input, dtype)
    if dim == -1 and input.ndim:
        stream.softmax(x=input, out=out)
    else:
        stream.softmax(x=_rows(stream, input, dim), out=_rows(stream, out, dim))
    return out


@op("softmax_backward")
def _softmax_backward(
    stream: Stream, dout: Floats, out: Floats, dim: int, dtype: torch.dtype
) -> Tensor:
    dx = stream.dense_like(out, dtype)
    stream.softmax_backward(
        out=_rows(stream, out, dim), dout=_rows(stream, dout, dim), dx=_rows(stream, dx, dim)
    )
    return dx


def _past_the_samples(op: Op, *arguments: Any) -> Tensor | None:
    *tensors, dim, dtype = arguments
    rank = tensors[0].ndim - 1
    return op(*tensors, dim % rank + 1, dtype) if -rank <= dim < rank else None


register_backward(
    _softmax,
    lambda needed, *arguments: [_softmax_backward(*arguments)],
    saves=lambda needed, out, x, dim, dtype: ([out], [dim, x.dtype]),
)
register_stacking(_softmax, "input", _past_the_samples)
register_stacking(_softmax_backward, "dout out", _past_the_samples)
