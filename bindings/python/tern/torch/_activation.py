"""GELU, SiLU and SwiGLU."""

import torch
from torch import Tensor

from .._library import lib
from ._autocast import promoted
from ._checks import FLOATS, Floats, refuse, require
from ._ops import op, register_backward, register_stacking
from ._stream import Stream

GELUS = {"none": lib.GELU_ERF, "tanh": lib.GELU_TANH}
_KINDS = {None: lib.IDENTITY, "gelu": lib.GELU_ERF, "gelu_tanh": lib.GELU_TANH, "silu": lib.SILU}


def kind_of(activation: str | None) -> int:
    if activation not in _KINDS:
        raise ValueError(
            f"activation is {activation!r}; expected 'gelu', 'gelu_tanh', 'silu' or None"
        )
    return int(_KINDS[activation])


def activate(x: Tensor, activation: str | None) -> Tensor:
    return x if activation is None else _activation(x, kind_of(activation))


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """As torch.nn.functional's."""
    if approximate not in GELUS:
        raise ValueError(f"approximate is {approximate!r}; expected 'none' or 'tanh'")
    return _activation(input, GELUS[approximate])


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """As torch.nn.functional's, but never in place."""
    if inplace:
        refuse(True, "silu with inplace=True")
    return _activation(input, lib.SILU)


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    """silu(gate) * up"""
    if gate.is_nested or up.is_nested or gate.shape != up.shape:
        require(FLOATS, gate=gate, up=up)
        gate, up = torch.broadcast_tensors(gate, up)
    return _swiglu(gate, up)


@op("activation")
def _activation(stream: Stream, input: Floats, kind: int) -> Tensor:
    out = stream.empty_like(input)
    stream.activation(x=input, out=out, activation=kind)
    return out


@op("activation_backward")
def _activation_backward(stream: Stream, dout: Floats, x: Floats, kind: int) -> Tensor:
    dx = stream.empty_like(x)
    stream.activation_backward(x=x, dout=dout, dx=dx, activation=kind)
    return dx


@op("swiglu")
def _swiglu(stream: Stream, gate: Floats, up: Floats) -> Tensor:
    out = stream.empty_like(gate, promoted(gate, up))
    stream.swiglu(gate=gate, up=up, out=out)
    return out


@op("swiglu_backward")
def _swiglu_backward(
    stream: Stream, dout: Floats, gate: Floats, up: Floats
) -> tuple[Tensor, Tensor]:
    dgate, dup = stream.empty_like(gate), stream.empty_like(up)
    stream.swiglu_backward(gate=gate, up=up, dout=dout, dgate=dgate, dup=dup)
    return dgate, dup


register_backward(
    _activation,
    lambda needed, dout, x, kind: [_activation_backward(dout, x, kind)],
    saves=lambda needed, out, x, kind: ([x], [kind]),
)
register_backward(
    _swiglu,
    lambda needed, *tensors: _swiglu_backward(*tensors),
    saves=lambda needed, out, *inputs: (inputs, ()),
)
register_stacking(_activation, "input")
register_stacking(_activation_backward, "dout x")
register_stacking(_swiglu, "gate up")
register_stacking(_swiglu_backward, "dout gate up")
