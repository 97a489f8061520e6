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
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ._stream import Stream, View

Maybe: TypeAlias = Tensor | None
Span = tuple[int, int]

BLOCK = 128
_ALIGNMENT = 16  # of rows, without which a product would copy its factor


class Factor(NamedTuple):
    values: Any
    """[rows, K], where K is padded with zeros."""
    scale: Any
    """[blocks of K, rows or blocks of them]: a step of a product reads adjacent ones."""


NOTHING = Factor(None, None)


def _divide_up(size: int, unit: int) -> int:
    return (size + unit - 1) // unit


def _empty(stream: Stream, rows: int, depth: int, rows_for_scale: int) -> Factor:
    padded = _divide_up(depth, _ALIGNMENT) * _ALIGNMENT
    values = stream.empty((rows, padded), torch.float8_e4m3fn)
    stream.fill(out=stream.sliced(values, 1, depth, padded), value=0.0)
    shape = _divide_up(depth, BLOCK), _divide_up(rows, rows_for_scale)
    return Factor(values, stream.empty(shape, torch.float32))


def _target(stream: Stream, factor: Factor, start: int, stop: int) -> dict[str, Any] | None:
    """A tern_quantized for a span of K that starts a block."""
    if factor.values is None:
        return None
    scale = stream.sliced(factor.scale, 0, start // BLOCK, _divide_up(stop, BLOCK))
    values = stream.sliced(factor.values, 1, start, stop)
    return dict(values=values, scale=stream.transposed(scale), group=BLOCK)


def _rows(stream: Stream, a: Factor, start: int, stop: int) -> Factor:
    if a.values is None:
        return a
    return Factor(stream.sliced(a.values, 0, start, stop), stream.sliced(a.scale, 1, start, stop))


def _multiply(stream: Stream, a: Factor, b: Factor, out: View, **epilogue: object) -> None:
    scales = dict(a_scale=stream.transposed(a.scale), b_scale=b.scale)
    stream.gemm(a=a.values, b=stream.transposed(b.values), out=out, **scales, **epilogue)


def _spans_of(weights: Sequence[Tensor]) -> list[Span]:
    return list(pairwise(accumulate((weight.shape[0] for weight in weights), initial=0)))


def _start_blocks(spans: list[Span]) -> bool:
    return all(start % BLOCK == 0 for start, _ in spans)


def quantize_input(
    stream: Stream, shape: Span, for_backward: bool, make: Callable[..., None], **fields: object
) -> tuple[Factor, Factor]:
    """x, and its transpose for backward. `make` is the stream's quantize, or one of its norms."""
    tokens, width = shape
    x = _empty(stream, tokens, width, 1)
    transposed = _empty(stream, width, tokens, BLOCK) if for_backward else NOTHING
    first, second = _target(stream, x, 0, width), _target(stream, transposed, 0, tokens)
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
    spans, width = _spans_of(weights), weights[0].shape[1]
    outputs = spans[-1][1]
    joint = _empty(stream, width, outputs, BLOCK) if for_backward else NOTHING
    is_in_parts = _start_blocks(spans)
    if for_backward and not is_in_parts:
        whole = stream.empty((outputs, width), weights[0].dtype)
        stream.concatenate(parts=list(weights), count=len(weights), axis=0, out=whole)
        stream.quantize(x=whole, transposed=_target(stream, joint, 0, outputs))
    for weight, span, epilogue in zip(weights, spans, epilogues, strict=True):
        b = _empty(stream, weight.shape[0], width, BLOCK)
        transposed = _target(stream, joint, *span) if is_in_parts else None
        stream.quantize(x=weight, quantized=_target(stream, b, 0, width), transposed=transposed)
        _multiply(stream, x, b, **epilogue)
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
    spans = _spans_of(weights)
    outputs = spans[-1][1]
    if len(douts) > 1 and not _start_blocks(spans):
        whole = stream.empty((tokens, outputs), weights[0].dtype)
        stream.concatenate(parts=[one["x"] for one in douts], count=len(douts), axis=1, out=whole)
        douts = [dict(x=whole)]
    dout = NOTHING if dx is None else _empty(stream, tokens, outputs, 1)
    transposed = _empty(stream, outputs, tokens, 1) if any(needed) else NOTHING
    if dx is not None or any(needed):
        for fields, span in zip(douts, spans if len(douts) > 1 else [(0, outputs)], strict=True):
            second = _target(stream, _rows(stream, transposed, *span), 0, tokens)
            stream.quantize(quantized=_target(stream, dout, *span), transposed=second, **fields)
    dweights = [stream.dense_like(w) if n else None for w, n in zip(weights, needed, strict=True)]
    for dweight, span in zip(dweights, spans, strict=True):
        if dweight is not None:
            _multiply(stream, _rows(stream, transposed, *span), Factor(*kept[:2]), dweight)
    if dx is not None:  # last, so that its reader finds it in the cache
        _multiply(stream, dout, Factor(*kept[2:]), dx, **epilogue)
    return dweights
