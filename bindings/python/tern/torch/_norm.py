"""LayerNorm and RMSNorm."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ._autocast import result_dtype
from ._autograd import Gradients, register_backward
from ._batching import register_stacking
from ._checks import FLOATS, require
from ._ops import op
from ._run import run

F32_EPSILON = torch.finfo(torch.float32).eps


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """As torch.nn.functional's."""
    return _normalize("layer_norm", input, tuple(normalized_shape), weight, bias, eps)


def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    """As torch.nn.functional's."""
    epsilon = F32_EPSILON if eps is None else eps
    return _normalize("rms_norm", input, tuple(normalized_shape), weight, None, epsilon)


def _normalize(
    kind: str,
    x: Tensor,
    shape: tuple[int, ...],
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
) -> Tensor:
    require(FLOATS, input=x, weight=weight, bias=bias)
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"input has shape {x.shape}, which doesn't end in {shape}")
    if any(p is not None and p.shape != shape for p in (weight, bias)):
        raise ValueError(f"weight and bias must have the normalized shape, {shape}")
    weight, bias = (None if p is None else p.flatten() for p in (weight, bias))
    rows = x.flatten(-len(shape))
    out: Tensor = _norm(rows, weight, bias, epsilon, kind == "layer_norm", result_dtype(kind, x))[0]
    return out if len(shape) == 1 else out.view(x.shape)


def _outputs(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    centers: bool,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    """The result, and each row's rstd and, if it centers, mean."""
    statistics = x.new_empty((1 + centers, *x.shape[:-1]), dtype=torch.float32)
    return x.new_empty(x.shape, dtype=dtype), statistics


def _gradients(
    dout: Tensor, statistics: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """An op can't return None, so an absent tensor's gradient is empty."""
    dx, dweight, dbias = (
        x.new_empty(0) if t is None else t.new_empty(t.shape) for t in (x, weight, bias)
    )
    return dx, dweight, dbias


@op("norm", fake=_outputs)
def _norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
    centers: bool,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor]:
    out, statistics = _outputs(x, weight, bias, epsilon, centers, dtype)
    run(
        "layer_norm" if centers else "rms_norm",
        x.device,
        dict(x=x, weight=weight, bias=bias, epsilon=epsilon),
        out=out,
        rstd=statistics[0],
        mean=statistics[1] if centers else None,
    )
    return out, statistics


@op("norm_backward", fake=_gradients)
def _norm_backward(
    dout: Tensor, statistics: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    dx, dweight, dbias = _gradients(dout, statistics, x, weight, bias)
    mean = statistics[1] if len(statistics) == 2 else None
    run(
        "rms_norm_backward" if mean is None else "layer_norm_backward",
        x.device,
        dict(x=x, weight=weight, mean=mean, rstd=statistics[0], dout=dout),
        dx=dx,
        dweight=None if weight is None else dweight,
        dbias=None if bias is None else dbias,
    )
    return dx, dweight, dbias


def _backward(needed: tuple[bool, ...], *arguments: Tensor | None) -> Gradients:
    return tuple(_norm_backward(*arguments))


def _norm_of_samples(*arguments: object) -> tuple[Tensor, Tensor]:
    out, statistics = _norm(*arguments)
    return out, statistics.transpose(0, 1)


register_backward(_norm, _backward, saves=lambda out, statistics, *ins: (statistics, *ins[:3]))
register_stacking(_norm, "x", _norm_of_samples)
