"""LayerNorm and RMSNorm."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._autocast import is_any_autocast, promoted, widened
from ._autograd import Gradients, Needed, Saved
from ._checks import FLOATS, Floats, require
from ._ops import op, register_backward, register_stacking
from ._stream import Stream

F32_EPSILON = torch.finfo(torch.float32).eps


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """As torch.nn.functional's."""
    dtype = widened("layer_norm", input) if is_any_autocast() else None
    if len(normalized_shape) == 1:
        return _norm(input, weight, bias, normalized_shape[0], eps, True, dtype)
    return _over_axes(tuple(normalized_shape), input, weight, bias, eps, True, dtype)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """As torch.nn.functional's."""
    dtype = widened("rms_norm", input) if is_any_autocast() else None
    epsilon = F32_EPSILON if eps is None else eps
    if len(normalized_shape) == 1:
        return _norm(input, weight, None, normalized_shape[0], epsilon, False, dtype)
    return _over_axes(tuple(normalized_shape), input, weight, None, epsilon, False, dtype)


def add_layer_norm(
    input: Tensor,
    residual: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> tuple[Tensor, Tensor]:
    """layer_norm of input + residual over the last axis, and that sum."""
    dtype = widened("layer_norm", input) if is_any_autocast() else None
    return _add_norm(input, residual, weight, bias, eps, True, dtype)


def add_rms_norm(
    input: Tensor, residual: Tensor, weight: Tensor | None = None, eps: float | None = None
) -> tuple[Tensor, Tensor]:
    """rms_norm of input + residual over the last axis, and that sum."""
    dtype = widened("rms_norm", input) if is_any_autocast() else None
    epsilon = F32_EPSILON if eps is None else eps
    return _add_norm(input, residual, weight, None, epsilon, False, dtype)


def _check_shapes(shape: tuple[int, ...], x: Tensor, *parameters: Tensor | None) -> None:
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"input has shape {x.shape}, which doesn't end in {shape}")
    if any(p is not None and p.shape != shape for p in parameters):
        raise ValueError(f"weight and bias must have the normalized shape, {shape}")


def _over_axes(
    shape: tuple[int, ...], x: Tensor, weight: Tensor | None, bias: Tensor | None, *options: Any
) -> Tensor:
    require(FLOATS, input=x, weight=weight, bias=bias)
    _check_shapes(shape, x, weight, bias)
    weight, bias = (None if p is None else p.flatten() for p in (weight, bias))
    return _norm(x.flatten(-len(shape)), weight, bias, math.prod(shape), *options).view(x.shape)


def _statistics(stream: Stream, shape: torch.Size, centers: bool) -> tuple[Tensor | None, Tensor]:
    """Each row's mean and rstd."""
    rows = tuple(shape)[:-1]
    return stream.empty(rows, torch.float32) if centers else None, stream.empty(rows, torch.float32)


@op("norm", results=1)
def _norm(
    stream: Stream,
    input: Floats,
    weight: Floats | None,
    bias: Floats | None,
    width: int,
    epsilon: float,
    centers: bool,
    dtype: torch.dtype | None,
    for_backward: bool,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    shape = input.shape
    if (
        not shape
        or shape[-1] != width
        or (weight is not None and weight.shape != (width,))
        or (bias is not None and bias.shape != (width,))
    ):
        _check_shapes((width,), input, weight, bias)
    out = stream.dense_like(input, dtype)
    mean, rstd = _statistics(stream, shape, centers) if for_backward else (None, None)
    normalize = stream.layer_norm if centers else stream.rms_norm
    normalize(x=input, out=out, weight=weight, bias=bias, mean=mean, rstd=rstd, epsilon=epsilon)
    return out, mean, rstd


@op("add_norm", results=2)
def _add_norm(
    stream: Stream,
    input: Floats,
    residual: Floats,
    weight: Floats | None,
    bias: Floats | None,
    epsilon: float,
    centers: bool,
    dtype: torch.dtype | None,
    for_backward: bool,
) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
    total = stream.dense_like(input, promoted(input, residual))
    out = stream.dense_like(total, dtype)
    mean, rstd = _statistics(stream, input.shape, centers) if for_backward else (None, None)
    (stream.layer_norm if centers else stream.rms_norm)(
        x=input,
        residual=residual,
        residual_out=total,
        out=out,
        weight=weight,
        bias=bias,
        mean=mean,
        rstd=rstd,
        epsilon=epsilon,
    )
    return out, total, mean, rstd


@op("norm_backward")
def _norm_backward(
    stream: Stream,
    dout: Floats,
    dtotal: Floats | None,
    x: Floats,
    weight: Floats | None,
    mean: Floats | None,
    rstd: Floats,
    of_x: torch.dtype | None,
    of_residual: torch.dtype | None,
    of_weight: torch.dtype | None,
    of_bias: torch.dtype | None,
) -> tuple[Tensor | None, Tensor | None, Tensor | None, Tensor | None]:
    """Gives the gradients whose dtypes it is told. x is what was normalized."""
    dx = of_x and stream.dense_like(x, of_x)
    dresidual = of_residual and stream.dense_like(x, of_residual)
    dweight = of_weight and stream.dense_like(weight, of_weight)
    dbias = of_bias and stream.empty((x.shape[-1],), of_bias)
    (stream.rms_norm_backward if mean is None else stream.layer_norm_backward)(
        x=x,
        weight=weight,
        mean=mean,
        rstd=rstd,
        dout=dout,
        dresidual_out=dtotal,
        dx=dx,
        dresidual=dresidual,
        dweight=dweight,
        dbias=dbias,
    )
    return dx, dresidual, dweight, dbias


def _saves(needed: Needed, out: Tensor, mean: Tensor, rstd: Tensor, *inputs: Any) -> Saved:
    x, weight, bias = inputs[:3]
    of_x, of_weight = x.dtype if needed[0] else None, weight.dtype if needed[1] else None
    return (x, weight, mean, rstd), (of_x, None, of_weight, bias.dtype if needed[2] else None)


def _backward(needed: Needed, dout: Tensor, *saved: Any) -> Gradients:
    dx, _, dweight, dbias = _norm_backward(dout, None, *saved)
    return dx, dweight, dbias


def _add_saves(needed: Needed, out: Tensor, total: Tensor, *rest: Any) -> Saved:
    mean, rstd, *inputs = rest
    dtypes = [
        x.dtype if is_needed else None for x, is_needed in zip(inputs, needed[:4], strict=False)
    ]
    if dtypes[0] is dtypes[1]:
        dtypes[1] = None  # one gradient serves both
    return (total, inputs[2], mean, rstd), dtypes


def _add_backward(
    needed: Needed, dout: Tensor | None, dtotal: Tensor | None, *saved: Any
) -> Gradients:
    if dout is None:
        return dtotal, dtotal
    dx, dresidual, dweight, dbias = _norm_backward(dout, dtotal, *saved)
    return dx, dx if dresidual is None else dresidual, dweight, dbias


register_backward(_norm, _backward, _saves)
register_backward(_add_norm, _add_backward, _add_saves)
register_stacking(_norm, "input")
register_stacking(_add_norm, "input residual")
