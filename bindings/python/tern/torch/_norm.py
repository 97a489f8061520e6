"""LayerNorm and RMSNorm."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._autocast import is_any_autocast, widened
from ._autograd import Needed, Saved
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
    out, mean, rstd = stream.dense_like(input, dtype), None, None
    if for_backward:
        rows = tuple(shape)[:-1]
        rstd = stream.empty(rows, torch.float32)
        mean = stream.empty(rows, torch.float32) if centers else None
    normalize = stream.layer_norm if centers else stream.rms_norm
    normalize(x=input, out=out, weight=weight, bias=bias, mean=mean, rstd=rstd, epsilon=epsilon)
    return out, mean, rstd


@op("norm_backward")
def _norm_backward(
    stream: Stream,
    dout: Floats,
    x: Floats,
    weight: Floats | None,
    mean: Floats | None,
    rstd: Floats,
    needs_dx: bool,
    needs_dweight: bool,
    dbias_dtype: torch.dtype | None,
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    dx = stream.dense_like(x) if needs_dx else None
    dweight = stream.dense_like(weight) if needs_dweight else None
    dbias = None if dbias_dtype is None else stream.empty((x.shape[-1],), dbias_dtype)
    backward = stream.rms_norm_backward if mean is None else stream.layer_norm_backward
    backward(
        x=x, weight=weight, mean=mean, rstd=rstd, dout=dout, dx=dx, dweight=dweight, dbias=dbias
    )
    return dx, dweight, dbias


def _saves(needed: Needed, out: Tensor, mean: Tensor, rstd: Tensor, *inputs: Any) -> Saved:
    return (*inputs[:2], mean, rstd), (*needed[:2], inputs[2].dtype if needed[2] else None)


register_backward(_norm, lambda needed, *saved: _norm_backward(*saved), _saves)
register_stacking(_norm, "input")
