"""FlashAttention 2's functions, with their signatures and meaning, on any device that Tern runs on.

Tensors are [B, S, H, D], or [T, H, D] in the varlen forms. The causal corner is the bottom right.
"""

from typing import Any

import torch
from torch import Tensor

from .torch._attention import check_layout
from .torch._attention_ops import (
    BOTTOM_RIGHT,
    BY_TOKEN,
    UNLIMITED,
    Options,
    append_and_attend,
    attend,
    by_head,
    draw_for,
    rope_fields,
)
from .torch._checks import Floats, Indices, refuse
from .torch._ops import op
from .torch._plain_attention import attend_plainly
from .torch._stream import Stream

__all__ = [
    "flash_attn_func",
    "flash_attn_kvpacked_func",
    "flash_attn_qkvpacked_func",
    "flash_attn_varlen_func",
    "flash_attn_varlen_kvpacked_func",
    "flash_attn_varlen_qkvpacked_func",
    "flash_attn_with_kvcache",
]

_ROUNDING = 128  # of the lengths in S_dmask's shape


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """Gives out or, with `return_attn_probs`, out, softmax_lse as [B, H, Sq], and S_dmask."""
    if not q.ndim == k.ndim == v.ndim == 4:
        check_layout("bshd", q=q, k=k, v=v)
    is_plain = not (dropout_p or softcap or deterministic or return_attn_probs)
    if is_plain and alibi_slopes is None and window_size == (-1, -1):
        return attend_plainly(q, k, v, BOTTOM_RIGHT if causal else 0, softmax_scale, BY_TOKEN)
    options = _options(causal, window_size, alibi_slopes, deterministic=deterministic)
    longest = (q.shape[1], k.shape[1]) if return_attn_probs else None
    return _attend(q, k, v, options, dropout_p, softmax_scale, softcap, longest)


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: Tensor | None = None,
) -> Any:
    """softmax_lse is [H, T]. With `block_table`, k and v are pools of pages, [P, page, G, D]."""
    if block_table is None:
        if not q.ndim == k.ndim == v.ndim == 3:
            check_layout("thd", q=q, k=k, v=v)
        keys = dict(key_starts=cu_seqlens_k)
    else:
        check_layout("thd", q=q)
        check_layout("bshd", k=k, v=v)
        keys = dict(key_counts=cu_seqlens_k.diff(), page_table=block_table)
    options = _options(
        causal,
        window_size,
        alibi_slopes,
        deterministic=deterministic,
        query_starts=cu_seqlens_q,
        **keys,
    )
    longest = (max_seqlen_q, max_seqlen_k) if return_attn_probs else None
    return _attend(q, k, v, options, dropout_p, softmax_scale, softcap, longest)


