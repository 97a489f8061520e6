"""PyTorch's scaled_dot_product_attention."""

import torch
from torch import Tensor

from ._attention_ops import (
    BY_HEAD,
    MASKS,
    TOP_LEFT,
    WIDEST_HEAD,
    WIDEST_LATENT_HEAD,
    Options,
    attend,
    draw_for,
)
from ._autocast import is_any_autocast, lowered
from ._checks import FLOATS, needs_gradient, refuse, require
from ._plain_attention import attend_plainly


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
    """As torch.nn.functional's, for heads of up to 512 channels."""
    if attn_mask is not None:
        refuse(type(attn_mask).__name__ == "CausalBias", "a CausalBias as attn_mask")
        require(MASKS, attn_mask=attn_mask)
    if is_any_autocast():
        query, key, value, attn_mask = lowered(query, key, value, attn_mask)
    shape, causal = None, TOP_LEFT if is_causal else 0
    if not are_stacked(query, key, value, enable_gqa):
        query, key, value, attn_mask, shape = stack(query, key, value, attn_mask, enable_gqa)
    out: Tensor
    if attn_mask is None and not dropout_p:
        out = attend_plainly(query, key, value, causal, scale, BY_HEAD)
    else:
        draw, options = draw_for(dropout_p, query), Options(attn_mask, causal=causal)
        out, _ = attend(
            query, key, value, None, draw, *options, dropout_p, scale, 0.0, BY_HEAD, False
        )
    return out if shape is None else out.reshape(shape)


def stack(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, enable_gqa: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, tuple[int, ...]]:
    """Broadcasts the tensors to [B, H, S, D]. Also gives the shape for their result."""
    require(FLOATS, query=query, key=key, value=value)
    rank = max(query.ndim, key.ndim, value.ndim)
    if min(query.ndim, key.ndim, value.ndim) < 2:
        raise ValueError("query, key and value need at least two axes")
    is_too_wide = query.shape[-1] > WIDEST_LATENT_HEAD or value.shape[-1] > WIDEST_HEAD
    refuse(is_too_wide, f"heads of over {WIDEST_HEAD} channels")
    if query.shape[-1] > WIDEST_HEAD and any(needs_gradient(x) for x in (query, key, value, mask)):
        refuse(True, f"gradients with heads of over {WIDEST_HEAD} channels")
    q, k, v = (_with_rank(x, max(rank, 4)) for x in (query, key, value))
    batch = q.shape[:-3]
    if k.shape[:-3] != batch or v.shape[:-3] != batch:
        batch = torch.broadcast_shapes(batch, k.shape[:-3], v.shape[:-3])
    heads, groups = _count_heads(q.shape[-3], k.shape[-3], v.shape[-3], enable_gqa)
    q, k, v = _stacked(q, batch, heads), _stacked(k, batch, groups), _stacked(v, batch, groups)
    if mask is not None and rank > 4:
        mask = _with_rank(mask, rank)
        mask = _stacked(mask, batch, mask.shape[-3])
    return q, k, v, mask, (*batch, heads, q.shape[2], v.shape[3])[-rank:]


def are_stacked(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> bool:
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
