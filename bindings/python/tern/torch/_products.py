"""The products of a linear layer, for the bodies of ops. Rows are tokens, on any number of axes."""

import torch
from torch import Tensor

from ._stream import Stream, View


def empty_output(stream: Stream, x: Tensor, weight: Tensor, dtype: torch.dtype) -> Tensor:
    shape = tuple(x.shape)
    if not shape or weight.ndim != 2:
        raise ValueError("input needs at least one axis, and a weight two")
    return stream.empty((*shape[:-1], weight.shape[0]), dtype)


def rows_of(stream: Stream, x: Tensor | None) -> View:
    return None if x is None else stream.rows(x)


def in_dtype(stream: Stream, x: Tensor, dtype: torch.dtype) -> Tensor:
    """For a gradient, which is wider than the factors if a residual was."""
    if x.dtype is dtype:
        return x
    out = stream.dense_like(x, dtype)
    stream.copy(x=x, out=out)
    return out


def input_gradient(stream: Stream, dout: Tensor, weight: Tensor, **epilogue: object) -> Tensor:
    dx = stream.empty((*tuple(dout.shape)[:-1], weight.shape[1]), dout.dtype)
    stream.gemm(a=stream.rows(dout), b=weight, out=stream.rows(dx), **epilogue)
    return dx


def weight_gradient(stream: Stream, dout: Tensor, x: Tensor) -> Tensor:
    dweight = stream.empty((dout.shape[-1], x.shape[-1]), dout.dtype)
    stream.gemm(a=stream.transposed(stream.rows(dout)), b=stream.rows(x), out=dweight)
    return dweight


def bias_gradient(stream: Stream, dout: Tensor) -> Tensor:
    dbias = stream.empty((dout.shape[-1],), dout.dtype)
    stream.sum(x=stream.rows(dout), out=dbias)
    return dbias


def fitted(x: Tensor | None, input: Tensor, weight: Tensor) -> Tensor | None:
    """Broadcast to the shape of the layer's result."""
    if x is None or x.is_nested or input.is_nested:
        return x
    shape = (*tuple(input.shape)[:-1], weight.shape[0])
    return x if x.shape == shape else x.expand(shape)
