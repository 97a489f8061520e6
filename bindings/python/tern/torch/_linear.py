"""A linear layer."""

from torch import Tensor

from ._autocast import lowered
from ._autograd import Gradients, register_backward
from ._batching import register_stacking
from ._checks import FLOATS, refuse, require
from ._ops import op
from ._run import run


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As torch.nn.functional's."""
    require(FLOATS, input=input, weight=weight, bias=bias)
    if input.ndim == 0 or weight.ndim not in (1, 2):
        raise ValueError("input needs at least one axis, and weight one or two")
    matrix = lowered(weight if weight.ndim == 2 else weight[None])
    if bias is not None:
        refuse(bias.ndim > 1, "a bias with more than one axis")
        bias = lowered(bias if bias.shape == matrix.shape[:1] else bias.expand(matrix.shape[0]))
    if input.ndim == 2 and weight.ndim == 2:
        return _linear(lowered(input), matrix, bias)
    tokens = lowered(input).unsqueeze(0).flatten(0, -2)
    return _linear(tokens, matrix, bias).view((*input.shape[:-1], *weight.shape[:-1]))


def _output(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return x.new_empty((x.shape[0], weight.shape[0]))


@op("linear", fake=_output)
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out = _output(x, weight, bias)
    run("gemm", x.device, dict(a=x, b=weight.T, bias=bias), out=out)
    return out


@op("sum_of_rows", fake=lambda x: x.new_empty(x.shape[1]))
def _sum_of_rows(x: Tensor) -> Tensor:
    out = x.new_empty(x.shape[1])
    run("sum", x.device, dict(x=x), out=out)
    return out


def _backward(needed: tuple[bool, ...], dout: Tensor, x: Tensor, weight: Tensor) -> Gradients:
    return (
        _linear(dout, weight.T, None) if needed[0] else None,
        _linear(dout.T, x.T, None) if needed[1] else None,
        _sum_of_rows(dout) if needed[2] else None,
    )


register_backward(_linear, _backward, saves=lambda out, x, weight, bias: (x, weight))
register_stacking(
    _linear, "x", lambda x, *rest: _linear(x.flatten(0, 1), *rest).unflatten(0, x.shape[:2])
)
