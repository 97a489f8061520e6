"""The ops behind every form of attention."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, NamedTuple

import torch
from torch import Tensor

from .._library import lib
from ._autograd import Gradients, Needed, Saved
from ._checks import FLOATS, Floats, Indices, refuse
from ._ops import Op, op, register_backward, register_stacking
from ._stream import Stream, View

WIDEST_HEAD, WIDEST_LATENT_HEAD = 512, 576
BLOCK, UNLIMITED = lib.ATTENTION_BLOCK, lib.ATTENTION_UNLIMITED
TOP_LEFT, BOTTOM_RIGHT = lib.CAUSAL_TOP_LEFT, lib.CAUSAL_BOTTOM_RIGHT
MASKS = (*FLOATS, torch.bool)
Mask = Annotated[Tensor, MASKS]
Blocks = Annotated[Tensor, (torch.uint8, torch.bool)]

# Layouts. A stream's views cost a tenth of PyTorch's, and leave no node for autograd.
BY_HEAD = 0  # [B, H, S, D]
BY_TOKEN = 1  # [B, S, H, D], or [T, H, D] for one sample
OUT_BY_TOKEN = 2  # the inputs by head


class Options(NamedTuple):
    """What layers can share. The names are those of tern_attention_args."""

    mask: Mask | None = None
    blocks: Blocks | None = None
    query_starts: Indices | None = None
    key_starts: Indices | None = None
    key_counts: Indices | None = None
    page_table: Indices | None = None
    alibi_slopes: Floats | None = None
    # The functions' tensors. Autograd would not see into a list.
    tensor0: Tensor | None = None
    tensor1: Tensor | None = None
    tensor2: Tensor | None = None
    tensor3: Tensor | None = None
    score: str | None = None
    derivative: str | None = None
    mask_function: str | None = None
    causal: int = lib.CAUSAL_NONE
    window_left: int = UNLIMITED
    window_right: int = UNLIMITED
    block_queries: int = 0
    block_keys: int = 0
    batch_invariant: bool = False
    deterministic: bool = False


def draw_for(rate: float, like: Tensor) -> Tensor | None:
    """Drawn by PyTorch, so that seeding, checkpointing and graph replay work as for its own ops."""
    return torch.randint(2**62, (1,), device=like.device) if rate else None


def _signature(
    query: Floats,
    key: Floats,
    value: Floats,
    sinks: Floats | None,
    draw: Indices | None,
    options: Options,
    rate: float,
    scale: float | None,
    softcap: float,
    layout: int,
    with_lse: bool,
) -> None:
    """The inputs that all the ops take, with `*options` in their place. Tensors come first."""


def _parameters(function: Any) -> list[inspect.Parameter]:
    found = inspect.signature(function).parameters.values()
    inner = {"options": Options, "inputs": _signature}
    return [
        one
        for p in found
        for one in (_parameters(inner[p.name]) if p.name in inner else [p.replace(default=p.empty)])
    ]


def _spelled_out(**last: type) -> Callable[[Op], Op]:
    """Names each of a body's `*inputs` for its schema. They end with `last`."""

    def spell(body: Any) -> Any:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        more = [inspect.Parameter(name, kind, annotation=one) for name, one in last.items()]
        body.__signature__ = inspect.signature(body).replace(parameters=_parameters(body) + more)
        return body

    return spell


_NAMES = [p.name for p in _parameters(_signature)]
_SINKS, _MASK, _BLOCKS = map(_NAMES.index, ("sinks", "mask", "blocks"))
_STARTS, _PAGES, _TENSORS = map(_NAMES.index, ("query_starts", "page_table", "tensor0"))
_SCALARS, _FUNCTION = map(_NAMES.index, ("score", "mask_function"))
_DETERMINISTIC, _LAYOUT, _WITH_LSE = map(_NAMES.index, ("deterministic", "layout", "with_lse"))


def by_head(stream: Stream, x: Tensor) -> View:
    return stream.transposed(x if x.ndim == 4 else stream.reshaped(x, (1, *x.shape)), 1, 2)


