"""The products of linear layers in e4m3, for the bodies of ops.

In each product, a has a scale for each 128 elements of a row, and b one for each block of 128 by
128. So no token's result depends on another's values. Both need K adjacent in memory, so the pass
that quantises a tensor also writes its transpose:

    out     = x      weight^T
    dx      = dout   weight
    dweight = dout^T x

Layers that share an input count as one with all their outputs, whose dx is then one product.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ._stream import Stream, View

Maybe: TypeAlias = Tensor | None
Span = tuple[int, int]
Target: TypeAlias = dict[str, Any] | None
"""A tern_quantized."""

BLOCK = 128
_E4M3 = torch.float8_e4m3fn
_ALIGNMENT = 16  # of rows, without which a product would copy its factor


class Factor(NamedTuple):
    values: Any
    """[rows, K], where K is padded with zeros."""
    scale: Any
    """[blocks of K, rows or blocks of them]: a step of a product reads adjacent ones."""


NOTHING = Factor(None, None)
_UNWANTED: tuple[Factor, Target] = NOTHING, None


def _empty(stream: Stream, rows: int, depth: int, rows_for_scale: int) -> tuple[Factor, Target]:
    """A factor, and the target that fills it."""
    padded = (depth + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT
    shape = (depth + BLOCK - 1) // BLOCK, (rows + rows_for_scale - 1) // rows_for_scale
    values, scale = stream.empty((rows, padded), _E4M3), stream.empty(shape, torch.float32)
    target = {"values": values, "scale": stream.transposed(scale), "group": BLOCK}
    if type(depth) is not int or depth < padded:  # comparing a tracer's size would add a guard
        stream.fill(out=stream.sliced(values, 1, depth, padded), value=0.0)
        target["values"] = stream.sliced(values, 1, 0, depth)
    return Factor(values, scale), target


def _part(stream: Stream, target: Target, axis: int, start: int, stop: int) -> Target:
    """Of the rows, if each has its scales, or of K, from the start of a block."""
    if target is None:
        return None
    of_scale = (start // BLOCK, (stop + BLOCK - 1) // BLOCK) if axis else (start, stop)
    values = stream.sliced(target["values"], axis, start, stop)
    return target | {"values": values, "scale": stream.sliced(target["scale"], axis, *of_scale)}


def _rows(stream: Stream, a: Factor, start: int, stop: int) -> Factor:
    return Factor(stream.sliced(a.values, 0, start, stop), stream.sliced(a.scale, 1, start, stop))


def _multiply(stream: Stream, a: Factor, b: Factor, epilogue: dict[str, Any]) -> None:
    a_scale, b_values = stream.transposed(a.scale), stream.transposed(b.values)
    stream.gemm(a=a.values, b=b_values, a_scale=a_scale, b_scale=b.scale, **epilogue)


def _spans_of(weights: Sequence[Tensor]) -> tuple[list[Span], bool]:
    """Of each one's outputs among all, and whether each starts a block."""
    spans, start, start_blocks = [], 0, True
    for weight in weights:
        start_blocks = start_blocks and start % BLOCK == 0
        spans.append((start, start := start + weight.shape[0]))
    return spans, start_blocks


def quantize_input(
    stream: Stream, shape: Span, for_backward: bool, make: Callable[..., None], **fields: object
) -> tuple[Factor, Factor]:
    """x, and its transpose for backward. `make` is the stream's quantize, or one of its norms."""
    tokens, width = shape
    x, first = _empty(stream, tokens, width, 1)
    transposed, second = _empty(stream, width, tokens, BLOCK) if for_backward else _UNWANTED
    make(quantized=first, transposed=second, **fields)
    return x, transposed


def forward(
    stream: Stream,
    x: Factor,
    weights: Sequence[Tensor],
    epilogues: Sequence[dict[str, Any]],
    for_backward: bool,
) -> Factor:
    """Each weight's epilogue has its `out`. Gives the weights' transpose, for backward."""
    (spans, is_in_parts), width = _spans_of(weights), weights[0].shape[1]
    outputs = spans[-1][1]
    joint, of_all = _empty(stream, width, outputs, BLOCK) if for_backward else _UNWANTED
    if of_all and not is_in_parts:
        whole = stream.empty((outputs, width), weights[0].dtype)
        stream.concatenate(parts=list(weights), count=len(weights), axis=0, out=whole)
        stream.quantize(x=whole, transposed=of_all)
        of_all = None
    for weight, (start, stop), epilogue in zip(weights, spans, epilogues, strict=True):
        b, first = _empty(stream, stop - start, width, BLOCK)
        second = _part(stream, of_all, 1, start, stop) if len(spans) > 1 else of_all
        stream.quantize(x=weight, quantized=first, transposed=second)
        _multiply(stream, x, b, epilogue)
    return joint


def backward(
    stream: Stream,
    douts: Sequence[dict[str, View]],
    tokens: int,
    kept: Sequence[Maybe],
    weights: Sequence[Tensor],
    needed: Sequence[bool],
    dx: View,
    **epilogue: object,
) -> list[Maybe]:
    """Writes dx, unless it is None, and gives those gradients of the weights that are `needed`.

    `douts` are tern_quantize's inputs, for each weight or for all at once. `kept` has the tensors
    of x's transpose and then of the weights'.
    """
    spans, is_in_parts = _spans_of(weights)
    outputs = spans[-1][1]
    if len(douts) > 1 and not is_in_parts:
        whole = stream.empty((tokens, outputs), weights[0].dtype)
        stream.concatenate(parts=[one["x"] for one in douts], count=len(douts), axis=1, out=whole)
        douts = [dict(x=whole)]
    dout, first = _UNWANTED if dx is None else _empty(stream, tokens, outputs, 1)
    transposed, second = _empty(stream, outputs, tokens, 1) if any(needed) else _UNWANTED
    if len(douts) == 1 and (first or second):
        stream.quantize(quantized=first, transposed=second, **douts[0])
    elif first or second:
        for fields, span in zip(douts, spans, strict=True):
            parts = _part(stream, first, 1, *span), _part(stream, second, 0, *span)
            stream.quantize(quantized=parts[0], transposed=parts[1], **fields)
    x, dweights = Factor(*kept[:2]), []
    for weight, span, is_needed in zip(weights, spans, needed, strict=True):
        dweights.append(stream.dense_like(weight) if is_needed else None)
        if is_needed:
            _multiply(stream, _rows(stream, transposed, *span), x, {"out": dweights[-1]})
    if dx is not None:  # last, so that its reader finds it in the cache
        _multiply(stream, dout, Factor(*kept[2:]), {"out": dx, **epilogue})
    return dweights
