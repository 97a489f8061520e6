"""A linear layer."""

import torch
from torch import Tensor

from ._autocast import is_any_autocast, lowered
from ._autograd import Needed, Saved
from ._checks import FLOATS, Floats, refuse, require
from ._ops import op, register_backward, register_stacking
from ._stream import Stream


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As torch.nn.functional's."""
    if is_any_autocast():
        input, weight, bias = lowered(input, weight, bias)
    if weight.ndim == 2 and (bias is None or (bias.ndim == 1 and bias.numel() != 1)):
        return _linear(input, weight, bias)

    require(FLOATS, input=input, weight=weight, bias=bias)
    if weight.ndim not in (1, 2):
        raise ValueError(f"weight has {weight.ndim} axes; expected one or two")
    matrix = weight if weight.ndim == 2 else weight[None]
    if bias is not None:
        refuse(bias.ndim > 1, "a bias with more than one axis")
        bias = bias.expand(matrix.shape[0])
    out = _linear(input, matrix, bias)
    return out if weight.ndim == 2 else out.squeeze(-1)


@op("linear")
def _linear(stream: Stream, input: Floats, weight: Floats, bias: Floats | None) -> Tensor:
    shape = tuple(input.shape)
    if not shape:
        raise ValueError("input needs at least one axis")
    out = stream.empty((*shape[:-1], weight.shape[0]), input.dtype)
    stream.gemm(a=stream.rows(input), b=stream.transposed(weight), out=stream.rows(out), bias=bias)
    return out


@op("linear_backward")
def _linear_backward(
    stream: Stream,
    dout: Floats,
    x: Floats | None,
    weight: Floats | None,
    dbias_dtype: torch.dtype | None,
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """x is given if the weight's gradient is needed, and the weight if x's is."""
    *tokens, width = dout.shape
    rows = stream.rows(dout)
    dx = dweight = dbias = None
    if weight is not None:
        dx = stream.empty((*tokens, weight.shape[1]), dout.dtype)
        stream.gemm(a=rows, b=weight, out=stream.rows(dx))
    if x is not None:
        dweight = stream.empty((width, x.shape[-1]), dout.dtype)
        stream.gemm(a=stream.transposed(rows), b=stream.rows(x), out=dweight)
    if dbias_dtype is not None:
        dbias = stream.empty((width,), dbias_dtype)
        stream.sum(x=rows, out=dbias)
    return dx, dweight, dbias


def _saves(needed: Needed, out: Tensor, x: Tensor, weight: Tensor, bias: Tensor) -> Saved:
    tensors = x if needed[1] else None, weight if needed[0] else None
    return tensors, [bias.dtype if needed[2] else None]


register_backward(_linear, lambda needed, *saved: _linear_backward(*saved), _saves)
register_stacking(_linear, "input")
