"""Softmax along any axis."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._autocast import result_dtype
from ._autograd import register_backward
from ._batching import register_stacking
from ._checks import FLOATS, require
from ._ops import op
from ._run import run


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
) -> Tensor:
    """As torch.nn.functional's, but a row of nothing but -inf gives zeros."""
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1  # PyTorch's old rule
    if dtype is not None and not (dtype == torch.float32 and input.dtype in FLOATS):
        input = input.to(dtype)  # only widening can be left to the kernel
    require(FLOATS, input=input)
    return _softmax(input, dim, result_dtype("softmax.int", input) if dtype is None else dtype)


def _rows(x: Tensor, dim: int) -> Tensor:
    return torch.atleast_1d(x).transpose(dim, -1)


def _empty(like: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    return like.new_empty(like.shape, dtype=dtype)


@op("softmax", fake=_empty)
def _softmax(x: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    out = _empty(x, dim, dtype)
    run("softmax", x.device, dict(x=_rows(x, dim)), out=_rows(out, dim))
    return out


@op("softmax_backward", fake=lambda dout, out, dim, dtype: _empty(out, dim, dtype))
def _softmax_backward(dout: Tensor, out: Tensor, dim: int, dtype: torch.dtype) -> Tensor:
    dx = _empty(out, dim, dtype)
    fields = dict(out=_rows(out, dim), dout=_rows(dout, dim))
    run("softmax_backward", out.device, fields, dx=_rows(dx, dim))
    return dx


def _past_the_samples(op: Any, *arguments: Any) -> Tensor | None:
    *tensors, dim, dtype = arguments
    rank = tensors[0].ndim - 1
    return op(*tensors, dim % rank + 1, dtype) if -rank <= dim < rank else None


register_backward(
    _softmax,
    lambda needed, *arguments: [_softmax_backward(*arguments)],
    saves=lambda out, x, dim, dtype: (out, dim, x.dtype),
)
register_stacking(_softmax, "x", partial(_past_the_samples, _softmax))
register_stacking(_softmax_backward, "dout out", partial(_past_the_samples, _softmax_backward))
