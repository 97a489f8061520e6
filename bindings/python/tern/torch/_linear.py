"""A linear layer, and what can be fused after it."""

from typing import Any

import torch
from torch import Tensor

from .._library import lib
from ._activation import kind_of
from ._autocast import is_any_autocast, lowered, promoted
from ._autograd import Gradients, Needed, Saved
from ._checks import FLOATS, Floats, refuse, require
from ._ops import op, register_backward, register_stacking
from ._packed import Bytes, described, unpack_weight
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


def linear(
    input: Tensor,
    weight: Tensor | QuantizedWeight,
    bias: Tensor | None = None,
    *,
    activation: str | None = None,
    gate: Tensor | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """As torch.nn.functional's, whose result is p. The keywords are fused into the same kernel:

    activation(p) + residual, or with a gate, activation(gate) * p + residual.
    """
    if is_any_autocast():
        input, weight, bias = lowered(input, weight, bias)
    if weight.ndim != 2:
        if isinstance(weight, QuantizedWeight):
            raise ValueError(f"weight is a stack of {weight.shape[0]}, which is for grouped_mm")
        require(FLOATS, input=input, weight=weight, bias=bias, gate=gate, residual=residual)
        if weight.ndim != 1:
            raise ValueError(f"weight has {weight.ndim} axes; expected one or two")
        gate, residual = (None if x is None else x[..., None] for x in (gate, residual))
        out = linear(input, weight[None], bias, activation=activation, gate=gate, residual=residual)
        return out.squeeze(-1)
    if bias is not None and (bias.ndim != 1 or bias.numel() == 1):
        refuse(bias.ndim > 1, "a bias with more than one axis")
        bias = bias.expand(weight.shape[0])
    if (
        activation is None
        and gate is None
        and residual is None
        and type(weight) is not QuantizedWeight
    ):
        return _linear(input, weight, bias)
    return fused_linear(input, weight, bias, gate, residual, kind_of(activation))


def fused_linear(
    input: Tensor,
    weight: Any,
    bias: Tensor | None,
    gate: Tensor | None,
    residual: Tensor | None,
    kind: int,
) -> Tensor:
    epilogue = bias, fitted(gate, input, weight), fitted(residual, input, weight), kind
    if type(weight) is QuantizedWeight:
        return _packed_linear(input, weight.packed, *epilogue, weight.form, weight.dtype)
    return _fused_linear(input, weight, *epilogue)


@op("linear")
def _linear(stream: Stream, input: Floats, weight: Floats, bias: Floats | None) -> Tensor:
    out = empty_output(stream, input, weight, input.dtype)
    stream.gemm(a=stream.rows(input), b=stream.transposed(weight), out=stream.rows(out), bias=bias)
    return out


@op("linear_backward")
def _linear_backward(
    stream: Stream, dout: Floats, x: Floats | None, weight: Floats | None, needs_dbias: bool
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """x is given if the weight's gradient is needed, and the weight if x's is."""
    return (
        None if weight is None else input_gradient(stream, dout, weight),
        None if x is None else weight_gradient(stream, dout, x),
        bias_gradient(stream, dout) if needs_dbias else None,
    )


@op("fused_linear", results=1)
def _fused_linear(
    stream: Stream,
    input: Floats,
    weight: Floats,
    bias: Floats | None,
    gate: Floats | None,
    residual: Floats | None,
    kind: int,
    for_backward: bool,
) -> tuple[Tensor, Tensor | None]:
    out = empty_output(stream, input, weight, promoted(input, gate, residual))
    factors = dict(a=stream.rows(input), b=stream.transposed(weight), bias=bias)
    return out, _with_epilogue(
        stream, factors, out, gate, residual, kind, input.dtype, for_backward
    )


@op("packed_linear", results=1)
def _packed_linear(
    stream: Stream,
    input: Floats,
    packed: Bytes,
    bias: Floats | None,
    gate: Floats | None,
    residual: Floats | None,
    kind: int,
    form: list[int],
    dtype: torch.dtype,
    for_backward: bool,
) -> tuple[Tensor, Tensor | None]:
    if not input.ndim:
        raise ValueError("input needs at least one axis")
    out = stream.empty((*tuple(input.shape)[:-1], form[0]), promoted(input, gate, residual))
    rows = stream.rows(in_dtype(stream, input, dtype))
    factors = dict(a=rows, packed_b=described(packed, form, dtype), bias=bias)
    return out, _with_epilogue(
        stream, factors, out, gate, residual, kind, input.dtype, for_backward
    )


def _with_epilogue(
    stream: Stream,
    factors: dict[str, Any],
    out: Tensor,
    gate: Tensor | None,
    residual: Tensor | None,
    kind: int,
    dtype: torch.dtype,
    for_backward: bool,
) -> Tensor | None:
    """Gives the plain product, in `dtype`, if backward needs it."""
    product = None
    if for_backward and (gate is not None or kind != lib.IDENTITY):
        product = stream.dense_like(out, dtype)
    stream.gemm(
        out=stream.rows(out),
        gate=rows_of(stream, gate),
        residual=rows_of(stream, residual),
        product_out=rows_of(stream, product),
        activation=kind,
        **factors,
    )
    return product


@op("epilogue_backward")
def _epilogue_backward(
    stream: Stream,
    dout: Floats,
    product: Floats | None,
    gate: Floats | None,
    kind: int,
    dtype: torch.dtype,
) -> tuple[Tensor, Tensor | None]:
    """The gradients of the product, in `dtype`, and of the gate."""
    dproduct = stream.dense_like(dout, dtype)
    if product is None:
        stream.copy(x=dout, out=dproduct)
    elif gate is None:
        stream.activation_backward(x=product, dout=dout, dx=dproduct, activation=kind)
    else:
        return dproduct, _through_gate(stream, dout, product, gate, kind, dproduct)
    return dproduct, None


def _through_gate(
    stream: Stream, dout: Tensor, product: Tensor, gate: Tensor, kind: int, dproduct: Tensor
) -> Tensor:
    dgate = stream.dense_like(gate)
    if kind == lib.SILU:
        stream.swiglu_backward(gate=gate, up=product, dout=dout, dgate=dgate, dup=dproduct)
        return dgate
    factor = stream.dense_like(dout, torch.float32)
    stream.activation(x=gate, out=factor, activation=kind)
    stream.add(a=factor, b=gate, b_scale=0.0, out=factor)  # NaN if the gate has overflowed
    stream.multiply(a=dout, b=factor, out=dproduct)
    stream.multiply(a=dout, b=product, out=factor)
    stream.activation_backward(x=gate, dout=factor, dx=dgate, activation=kind)
    return dgate


def _saves(needed: Needed, out: Tensor, x: Tensor, weight: Tensor, *_: object) -> Saved:
    return (x if needed[1] else None, weight if needed[0] else None), needed[2:3]


def _fused_saves(needed: Needed, out: Tensor, product: Tensor | None, *inputs: Any) -> Saved:
    x, weight, _, gate, _, kind, _ = inputs
    return (*_saves(needed, out, x, weight)[0], product, gate), (kind, x.dtype)


def _fused_backward(needed: Needed, dout: Tensor, *saved: Any) -> Gradients:
    x, weight, product, gate, kind, dtype = saved
    dproduct, dgate = dout, None
    if any(needed[:4]) and (product is not None or dout.dtype is not dtype):
        dproduct, dgate = _epilogue_backward(dout, product, gate, kind, dtype)
    of_layer = _linear_backward(dproduct, x, weight, needed[2]) if any(needed[:3]) else (None,) * 3
    return (*of_layer, dgate, dout if needed[4] else None)


def _packed_saves(needed: Needed, out: Tensor, product: Tensor | None, *inputs: Any) -> Saved:
    x, packed, _, gate, _, kind, form, dtype, _ = inputs
    return (packed, product, gate), (kind, x.dtype, form, dtype)


def _packed_backward(needed: Needed, dout: Tensor, packed: Tensor, *saved: Any) -> Gradients:
    *of_epilogue, x_dtype, form, dtype = saved
    weight = unpack_weight(packed, form, dtype, x_dtype) if needed[0] else None
    return _fused_backward(needed, dout, None, weight, *of_epilogue, x_dtype)


register_backward(_packed_linear, _packed_backward, _packed_saves)
register_backward(_linear, lambda needed, *saved: _linear_backward(*saved), _saves)
register_backward(_fused_linear, _fused_backward, _fused_saves)
register_stacking(_linear, "input")
register_stacking(_fused_linear, "input gate residual")
register_stacking(_packed_linear, "input gate residual")
register_stacking(_epilogue_backward, "dout product gate")
