"""A transformer's MLP, as one op whose activation lies in its products' kernels both ways."""

from typing import Any, TypeAlias

from torch import Tensor

from .._library import lib
from ._activation import kind_of
from ._autocast import is_any_autocast, lowered, promoted
from ._autograd import Gradients, Needed, Saved
from ._checks import Floats
from ._linear import fused_linear
from ._ops import op, register_backward, register_stacking
from ._products import (
    bias_gradient,
    empty_output,
    fitted,
    in_dtype,
    input_gradient,
    rows_of,
    weight_gradient,
)
from ._quantized_weight import QuantizedWeight
from ._stream import Stream

Maybe: TypeAlias = Tensor | None


def mlp(
    input: Tensor,
    up_weight: Tensor,
    down_weight: Tensor,
    activation: str | None = "gelu",
    *,
    up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """down(activation(up(input))) + residual, where each layer is as `linear`."""
    layers = input, None, None, up_weight, up_bias, down_weight, down_bias
    return call_mlp(layers, residual, kind_of(activation))


def gated_mlp(
    input: Tensor,
    gate_weight: Tensor,
    up_weight: Tensor,
    down_weight: Tensor,
    activation: str | None = "silu",
    *,
    gate_bias: Tensor | None = None,
    up_bias: Tensor | None = None,
    down_bias: Tensor | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """down(activation(gate(input)) * up(input)) + residual, where each layer is as `linear`."""
    layers = input, gate_weight, gate_bias, up_weight, up_bias, down_weight, down_bias
    return call_mlp(layers, residual, kind_of(activation))


def call_mlp(layers: Any, residual: Maybe, kind: int) -> Tensor:
    if is_any_autocast():
        layers = lowered(*layers)
    if QuantizedWeight in (type(layers[1]), type(layers[3]), type(layers[5])):
        x, gate = layers[0], None
        if layers[1] is not None:
            gate = fused_linear(x, layers[1], layers[2], None, None, lib.IDENTITY)
        hidden = fused_linear(x, layers[3], layers[4], gate, None, kind)
        return fused_linear(hidden, layers[5], layers[6], None, residual, lib.IDENTITY)
    return _mlp(*layers, fitted(residual, layers[0], layers[5]), kind)


def run_mlp(
    stream: Stream,
    input: Floats,
    gate_weight: Floats | None,
    gate_bias: Floats | None,
    up_weight: Floats,
    up_bias: Floats | None,
    down_weight: Floats,
    down_bias: Floats | None,
    residual: Floats | None,
    kind: int,
    for_backward: bool,
) -> tuple[Tensor, Maybe, Maybe, Tensor]:
    x, gate = stream.rows(input), None
    hidden = empty_output(stream, input, up_weight, input.dtype)
    up = stream.dense_like(hidden) if for_backward else None
    if gate_weight is not None:
        gate = stream.dense_like(hidden)
        stream.gemm(a=x, b=stream.transposed(gate_weight), out=stream.rows(gate), bias=gate_bias)
    stream.gemm(
        a=x,
        b=stream.transposed(up_weight),
        out=stream.rows(hidden),
        bias=up_bias,
        gate=rows_of(stream, gate),
        product_out=rows_of(stream, up),
        activation=kind,
    )
    out = empty_output(stream, input, down_weight, promoted(input, residual))
    stream.gemm(
        a=stream.rows(hidden),
        b=stream.transposed(down_weight),
        out=stream.rows(out),
        bias=down_bias,
        residual=rows_of(stream, residual),
    )
    return out, gate, up, hidden


def run_mlp_backward(
    stream: Stream,
    dout: Floats,
    x: Floats | None,
    gate_weight: Floats | None,
    up_weight: Floats,
    down_weight: Floats,
    gate: Floats | None,
    up: Floats | None,
    hidden: Floats | None,
    kind: int,
    needed: list[bool],
) -> tuple[Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe]:
    """`needed` goes with the gradients. What none of those needs may be left out."""
    dout = in_dtype(stream, dout, down_weight.dtype)
    dx = dgate = dup = None
    if up is not None:
        dgate = None if gate is None else stream.dense_like(gate)
        dup = input_gradient(
            stream,
            dout,
            down_weight,
            saved_product=stream.rows(up),
            gate=rows_of(stream, gate),
            dgate=rows_of(stream, dgate),
            activation=kind,
        )
    if needed[0]:
        dx = input_gradient(stream, dup, up_weight)
        if gate is not None:
            stream.gemm(a=stream.rows(dgate), b=gate_weight, out=stream.rows(dx), beta=1.0)
    return (
        dx,
        weight_gradient(stream, dgate, x) if needed[1] else None,
        bias_gradient(stream, dgate) if needed[2] else None,
        weight_gradient(stream, dup, x) if needed[3] else None,
        bias_gradient(stream, dup) if needed[4] else None,
        weight_gradient(stream, dout, hidden) if needed[5] else None,
        bias_gradient(stream, dout) if needed[6] else None,
    )


# A decoder layer's op has these bodies within its own.
_mlp = op("mlp", results=1)(run_mlp)
_mlp_backward = op("mlp_backward")(run_mlp_backward)


def _saves(
    needed: Needed, out: Tensor, gate: Maybe, up: Tensor, hidden: Tensor, *inputs: Any
) -> Saved:
    x, gate_weight, _, up_weight, _, down_weight, _, _, kind, _ = inputs
    products = (gate, up) if any(needed[:5]) else (None, None)
    factors = x if needed[1] or needed[3] else None, gate_weight, up_weight, down_weight
    return (*factors, *products, hidden if needed[5] else None), [kind]


def _backward(needed: Needed, dout: Tensor, *saved: Any) -> Gradients:
    return (*_mlp_backward(dout, *saved, list(needed[:7])), dout if needed[7] else None)


register_backward(_mlp, _backward, _saves)
register_stacking(_mlp, "input residual")
