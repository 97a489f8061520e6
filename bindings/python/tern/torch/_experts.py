"""A mixture's routing, and its experts as one op. T tokens each go to K of E gated MLPs."""

import math
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._library import lib
from ._autocast import promoted
from ._autograd import Gradients, Needed, Saved
from ._checks import Floats, Indices
from ._ops import op, register_backward
from ._packed import Bytes, described, unpack_weight
from ._products import rows_of, weight_gradient
from ._stream import Stream, View

Maybe: TypeAlias = Tensor | None


@op("route", results=3)
def route(
    stream: Stream, x: Floats, weight: Floats, count: int, renormalizes: bool, is_wide: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, [T, E], and the weights and indices of each token's `count` experts. The weights
    have x's dtype unless they are wide, and so f32.
    """
    tokens = math.prod(tuple(x.shape)[:-1])
    logits = stream.empty((tokens, weight.shape[0]), x.dtype)
    weights = stream.empty((tokens, count), torch.float32 if is_wide else x.dtype)
    indices = stream.dense_like(weights, torch.int64)
    stream.gemm(a=stream.rows(x), b=stream.transposed(weight), out=logits)
    stream.route(logits=logits, indices=indices, weights=weights, renormalize=renormalizes)
    return logits, weights, indices


@op("route_backward")
def _route_backward(
    stream: Stream,
    dlogits: Floats | None,
    dweights: Floats | None,
    logits: Floats,
    indices: Indices,
    x: Floats,
    weight: Floats,
    renormalizes: bool,
    needed: list[bool],
) -> tuple[Maybe, Maybe]:
    """The logits have a gradient of their own from an auxiliary loss."""
    total: Any = dlogits
    if dweights is not None:
        total, fields = stream.dense_like(logits), dict(dweights=dweights, renormalize=renormalizes)
        stream.route_backward(logits=logits, indices=indices, dlogits=total, **fields)
        if dlogits is not None:
            stream.add(a=total, b=dlogits, out=total)
    dx = stream.dense_like(x) if needed[0] else None
    if dx is not None:
        stream.gemm(a=total, b=weight, out=stream.rows(dx))
    return dx, weight_gradient(stream, total, x) if needed[1] else None


def _route_saves(needed: Needed, logits: Tensor, _: Tensor, indices: Tensor, *inputs: Any) -> Saved:
    return (logits, indices, *inputs[:2]), (inputs[3], list(needed[:2]))


register_backward(
    route,
    lambda needed, dlogits, dweights, _, *saved: _route_backward(dlogits, dweights, *saved),
    _route_saves,
)


def _dispatch(
    stream: Stream, x: Tensor, indices: Tensor, count: int, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor]:
    """The tokens' rows by expert, where each of `count` experts' end, and each pair's place."""
    rows = stream.empty((indices.numel(), x.shape[-1]), dtype)
    ends, places = stream.empty((count,), torch.int32), stream.dense_like(indices, torch.int32)
    stream.dispatch(indices=indices, group_ends=ends, places=places, x=stream.rows(x), rows=rows)
    return rows, ends, places


def _combine(
    stream: Stream, results: Tensor, places: Tensor, weights: Tensor, x: Tensor, residual: Maybe
) -> Tensor:
    out = stream.dense_like(x, promoted(x, residual))
    fields = dict(weights=weights, residual=rows_of(stream, residual))
    stream.combine(rows=results, places=places, out=stream.rows(out), **fields)
    return out


def _halves(stream: Stream, x: Tensor) -> tuple[View, View]:
    """Gate's and up's, along the second axis."""
    width = x.shape[1]
    return stream.sliced(x, 1, 0, width // 2), stream.sliced(x, 1, width // 2, width)


@op("experts", results=1)
def experts(
    stream: Stream,
    x: Floats,
    indices: Indices,
    weights: Floats,
    gate_up_weight: Floats,
    down_weight: Floats,
    residual: Floats | None,
    activation: int,
    for_backward: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Maybe, Tensor, Tensor]:
    """x is [..., C], indices and weights [T, K], and the experts' [E, 2 H, C] and [E, C, H]."""
    (count, _, width), dtype = down_weight.shape, down_weight.dtype
    rows, ends, places = _dispatch(stream, x, indices, count, dtype)
    gate_weight, up_weight = _halves(stream, gate_up_weight)
    gate = stream.empty((rows.shape[0], width), dtype)
    hidden, up = stream.dense_like(gate), stream.dense_like(gate) if for_backward else None
    stream.gemm(a=rows, b=stream.transposed(gate_weight), out=gate, group_ends=ends)
    epilogue = dict(gate=gate, product_out=up, activation=activation)
    stream.gemm(a=rows, b=stream.transposed(up_weight), out=hidden, group_ends=ends, **epilogue)
    results = stream.dense_like(rows)
    stream.gemm(a=hidden, b=stream.transposed(down_weight), out=results, group_ends=ends)
    out = _combine(stream, results, places, weights, x, residual)
    return out, ends, places, rows, gate, up, hidden, results


@op("experts_backward")
def _experts_backward(
    stream: Stream,
    dout: Floats,
    ends: Indices,
    places: Indices,
    rows: Floats | None,
    gate: Floats,
    up: Floats,
    hidden: Floats | None,
    results: Floats | None,
    weights: Floats,
    gate_up_weight: Floats,
    down_weight: Floats,
    activation: int,
    dx_dtype: torch.dtype | None,
) -> tuple[Maybe, Maybe, Maybe, Maybe]:
    """rows, hidden, results and dx_dtype are each given for the one gradient that needs it."""
    dtype, dx, dgate_up, ddown = down_weight.dtype, None, None, None
    dresults = stream.empty((places.numel(), dout.shape[-1]), dtype)
    dweights = None if results is None else stream.dense_like(weights)
    fields = dict(weights=weights, rows=results, drows=dresults, dweights=dweights)
    stream.combine_backward(dout=stream.rows(dout), places=places, **fields)
    if hidden is not None:
        ddown = stream.dense_like(down_weight)
        stream.gemm(a=stream.transposed(dresults), b=hidden, out=ddown, group_ends=ends)
    # Side by side, as their weights are, the two take one product for each further gradient.
    dboth = stream.empty((gate.shape[0], gate_up_weight.shape[1]), dtype)
    dgate, dup = _halves(stream, dboth)
    epilogue = dict(saved_product=up, gate=gate, dgate=dgate, activation=activation)
    stream.gemm(a=dresults, b=down_weight, out=dup, group_ends=ends, **epilogue)
    if rows is not None:
        dgate_up = stream.dense_like(gate_up_weight)
        stream.gemm(a=stream.transposed(dboth), b=rows, out=dgate_up, group_ends=ends)
    if dx_dtype is not None:
        dx, drows = stream.dense_like(dout, dx_dtype), dresults
        stream.gemm(a=dboth, b=gate_up_weight, out=drows, group_ends=ends)
        stream.combine(rows=drows, places=places, out=stream.rows(dx))
    return dx, dweights, dgate_up, ddown


def _saves(needed: Needed, out: Tensor, *rest: Any) -> Saved:
    ends, places, rows, gate, up, hidden, results, x, _, *weights, _, activation, _ = rest
    rows, hidden = rows if needed[3] else None, hidden if needed[4] else None
    kept = ends, places, rows, gate, up, hidden, results if needed[2] else None
    return (*kept, *weights), (activation, x.dtype if needed[0] else None)


def _backward(needed: Needed, dout: Tensor, *saved: Any) -> Gradients:
    dx, *of_weights = _experts_backward(dout, *saved)
    return dx, None, *of_weights, dout if needed[5] else None


register_backward(experts, _backward, _saves)


@op("packed_experts", results=1)
def packed_experts(
    stream: Stream,
    x: Floats,
    indices: Indices,
    weights: Floats,
    gate_up: Bytes,
    down: Bytes,
    gate_up_form: list[int],
    down_form: list[int],
    dtype: torch.dtype,
    activation: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """As `experts`, with quantised stacks. One can't be sliced, so gate and up are one product."""
    rows, ends, places = _dispatch(stream, x, indices, down.shape[0], dtype)
    both = stream.empty((rows.shape[0], gate_up_form[0]), dtype)
    stream.gemm(a=rows, packed_b=described(gate_up, gate_up_form, dtype), out=both, group_ends=ends)
    (gate, up), hidden = _halves(stream, both), stream.empty((rows.shape[0], down_form[1]), dtype)
    if activation == lib.SILU:
        stream.swiglu(gate=gate, up=up, out=hidden)
    else:
        stream.activation(x=gate, out=hidden, activation=activation)
        stream.multiply(a=hidden, b=up, out=hidden)
    results = rows
    stream.gemm(a=hidden, packed_b=described(down, down_form, dtype), out=results, group_ends=ends)
    return _combine(stream, results, places, weights, x, None), ends, places, both, results


def _packed_saves(needed: Needed, out: Tensor, *rest: Any) -> Saved:
    *kept, results, x, _, weights, gate_up, down = rest[:9]
    tensors = *kept, results if needed[2] else None, weights, gate_up, down
    return tensors, (*rest[9:], x.dtype if needed[0] else None)


def _packed_backward(needed: Needed, dout: Tensor, *saved: Any) -> Gradients:
    ends, places, both, results, weights, gate_up, down, *forms, dtype, activation, dx_dtype = saved
    gate_up, down = (
        unpack_weight(*one, dtype, dtype) for one in zip((gate_up, down), forms, strict=True)
    )
    kept = ends, places, None, *both.chunk(2, 1), None, results
    dx, dweights, _, _ = _experts_backward(
        dout, *kept, weights, gate_up, down, activation, dx_dtype
    )
    return dx, None, dweights


register_backward(packed_experts, _packed_backward, _packed_saves)