def flash_attn_qkvpacked_func(
    qkv: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """qkv is [B, S, 3, H, D]."""
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic
    q, k, v = _parts("qkv", qkv, 2, 3)
    return flash_attn_func(q, k, v, *options, return_attn_probs)


def flash_attn_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """kv is [B, Sk, 2, G, D]."""
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic
    k, v = _parts("kv", kv, 2, 2)
    return flash_attn_func(q, k, v, *options, return_attn_probs)


def flash_attn_varlen_qkvpacked_func(
    qkv: Tensor,
    cu_seqlens: Tensor,
    max_seqlen: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """qkv is [T, 3, H, D]."""
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic
    q, k, v = _parts("qkv", qkv, 1, 3)
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *options, return_attn_probs
    )


def flash_attn_varlen_kvpacked_func(
    q: Tensor,
    kv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> Any:
    """kv is [Tk, 2, G, D]."""
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic
    k, v = _parts("kv", kv, 1, 2)
    return flash_attn_varlen_func(
        q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, *options, return_attn_probs
    )


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: int | Tensor | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> Any:
    """First writes k and v into the caches, behind each sequence's `cache_seqlens` tokens."""
    check_layout("bshd", q=q, k_cache=k_cache, v_cache=v_cache, k=k, v=v)
    if (k is None) != (v is None) or (k is not None and cache_seqlens is None):
        raise ValueError("k and v go together, and cache_seqlens must say where they go")
    if (rotary_cos is None) != (rotary_sin is None) or (rotary_cos is not None and k is None):
        raise ValueError("rotary_cos and rotary_sin go together, and need k and v")
    if block_table is not None and cache_batch_idx is not None:
        raise ValueError("block_table and cache_batch_idx both say where the keys are; give one")

    samples, room = q.shape[0], k_cache.shape[1]
    if cache_seqlens is not None and not isinstance(cache_seqlens, Tensor):
        cache_seqlens = torch.full((samples,), cache_seqlens, dtype=torch.int32, device=q.device)
    if cache_batch_idx is not None:  # each row of the cache is a page
        block_table = cache_batch_idx[:, None]
    elif block_table is not None:
        room *= block_table.shape[-1]
    elif k_cache.shape[0] != samples:
        k_cache, v_cache = k_cache[:samples], v_cache[:samples]
    mask = None
    if cache_leftpad is not None:
        mask = torch.arange(room, device=q.device) >= cache_leftpad[:, None, None, None]
    options = _options(
        causal,
        window_size,
        alibi_slopes,
        mask=mask,
        key_counts=cache_seqlens,
        page_table=block_table,
        batch_invariant=num_splits == 1,  # which is what programs ask for by it
    )
    rest = (None, None, *options, 0.0, softmax_scale, max(softcap, 0.0), BY_TOKEN, True)
    if k is None or v is None:
        out, lse = attend(q, k_cache, v_cache, *rest)
    else:
        is_ordered = causal or max(window_size) >= 0
        rotary = rotary_cos, rotary_sin, rotary_interleaved, cache_seqlens, is_ordered
        tensors = q, k_cache, v_cache, k, v
        if not torch.is_grad_enabled():
            out, lse = _append(*tensors, *rotary, rest)
        else:
            with torch.no_grad():
                out, lse = _append(*tensors, *rotary, rest)
            if any(x.requires_grad for x in tensors):
                out = _NoBackward.apply(out, *tensors)
    return (out, _as_theirs(lse)) if return_softmax_lse else out


def _append(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor,
    v: Tensor,
    cos: Tensor | None,
    sin: Tensor | None,
    interleaved: bool,
    positions: Tensor | None,
    is_ordered: bool,
    rest: tuple[Any, ...],
) -> Any:
    """Queries that are neither causal nor in a window all have the first new position."""
    if cos is not None and (q.shape[1] != k.shape[1] or (q.shape[1] > 1 and not is_ordered)):
        heads = q if is_ordered else q.flatten(1, 2)[:, None]
        q = _rotate(heads, cos, sin, positions, interleaved).view(q.shape)
        k, cos, sin = _rotate(k, cos, sin, positions, interleaved), None, None
    return append_and_attend(k, v, cos, sin, interleaved, q, k_cache, v_cache, *rest)


@op("rope_from")
def _rotate(
    stream: Stream, x: Floats, cos: Floats, sin: Floats, offsets: Indices, interleaved: bool
) -> Tensor:
    out = stream.dense_like(x)
    fields = rope_fields(cos, sin, interleaved)
    stream.rope(q=by_head(stream, x), q_out=by_head(stream, out), offsets=offsets, **fields)
    return out


class _NoBackward(torch.autograd.Function):
    """A program may decode without torch.no_grad(). But it must not take None for a gradient."""

    @staticmethod
    def forward(ctx: Any, out: Tensor, *inputs: Tensor) -> Tensor:
        return out.clone()

    @staticmethod
    def backward(ctx: Any, *douts: Tensor) -> None:
        refuse(True, "gradients through flash_attn_with_kvcache's append; use torch.no_grad()")


def _parts(name: str, x: Tensor, axis: int, count: int) -> tuple[Tensor, ...]:
    if x.ndim != axis + 3 or x.shape[axis] != count:
        expected = f"[{'B, S' if axis == 2 else 'T'}, {count}, H, D]"
        raise ValueError(f"{name} has shape {list(x.shape)}; expected {expected}")
    return x.unbind(axis)


def _options(causal: bool, window: tuple[int, int], slopes: Tensor | None, **more: Any) -> Options:
    return Options(
        causal=BOTTOM_RIGHT if causal else 0,
        window_left=max(window[0], UNLIMITED),
        window_right=max(window[1], UNLIMITED),
        alibi_slopes=slopes,
        **more,
    )


def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    options: Options,
    rate: float,
    scale: float | None,
    softcap: float,
    longest: tuple[int, int] | None,
) -> Any:
    """`longest`, of the queries and of the keys, asks for all three results."""
    draw, softcap, with_lse = draw_for(rate, q), max(softcap, 0.0), longest is not None
    out, lse = attend(q, k, v, None, draw, *options, rate, scale, softcap, BY_TOKEN, with_lse)
    if longest is None:
        return out
    if not rate:
        return out, _as_theirs(lse), q.new_empty(0)
    refuse(options.page_table is not None, "return_attn_probs with dropout and a block_table")
    q, k = q.detach(), k.detach()
    columns = _rounded(longest[1])
    weights, kept = (
        _weights(q, k, columns, draw, options, one, scale, softcap) for one in (0.0, rate)
    )
    signed = torch.where(kept > 0, weights, -weights)
    return out, _as_theirs(lse), _by_sequence(signed, options.query_starts, _rounded(longest[0]))


def _as_theirs(lse: Tensor) -> Tensor:
    """A query with no key has +infinity there."""
    return lse.nan_to_num(torch.nan, torch.inf, torch.inf)


def _rounded(length: int) -> int:
    return max((length + _ROUNDING - 1) // _ROUNDING, 1) * _ROUNDING


def _weights(
    q: Tensor, k: Tensor, columns: int, draw: Tensor | None, options: Options, *scalars: Any
) -> Tensor:
    """[..., Sq, H, columns]: attention gives its weights if the values are an identity."""
    places = torch.arange(k.shape[-3], device=k.device)
    if (starts := options.key_starts) is not None:
        places = places - starts[torch.searchsorted(starts, places, right=True) - 1]
    parts = []
    for first in range(0, columns, _ROUNDING):
        is_own = places[:, None, None] == torch.arange(first, first + _ROUNDING, device=k.device)
        v = is_own.to(k.dtype).expand(*k.shape[:-1], -1)
        parts.append(attend(q, k, v, None, draw, *options, *scalars, BY_TOKEN, False)[0])
    return torch.cat(parts, -1)


def _by_sequence(weights: Tensor, starts: Tensor | None, rows: int) -> Tensor:
    """[N, H, rows, columns], with zeros after a sequence's queries."""
    if starts is None:
        starts = torch.arange(len(weights) + 1, device=weights.device) * weights.shape[1]
        weights = weights.flatten(0, 1)
    tokens = starts[:-1, None] + torch.arange(rows, device=weights.device)
    padded = torch.nn.functional.pad(weights, (0, 0, 0, 0, 0, 1))
    return padded[tokens.where(tokens < starts[1:, None], -1)].transpose(1, 2).contiguous()
