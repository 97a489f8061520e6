"""GELU, SiLU and SwiGLU."""

import torch
from torch import Tensor

from .._structs import GELU_ERF, GELU_TANH, SILU
from ._autograd import register_backward
from ._batching import register_stacking
from ._checks import FLOATS, refuse, require
from ._ops import op
from ._run import run


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """As torch.nn.functional's."""
    require(FLOATS, input=input)
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate is {approximate!r}; expected 'none' or 'tanh'")
    return _activation(input, GELU_TANH if approximate == "tanh" else GELU_ERF)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """As torch.nn.functional's, but never in place."""
    require(FLOATS, input=input)
    refuse(inplace, "silu with inplace=True")
    return _activation(input, SILU)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """silu(gate) * up"""
    require(FLOATS, gate=gate, up=up)
    if gate.shape != up.shape:
        gate, up = torch.broadcast_tensors(gate, up)
    return _swiglu(gate, up)


@op("activation", fake=lambda x, kind: torch.empty_like(x))
def _activation(x: Tensor, kind: int) -> Tensor:
    out = torch.empty_like(x)
    run("activation", x.device, dict(x=x, activation=kind), out=out)
    return out


@op("activation_backward", fake=lambda dout, x, kind: torch.empty_like(x))
def _activation_backward(dout: Tensor, x: Tensor, kind: int) -> Tensor:
    dx = torch.empty_like(x)
    run("activation_backward", x.device, dict(x=x, dout=dout, activation=kind), dx=dx)
    return dx


def _swiglu_output(gate: Tensor, up: Tensor) -> Tensor:
    return torch.empty_like(gate, dtype=torch.promote_types(gate.dtype, up.dtype))


def _swiglu_gradients(dout: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    return torch.empty_like(gate), torch.empty_like(up)


@op("swiglu", fake=_swiglu_output)
def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    out = _swiglu_output(gate, up)
    run("swiglu", gate.device, dict(gate=gate, up=up), out=out)
    return out


@op("swiglu_backward", fake=_swiglu_gradients)
def _swiglu_backward(dout: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    dgate, dup = _swiglu_gradients(dout, gate, up)
    run("swiglu_backward", gate.device, dict(gate=gate, up=up, dout=dout), dgate=dgate, dup=dup)
    return dgate, dup


register_backward(
    _activation,
    lambda needed, *arguments: [_activation_backward(*arguments)],
    saves=lambda out, *inputs: inputs,
)
register_backward(
    _swiglu,
    lambda needed, *arguments: _swiglu_backward(*arguments),
    saves=lambda out, *inputs: inputs,
)
register_stacking(_activation, "x")
register_stacking(_activation_backward, "dout x")
register_stacking(_swiglu, "gate up")
register_stacking(_swiglu_backward, "dout gate up")
