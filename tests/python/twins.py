"""Tern's functions that torch.nn.functional lacks, in plain PyTorch, and the rest of that."""

import torch
import torch.nn.functional as F


def __getattr__(name):
    return getattr(F, name)


def swiglu(gate, up):
    return F.silu(gate) * up


def rope(x, cos, sin, interleaved=False):
    head, rest = x[..., : cos.shape[-1]], x[..., cos.shape[-1] :]
    if interleaved:
        turned = torch.stack([-head[..., 1::2], head[..., ::2]], -1).flatten(-2)
    else:
        first, second = head.chunk(2, -1)
        turned = torch.cat([-second, first], -1)
    return torch.cat([head * cos + turned * sin, rest], -1)


def apply_rotary_pos_emb(
    t, freqs, tensor_format="sbhd", start_positions=None, interleaved=False, cu_seqlens=None
):
    axis = tensor_format.find("b")
    sequences = t.split(cu_seqlens.diff().tolist()) if axis < 0 else t.unbind(axis)
    rotated = []
    for i, x in enumerate(sequences):
        angles = freqs[0 if start_positions is None else start_positions[i] :][: len(x), 0]
        rotated.append(rope(x, angles.cos(), angles.sin(), interleaved).to(t.dtype))
    return torch.cat(rotated) if axis < 0 else torch.stack(rotated, axis)
