"""Attention as tern/attention.h defines it, in plain PyTorch."""

from itertools import pairwise

import torch


def attention(
    q,
    k,
    v,
    causal=None,
    window=(-1, -1),
    mask=None,
    scale=None,
    softcap=0,
    alibi_slopes=None,
    sinks=None,
    score=lambda s: s,
):
    """Of [..., H, S, D]. Gives out and lse."""
    k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], -3) for x in (k, v))
    m, n = q.shape[-2], k.shape[-2]
    ahead = torch.arange(n) - torch.arange(m)[:, None] - (0 if causal == "top_left" else n - m)
    s = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    if softcap:
        s = softcap * torch.tanh(s / softcap)
    if alibi_slopes is not None:
        s = s - alibi_slopes.cpu()[..., None, None] * ahead.abs()
    s, (left, right) = score(s), (window[0], 0 if causal else window[1])
    hidden = (ahead < -left) & (left >= 0) | (ahead > right) & (right >= 0)
    if mask is not None:
        s, hidden = (s, hidden | ~mask.cpu()) if mask.dtype == torch.bool else (s + mask, hidden)
    powers = s.exp().masked_fill(hidden, 0)
    total = powers.sum(-1) + (0 if sinks is None else sinks.exp()[:, None])
    safe = total.where(total > 0, 1)
    return powers / safe[..., None] @ v, safe.log().masked_fill(total == 0, -torch.inf)


def by_token(q, k, v, **options):
    """Of [..., S, H, D]."""
    out, lse = attention(*(x.transpose(-3, -2) for x in (q, k, v)), **options)
    return out.transpose(-3, -2), lse


def cut(x, starts):
    return [x[start:stop] for start, stop in pairwise(starts)]


def packed(qs, ks, vs, alibi_slopes=None, **options):
    """Of lists of [S, H, D]. lse is [H, T]."""
    slopes = [None] * len(qs) if alibi_slopes is None else alibi_slopes.expand(len(qs), -1)
    each = zip(qs, ks, vs, slopes, strict=True)
    outs, lses = zip(*(by_token(*x, alibi_slopes=s, **options) for *x, s in each), strict=True)
    return torch.cat(outs), torch.cat(lses, -1)


def from_pages(pool, table, counts):
    """A list of each sequence's [S, G, D]."""
    size = pool.shape[1]
    rows = zip(table, counts, strict=True)
    return [pool[row[: -(-count // size)]].flatten(0, 1)[:count] for row, count in rows]


def rotated(x, cos, sin, positions, interleaved):
    """Of [S, H, D], by tables with an entry for each pair."""
    cos, sin = (t.cpu().double()[positions][:, None] for t in (cos, sin))
    width = 2 * cos.shape[-1]
    pairs = x[..., :width].unflatten(-1, (-1, 2) if interleaved else (2, -1))
    axis = -1 if interleaved else -2
    a, b = pairs.unbind(axis)
    turned = torch.stack([a * cos - b * sin, b * cos + a * sin], axis).flatten(-2)
    return torch.cat([turned, x[..., width:]], -1)