def _with_batch(stream: Stream, lse: Tensor | None) -> View:
    return stream.reshaped(lse, (1, *lse.shape)) if lse is not None and lse.ndim == 2 else lse


def _functions(tensors: tuple[Tensor | None, ...], **texts: str | None) -> dict[str, Any]:
    given = [x for x in tensors if x is not None]
    return {"tensors": given or None, "tensor_count": len(given), **texts}


def _fields(
    stream: Stream, out: Tensor, lse: Tensor | None, inputs: tuple[Any, ...]
) -> dict[str, Any]:
    """A field that is left out costs no time."""
    (
        q, k, v, sinks, draw, mask, blocks, starts, key_starts, counts, pages, slopes,
        t0, t1, t2, t3, score, derivative, mask_function,
        causal, left, right, block_queries, block_keys, is_invariant, _,
        rate, scale, softcap, layout, *_,
    ) = inputs  # fmt: skip
    if layout:
        out = by_head(stream, out)
        if layout == BY_TOKEN:
            q, k, v = by_head(stream, q), by_head(stream, k), by_head(stream, v)
            lse = _with_batch(stream, lse)
    fields = {"q": q, "k": k, "v": v, "out": out, "lse": lse, "causal": causal, "scale": scale}
    if left != UNLIMITED or right != UNLIMITED:
        fields.update(window_left=left, window_right=right)
    if starts is not None or key_starts is not None or counts is not None or pages is not None:
        fields.update(
            query_starts=starts, key_starts=key_starts, key_counts=counts, page_table=pages
        )
    if mask is not None or blocks is not None:
        fields.update(mask=mask, blocks=blocks, block_queries=block_queries, block_keys=block_keys)
    if rate:
        fields.update(dropout_rate=rate, randomness={"device_counter": draw})
    if softcap or is_invariant or sinks is not None or slopes is not None:
        fields.update(
            softcap=softcap, batch_invariant=is_invariant, sinks=sinks, alibi_slopes=slopes
        )
    if score is not None or derivative is not None or mask_function is not None:
        texts = dict(score=score, derivative=derivative, mask=mask_function)
        fields["functions"] = _functions((t0, t1, t2, t3), **texts)
    return fields


def empty_results(
    stream: Stream, q: Tensor, v: Tensor, layout: int, with_lse: bool
) -> tuple[Tensor, Tensor | None]:
    """By head, out is laid out as q is, so that joining its heads again costs no copy."""
    shape, width = q.shape, v.shape[-1]
    if layout == BY_TOKEN:
        *batch, length, heads, _ = shape
        out = stream.empty((*batch, length, heads, width), q.dtype)
        rows = (*batch, heads, length)
    else:
        rows = samples, heads, length = shape[0], shape[1], shape[2]
        if layout == OUT_BY_TOKEN:
            out = stream.empty((samples, length, heads, width), q.dtype)
        elif width == shape[3]:
            out = stream.empty_like(q)
        else:
            out = stream.empty((*rows, width), q.dtype)
    return out, stream.empty(rows, torch.float32) if with_lse else None


def _sort(
    stream: Stream, mask: Tensor | None, functions: Any, shape: tuple[int, int, int, int]
) -> Tensor:
    samples, heads, queries, keys = shape
    counts = (queries + BLOCK - 1) // BLOCK, (keys + BLOCK - 1) // BLOCK
    blocks = stream.empty((samples, heads, *counts), torch.uint8)
    stream.attention_blocks(
        mask=mask, functions=functions, blocks=blocks, queries=queries, keys=keys
    )
    return blocks


