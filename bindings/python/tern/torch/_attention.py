"""Scaled dot-product attention."""

from functools import partial
from typing import Annotated, Any

import torch
from torch import Tensor

from .._library import lib
from ._autocast import is_any_autocast, lowered
from ._autograd import Gradients, Needed, Saved
from ._checks import FLOATS, Floats, Indices, needs_gradient, refuse, require
from ._ops import Op, op, register_backward, register_stacking
from ._stream import Stream

WIDEST_HEAD = 256
MASKS = (*FLOATS, torch.bool)
Mask = Annotated[Tensor, MASKS]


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
    if attn_mask is not None:
        refuse(type(attn_mask).__name__ == "CausalBias", "a CausalBias as attn_mask")
        if is_any_autocast():
            (attn_mask,) = lowered(attn_mask)
    return attend(query, key, value, attn_mask, is_causal, dropout_p, scale, enable_gqa)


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
    if is_any_autocast():
        query, key, value = lowered(query, key, value)
    if mask is not None:
        require(MASKS, attn_mask=mask)
        refuse(needs_gradient(mask), "the gradient of attn_mask")
    # Drawn by PyTorch, so that seeding, checkpointing and graph replay work as for its own ops.
    draw = torch.randint(2**62, (1,), device=query.device) if dropout_p else None
    if _are_stacked(query, key, value, enable_gqa):
        return _attention(query, key, value, mask, draw, dropout_p, is_causal, scale)

    require(FLOATS, query=query, key=key, value=value)
    rank = max(query.ndim, key.ndim, value.ndim)
    if min(query.ndim, key.ndim, value.ndim) < 2:
        raise ValueError("query, key and value need at least two axes")
    refuse(max(query.shape[-1], value.shape[-1]) > WIDEST_HEAD, "heads of over 256 channels")
    q, k, v = (_with_rank(x, max(rank, 4)) for x in (query, key, value))
    batch = q.shape[:-3]
    if k.shape[:-3] != batch or v.shape[:-3] != batch:
        batch = torch.broadcast_shapes(batch, k.shape[:-3], v.shape[:-3])
    heads, groups = _count_heads(q.shape[-3], k.shape[-3], v.shape[-3], enable_gqa)
    q, k, v = _stacked(q, batch, heads), _stacked(k, batch, groups), _stacked(v, batch, groups)
    if mask is not None and rank > 4:
        mask = _with_rank(mask, rank)
        mask = _stacked(mask, batch, mask.shape[-3])
    out: Tensor = _attention(q, k, v, mask, draw, dropout_p, is_causal, scale)
    return out if rank == 4 else out.reshape((*batch, *out.shape[1:])[-rank:])


def _are_stacked(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> bool:
    """Whether the op takes them as they are."""
    if query.is_nested or key.is_nested or value.is_nested:
        return False
    q, k, v = query.shape, key.shape, value.shape
    return (
        len(q) == len(k) == len(v) == 4
        and q[0] == k[0] == v[0]
        and k[1] == v[1]
        and (enable_gqa or q[1] == k[1])
        and q[3] <= WIDEST_HEAD
        and v[3] <= WIDEST_HEAD
    )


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
    out: Tensor,
    lse: Tensor | None,
) -> dict[str, Any]:
    return {
        "q": q,
        "k": k,
        "v": v,
        "out": out,
        "lse": lse,
        "mask": mask,
        "randomness": None if draw is None else {"device_counter": draw},
        "dropout_rate": rate,
        "causal": lib.CAUSAL_TOP_LEFT if is_causal else lib.CAUSAL_NONE,
        "scale": scale,
    }


@op("attention", results=1)
def _attention(
    stream: Stream,
    query: Floats,
    key: Floats,
    value: Floats,
    mask: Mask | None,
    draw: Indices | None,
    rate: float,
    is_causal: bool,
    scale: float | None,
    for_backward: bool,
) -> tuple[Tensor, Tensor | None]:
    """The result is laid out as the query is, so that joining its heads again costs no copy."""
    *rows, width = query.shape
    if width == value.shape[-1]:
        out = stream.empty_like(query)
    else:
        out = stream.empty((*rows, value.shape[-1]), query.dtype)
    lse = stream.empty(tuple(rows), torch.float32) if for_backward else None
    stream.attention(**_fields(query, key, value, mask, draw, rate, is_causal, scale, out, lse))
    return out, lse


@op("attention_backward")
def _attention_backward(
    stream: Stream,
    dout: Floats,
    out: Floats,
    lse: Floats,
    q: Floats,
    k: Floats,
    v: Floats,
    mask: Mask | None,
    draw: Indices | None,
    rate: float,
    is_causal: bool,
    scale: float | None,
) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = stream.empty_like(q), stream.empty_like(k), stream.empty_like(v)
    stream.attention_backward(
        forward=_fields(q, k, v, mask, draw, rate, is_causal, scale, out, lse),
        dout=dout,
        dq=dq,
        dk=dk,
        dv=dv,
        deterministic=torch.are_deterministic_algorithms_enabled(),
    )
    return dq, dk, dv


def _saves(needed: Needed, *everything: Any) -> Saved:
    return everything[:7], everything[7:-1]


def _backward(needed: Needed, *arguments: Any) -> Gradients:
    refuse(needed[3], "the gradient of attn_mask")
    return tuple(_attention_backward(*arguments))


def _as_one_batch(count: int, op: Op, *arguments: Any) -> tuple[Tensor | None, ...] | None:
    """Joins vmap's samples to the batch of the `count` tensors before the mask.

    With dropout, each has to be keyed on its own.
    """
    tensors, (mask, draw, *options) = arguments[:count], arguments[count:]
    if draw is not None:
        return None
    batch = tensors[0].shape[:2]
    if mask is not None:
        mask = mask[(slice(None), *[None] * (5 - mask.ndim))]
        mask = mask.expand(*batch, -1, -1, -1).flatten(0, 1)
    outputs = op(*(x.flatten(0, 1) for x in tensors), mask, None, *options)
    return tuple(None if x is None else x.unflatten(0, batch) for x in outputs)


register_backward(_attention, _backward, _saves)
register_stacking(_attention, "query key value mask", partial(_as_one_batch, 3))
register_stacking(_attention_backward, "dout out lse q k v mask", partial(_as_one_batch, 6))
