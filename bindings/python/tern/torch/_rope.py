"""Rotary position embedding."""

from typing import Any

import torch
from torch import Tensor

from .._structs import ROPE_ADJACENT, ROPE_HALF_SPLIT
from ._autograd import Gradients, register_backward
from ._checks import FLOATS, INDICES, needs_gradient, refuse, require
from ._ops import op
from ._run import run


def rope(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False) -> Tensor:
    """Rotates the first R channels of x, [B, H, S, D]. The tables broadcast to [B, H, S, R].

    Channel i pairs with i + R / 2 or, if `interleaved`, 2i with 2i + 1.
    """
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


def _fields(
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
        "angles" if sin is None else "cos": table,
        "sin": sin,
        "offsets": offsets,
        "sequence_starts": starts,
        "rotated": table.shape[-1],
        "pairs": ROPE_ADJACENT if interleaved else ROPE_HALF_SPLIT,
    }


def _gradients(
    dout: Tensor, x: Tensor | None, table: Tensor, *_: object
) -> tuple[Tensor, Tensor, Tensor]:
    """Without x, those of the tables are not wanted, and are empty."""
    shape = (0,) if x is None else table.shape
    return torch.empty_like(dout), table.new_empty(shape), table.new_empty(shape)


@op("rope", fake=lambda x, *_: torch.empty_like(x))
def _rope(
    x: Tensor,
    table: Tensor,
    sin: Tensor | None,
    offsets: Tensor | None,
    starts: Tensor | None,
    interleaved: bool,
) -> Tensor:
    out = torch.empty_like(x)
    run("rope", x.device, _fields(x, table, sin, offsets, starts, interleaved), q_out=out)
    return out


@op("rope_backward", fake=_gradients)
def _rope_backward(
    dout: Tensor,
    x: Tensor | None,
    table: Tensor,
    sin: Tensor | None,
    offsets: Tensor | None,
    starts: Tensor | None,
    interleaved: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    dx, dcos, dsin = _gradients(dout, x, table)
    fields = dict(forward=_fields(x, table, sin, offsets, starts, interleaved), dq_out=dout)
    of_tables = {} if x is None else dict(dcos=dcos, dsin=dsin)
    run("rope_backward", dout.device, fields, dq=dx, **of_tables)
    return dx, dcos, dsin


def _saves(out: Tensor, x: Tensor, table: Tensor, sin: Tensor | None, *rest: Any) -> list[Any]:
    tables_learn = table.requires_grad or (sin is not None and sin.requires_grad)
    return [x if tables_learn else None, table, sin, *rest]


def _backward(needed: tuple[bool, ...], *arguments: Any) -> Gradients:
    refuse(needed[1] and arguments[3] is None, "the gradient of freqs")
    return tuple(_rope_backward(*arguments))


register_backward(_rope, _backward, _saves)