def _sort_for_both_passes(stream: Stream, inputs: tuple[Any, ...]) -> Tensor | None:
    """Unless there is a map already, or the mask is a row, which each pass sorts at no cost."""
    q, k, mask, text = inputs[0], inputs[1], inputs[_MASK], inputs[_FUNCTION] or ""
    if any(inputs[i] is not None for i in (_BLOCKS, _STARTS, _PAGES)) or not q.ndim == k.ndim == 4:
        return None
    samples, heads, rows, _ = (1, 1, 1, 1, *(() if mask is None else mask.shape))[-4:]
    if rows == 1 and "query" not in text:
        return None
    head_axis, token_axis = (2, 1) if inputs[_LAYOUT] == BY_TOKEN else (1, 2)
    # A function that never names an index can't depend on it.
    samples = q.shape[0] if "sample" in text else samples
    heads = q.shape[head_axis] if "head" in text else heads
    functions = _functions(inputs[_TENSORS:_SCALARS], mask=inputs[_FUNCTION])
    return _sort(
        stream, mask, functions, (samples, heads, q.shape[token_axis], k.shape[token_axis])
    )


@op("attention", results=2)
@_spelled_out(for_backward=bool)
def attend(stream: Stream, *inputs: Any) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Callers get out, and lse if they ask."""
    for_backward, kept = inputs[-1], None
    with_lse = for_backward or inputs[_WITH_LSE]
    out, lse = empty_results(stream, inputs[0], inputs[2], inputs[_LAYOUT], with_lse)
    fields = _fields(stream, out, lse, inputs)
    if for_backward and (inputs[_MASK] is not None or inputs[_FUNCTION] is not None):
        kept = _sort_for_both_passes(stream, inputs)
        if kept is not None:
            fields.update(blocks=kept, block_queries=0, block_keys=0)
    stream.attention(**fields)
    return out, lse, kept


@op("attention_append", mutates=("key", "value"))
@_spelled_out()
def append_and_attend(
    stream: Stream,
    new_key: Floats,
    new_value: Floats,
    cos: Floats | None,
    sin: Floats | None,
    interleaved: bool,
    *inputs: Any,
) -> tuple[Tensor, Tensor]:
    """The tables have an entry for each pair of channels."""
    out, lse = empty_results(stream, inputs[0], inputs[2], inputs[_LAYOUT], True)
    if inputs[_LAYOUT] == BY_TOKEN:
        new_key, new_value = by_head(stream, new_key), by_head(stream, new_value)
    rope = None if cos is None else rope_fields(cos, sin, interleaved)
    stream.attention(new_k=new_key, new_v=new_value, rope=rope, **_fields(stream, out, lse, inputs))
    assert lse is not None
    return out, lse


def rope_fields(cos: Tensor, sin: Tensor | None, interleaved: bool) -> dict[str, Any]:
    pairs = lib.ROPE_ADJACENT if interleaved else lib.ROPE_HALF_SPLIT
    return {"cos": cos, "sin": sin, "rotated": 2 * cos.shape[-1], "pairs": pairs}


@op("attention_blocks")
def sort_blocks(
    stream: Stream,
    place: Tensor,
    mask: Mask | None,
    tensors: list[Tensor],
    mask_function: str | None,
    samples: int,
    heads: int,
    queries: int,
    keys: int,
) -> Tensor:
    """`place` is any tensor on the device."""
    functions = _functions(tuple(tensors), mask=mask_function)
    return _sort(stream, mask, functions, (samples, heads, queries, keys))


@op("attention_backward")
@_spelled_out()
def _attend_backward(
    stream: Stream,
    with_dsinks: bool,
    with_dmask: bool,
    dout: Floats,
    dlse: Floats | None,
    out: Floats,
    lse: Floats,
    kept: Blocks | None,
    *inputs: Any,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, Tensor | None]:
    """With pages, dk and dv have each sequence's own, in order."""
    q, k, v, pages, layout = inputs[0], inputs[1], inputs[2], inputs[_PAGES], inputs[_LAYOUT]
    dq = stream.empty_like(q)
    if pages is None:
        dk, dv = stream.empty_like(k), stream.empty_like(v)
    else:
        dk, dv = (_empty_sequences(stream, x, pages, layout) for x in (k, v))
    dsinks = stream.dense_like(inputs[_SINKS]) if with_dsinks else None
    dmask = stream.dense_like(inputs[_MASK]) if with_dmask else None
    forward = _fields(stream, out, lse, inputs)
    if kept is not None:
        forward.update(blocks=kept, block_queries=0, block_keys=0)
    views = [by_head(stream, x) for x in (dq, dk, dv)] if layout == BY_TOKEN else (dq, dk, dv)
    stream.attention_backward(
        forward=forward,
        dout=by_head(stream, dout) if layout else dout,
        dlse=_with_batch(stream, dlse),
        dq=views[0],
        dk=views[1],
        dv=views[2],
        dsinks=dsinks,
        dmask=dmask,
        deterministic=inputs[_DETERMINISTIC] or torch.are_deterministic_algorithms_enabled(),
    )
    return dq, dk, dv, dsinks, dmask


