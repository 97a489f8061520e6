"""Rotary position embedding."""

from typing import Any

import torch
from torch import Tensor

from .._library import lib
from ._autograd import Gradients, Needed, Saved
from ._checks import FLOATS, INDICES, Floats, Indices, needs_gradient, refuse, require
from ._ops import op, register_backward
from ._stream import Stream, View


def rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False) -> Tensor:
    """Rotates the first R channels of x, [B, H, S, D]. The tables broadcast to [B, H, S, R].

    Channel i pairs with i + R / 2 or, if `interleaved`, 2i with 2i + 1.
    """
    if x.ndim == 4 and _are_ready(x, cos, sin):
        return _rope(x, cos, sin, None, None, interleaved)
    require(FLOATS, x=x, cos=cos, sin=sin)
    if x.ndim != 4 or not 1 <= cos.ndim <= 4 or not 1 <= sin.ndim <= 4:
        raise ValueError("x must be [B, H, S, D], and cos and sin must broadcast to it")
    batch, heads, length, width = x.shape
    dtype = torch.promote_types(cos.dtype, sin.dtype)
    tables = [t[(None,) * (4 - t.ndim)].to(dtype) for t in torch.broadcast_tensors(cos, sin)]
    if tables[0].shape[1] == 1:
        cos, sin = (t.squeeze(1).expand(-1, length, -1) for t in tables)
        return _rope(x, cos, sin, None, None, interleaved)
    # Heads with tables of their own are as good as samples.
    cos, sin = (t.expand(batch, heads, length, -1).flatten(0, 1) for t in tables)
    samples = x.reshape(batch * heads, 1, length, width)
    return _rope(samples, cos, sin, None, None, interleaved).reshape(x.shape)


def _are_ready(x: Tensor, cos: Tensor, sin: Tensor) -> bool:
    """Whether the tables are [S, R] or [B, 1, S, R], of one dtype, and so need no views."""
    if x.is_nested or cos.is_nested or sin.is_nested or cos.dtype is not sin.dtype:
        return False
    shape = cos.shape
    is_for_all_heads = len(shape) == 2 or (len(shape) == 4 and shape[1] == 1)
    return is_for_all_heads and shape == sin.shape and shape[-2] == x.shape[2]


def apply_rotary_pos_emb(
    t: Tensor,
    freqs: Tensor,
    tensor_format: str = "sbhd",
    start_positions: Tensor | None = None,
    interleaved: bool = False,
    fused: bool = False,
    cu_seqlens: Tensor | None = None,
    cp_size: int = 1,
    cp_rank: int = 0,
) -> Tensor:
    """As Transformer Engine's. `freqs` are angles, [P, 1, 1, R]. It is fused either way."""
    require(FLOATS, t=t, freqs=freqs)
    require(INDICES, start_positions=start_positions, cu_seqlens=cu_seqlens)
    refuse(cp_size != 1 or cp_rank != 0, "context parallelism")
    refuse(needs_gradient(freqs), "the gradient of freqs")
    if tensor_format not in ("sbhd", "bshd", "thd"):
        raise ValueError(f"tensor_format is {tensor_format!r}; expected 'sbhd', 'bshd' or 'thd'")
    if (tensor_format == "thd") != (cu_seqlens is not None):
        raise ValueError("cu_seqlens goes with tensor_format='thd', which needs it")
    if t.ndim != len(tensor_format) or freqs.ndim != 4 or freqs.shape[1:3] != (1, 1):
        raise ValueError(f"t must be {tensor_format} and freqs [P, 1, 1, R]")

    def rotate(bshd: Tensor) -> Tensor:
        x, angles = bshd.transpose(1, 2), freqs[:, 0, 0]
        return _rope(x, angles, None, start_positions, cu_seqlens, interleaved).transpose(1, 2)

    if tensor_format == "thd":
        return rotate(t.unsqueeze(0)).squeeze(0)
    return rotate(t) if tensor_format == "bshd" else rotate(t.transpose(0, 1)).transpose(0, 1)


def _table(stream: Stream, table: Tensor | None) -> View:
    """Without its axis of heads."""
    if table is None or table.ndim < 4:
        return table
    batch, _, length, width = table.shape
    return stream.reshaped(table, (batch, length, width))


def _fields(
    stream: Stream,
    x: Tensor | None,
    table: Tensor,
    sin: Tensor | None,
    offsets: Tensor | None,
    starts: Tensor | None,
    interleaved: bool,
) -> dict[str, Any]:
    """`table` holds cosines or, if there is no `sin`, angles."""
    return {
        "q": x,
        "angles" if sin is None else "cos": _table(stream, table),
        "sin": _table(stream, sin),
        "offsets": offsets,
        "sequence_starts": starts,
        "rotated": table.shape[-1],
        "pairs": lib.ROPE_ADJACENT if interleaved else lib.ROPE_HALF_SPLIT,
    }


@op("rope")
def _rope(
    stream: Stream,
    x: Floats,
    table: Floats,
    sin: Floats | None,
    offsets: Indices | None,
    starts: Indices | None,
    interleaved: bool,
) -> Tensor:
    out = stream.empty_like(x)
    stream.rope(q_out=out, **_fields(stream, x, table, sin, offsets, starts, interleaved))
    return out


@op("rope_backward")
def _rope_backward(
    stream: Stream,
    dout: Floats,
    x: Floats | None,
    table: Floats,
    sin: Floats | None,
    offsets: Indices | None,
    starts: Indices | None,
    interleaved: bool,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """x is given if the tables' gradients are needed."""
    dx, dcos, dsin = stream.empty_like(dout), None, None
    if x is not None:
        dcos, dsin = stream.dense_like(table), stream.dense_like(table)
    forward = _fields(stream, x, table, sin, offsets, starts, interleaved)
    stream.rope_backward(
        forward=forward, dq_out=dout, dq=dx, dcos=_table(stream, dcos), dsin=_table(stream, dsin)
    )
    return dx, dcos, dsin


def _saves(needed: Needed, out: Tensor, x: Tensor, *rest: Any) -> Saved:
    return (x if needed[1] or needed[2] else None, *rest[:-1]), rest[-1:]


def _backward(needed: Needed, *arguments: Any) -> Gradients:
    refuse(needed[1] and arguments[3] is None, "the gradient of freqs")
    return tuple(_rope_backward(*arguments))


register_backward(_rope, _backward, _saves)
