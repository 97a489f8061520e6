"""Scaled dot-product attention."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._structs import CAUSAL_NONE, CAUSAL_TOP_LEFT
from ._autocast import lowered
from ._autograd import register_backward
from ._batching import register_stacking
from ._checks import FLOATS, needs_gradient, refuse, require
from ._ops import op
from ._run import run

WIDEST_HEAD = 256


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """As torch.nn.functional's, for heads of up to 256 channels and a mask with no gradient."""
    refuse(type(attn_mask).__name__ == "CausalBias", "a CausalBias as attn_mask")
    mask = None if attn_mask is None else lowered(attn_mask)
    return attend(query, key, value, mask, is_causal, dropout_p, scale, enable_gqa)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    dropout_p: float,
    scale: float | None,
    enable_gqa: bool = True,
) -> Tensor:
    """Autocast leaves the mask as it is."""
    require(FLOATS, query=query, key=key, value=value)
    require((*FLOATS, torch.bool), attn_mask=mask)
    refuse(needs_gradient(mask), "the gradient of attn_mask")
    rank = max(query.ndim, key.ndim, value.ndim)
    if min(query.ndim, key.ndim, value.ndim) < 2:
        raise ValueError("query, key and value need at least two axes")
    refuse(max(query.shape[-1], value.shape[-1]) > WIDEST_HEAD, "heads of over 256 channels")

    q, k, v = (_with_rank(lowered(x), max(rank, 4)) for x in (query, key, value))
    batch = q.shape[:-3]
    if k.shape[:-3] != batch or v.shape[:-3] != batch:
        batch = torch.broadcast_shapes(batch, k.shape[:-3], v.shape[:-3])
    heads, groups = _count_heads(q.shape[-3], k.shape[-3], v.shape[-3], enable_gqa)
    q, k, v = _stacked(q, batch, heads), _stacked(k, batch, groups), _stacked(v, batch, groups)
    if mask is not None and rank > 4:
        mask = _with_rank(mask, rank)
        mask = _stacked(mask, batch, mask.shape[-3])

    # Drawn by PyTorch, so that seeding, checkpointing and graph replay work as for its own ops.
    draw = torch.randint(2**62, (1,), device=q.device) if dropout_p else None
    out: Tensor = _attention(q, k, v, mask, draw, dropout_p, is_causal, scale)[0]
    return out if rank == 4 else out.reshape((*batch, *out.shape[1:])[-rank:])


def _with_rank(x: Tensor, rank: int) -> Tensor:
    return x if x.ndim == rank else x[(None,) * (rank - x.ndim)]


def _count_heads(of_q: int, of_k: int, of_v: int, enable_gqa: bool) -> tuple[int, int]:
    """Those of Q, and those of K and V, once an axis of size 1 has been broadcast."""
    groups = of_v if of_k == 1 else of_k
    refuse(of_v != 1 and of_v != groups, "key and value with different numbers of heads")
    if enable_gqa or groups == 1 or groups == of_q:
        return of_q, groups
    if of_q != 1:
        raise ValueError(f"query has {of_q} heads and key has {groups}, but enable_gqa is False")
    return groups, groups


def _stacked(x: Tensor, batch: torch.Size, heads: int) -> Tensor:
    """As [B, H, S, D]."""
    shape = (*batch, heads, *x.shape[-2:])
    return (x if x.shape == shape else x.expand(shape)).flatten(0, -4)


def _fields(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    draw: Tensor | None,
    rate: float,
    is_causal: bool,
    scale: float | None,
) -> dict[str, Any]:
    return dict(
        q=q,
        k=k,
        v=v,
        mask=mask,
        randomness=None if draw is None else dict(device_counter=draw),
        dropout_rate=rate,
        causal=CAUSAL_TOP_LEFT if is_causal else CAUSAL_NONE,
        scale=scale,
    )


def _outputs(q: Tensor, k: Tensor, v: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """The result is laid out as q is, so that joining its heads again costs no copy."""
    rows, width = q.shape[:-1], v.shape[-1]
    out = torch.empty_like(q) if q.shape[-1] == width else q.new_empty((*rows, width))
    return out, q.new_empty(rows, dtype=torch.float32)


def _gradients(dout: Tensor, out: Tensor, lse: Tensor, *inputs: Any) -> tuple[Tensor, ...]:
    return tuple(torch.empty_like(x) for x in inputs[:3])


@op("attention", fake=_outputs)
def _attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    draw: Tensor | None,
    rate: float,
    is_causal: bool,
    scale: float | None,
) -> tuple[Tensor, Tensor]:
    out, lse = _outputs(q, k, v)
    fields = _fields(q, k, v, mask, draw, rate, is_causal, scale)
    run("attention", q.device, fields, out=out, lse=lse)
    return out, lse


@op("attention_backward", fake=_gradients)
def _attention_backward(
    dout: Tensor,
    out: Tensor,
    lse: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None,
    draw: Tensor | None,
    rate: float,
    is_causal: bool,
    scale: float | None,
) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = _gradients(dout, out, lse, q, k, v)
    forward = _fields(q, k, v, mask, draw, rate, is_causal, scale) | dict(out=out, lse=lse)
    deterministic = torch.are_deterministic_algorithms_enabled()
    fields = dict(forward=forward, dout=dout, deterministic=deterministic)
    run("attention_backward", q.device, fields, dq=dq, dk=dk, dv=dv)
    return dq, dk, dv


def _backward(needed: tuple[bool, ...], *arguments: Any) -> tuple[Tensor, ...]:
    refuse(needed[3], "the gradient of attn_mask")
    return tuple(_attention_backward(*arguments))


def _as_one_batch(op: Any, *arguments: Any) -> tuple[Tensor, ...] | None:
    """Joins vmap's samples to the batch. With dropout, each has to be keyed on its own."""
    *tensors, mask, draw, rate, is_causal, scale = arguments
    if draw is not None:
        return None
    batch = tensors[0].shape[:2]
    if mask is not None:
        mask = mask[(slice(None), *[None] * (5 - mask.ndim))]
        mask = mask.expand(*batch, -1, -1, -1).flatten(0, 1)
    results = op(*(x.flatten(0, 1) for x in tensors), mask, None, rate, is_causal, scale)
    return tuple(x.unflatten(0, batch) for x in results)


register_backward(_attention, _backward, saves=lambda *everything: everything)
register_stacking(_attention, "q k v mask", partial(_as_one_batch, _attention))
register_stacking(
    _attention_backward, "dout out lse q k v mask", partial(_as_one_batch, _attention_backward)
)