def _empty_sequences(stream: Stream, pool: Tensor, pages: Tensor, layout: int) -> Tensor:
    shape = [pages.shape[0], *pool.shape[1:]]
    shape[1 if layout == BY_TOKEN else 2] *= pages.shape[1]
    return stream.empty(tuple(shape), pool.dtype)


def _summed_into(pool: Tensor, sequences: Tensor, pages: Tensor, layout: int) -> Tensor:
    """An entry that no query sees may be anything, and adds zeros."""
    axis = 1 if layout == BY_TOKEN else 2
    parts = sequences.unflatten(axis, (pages.shape[1], pool.shape[axis])).movedim(axis, 1)
    places = pages.flatten().long().clamp(0, pool.shape[0] - 1)
    sums = torch.zeros_like(pool, dtype=torch.float32)
    return sums.index_put((places,), parts.flatten(0, 1).float(), accumulate=True).to(pool.dtype)


def _saves(needed: Needed, *everything: Any) -> Saved:
    return everything[: 3 + _SCALARS], everything[3 + _SCALARS : -1]


def _backward(needed: Needed, dout: Tensor | None, dlse: Tensor | None, *saved: Any) -> Gradients:
    out, k, v, pages = saved[0], saved[4], saved[5], saved[3 + _PAGES]
    refuse(True in needed[_BLOCKS:_SCALARS], "gradients for ALiBi's slopes or a function's tensors")
    dout = torch.zeros_like(out) if dout is None else dout
    dq, dk, dv, dsinks, dmask = _attend_backward(needed[_SINKS], needed[_MASK], dout, dlse, *saved)
    if pages is not None:
        layout = saved[3 + _LAYOUT]
        dk, dv = _summed_into(k, dk, pages, layout), _summed_into(v, dv, pages, layout)
    return dq, dk, dv, dsinks, None, dmask


def _as_one_batch(first: int, op: Op, *arguments: Any) -> tuple[Tensor | None, ...] | None:
    """Joins vmap's samples to the batch. The inputs begin at `first`.

    With dropout, each has to be keyed on its own. With other tensors or functions, the number of a
    sample has a meaning. A mask's gradient would have to be summed again.
    """
    inputs = arguments[first:]
    others = (*inputs[_SINKS:_MASK], *inputs[_BLOCKS : _FUNCTION + 1])
    if any(x is not None for x in others) or inputs[0].ndim != 5 or (first and arguments[1]):
        return None
    batch = inputs[0].shape[:2]

    def joined(i: int, x: Any) -> Any:
        if not isinstance(x, Tensor):
            return x
        if i in (first - 1, first + _MASK):  # these broadcast
            x = x[(slice(None), *[None] * (5 - x.ndim))].expand(*batch, -1, -1, -1)
        return x.flatten(0, 1)

    outputs = op(*(joined(i, x) for i, x in enumerate(arguments)))
    return tuple(None if x is None else x.unflatten(0, batch) for x in outputs)


register_backward(attend, _backward, _saves)
register_stacking(attend, "query key value mask", partial(_as_one_batch, 0))
register_stacking(
    _attend_backward, "dout dlse out lse kept query key value mask", partial(_as_one_batch, 7)
)
