"""The suites `rope` and `rope_sweep`."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from workload import COMPILED, Problem, Workload, Wrap, and_whole, function, leaf, passes


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat((-high, low), -1) * sin


def tables(positions: Tensor, d: int, theta: float) -> list[Tensor]:
    exponents = -torch.arange(0, d, 2, device=positions.device).float() / d
    angles = positions.float()[:, None] * theta**exponents
    return [torch.cat((t, t), -1).bfloat16() for t in (angles.cos(), angles.sin())]


def heads(x: Tensor, d: int, copies: int = 1) -> Tensor:
    """[B, S, G * D] as [B, G * copies, S, D]."""
    x = x.unflatten(-1, (-1, d)).transpose(1, 2)
    return x if copies == 1 else x[:, :, None].expand(-1, -1, copies, -1, -1).flatten(1, 2)


def split_groups(qkv: Tensor, h: int, g: int, d: int) -> list[Tensor]:
    """A token's row is [G][H / G + 2][D]: a group's queries, its key, its value."""
    parts = qkv.unflatten(-1, (g, h // g + 2, d)).permute(0, 2, 3, 1, 4).split((h // g, 1, 1), 2)
    return [t.expand(-1, -1, h // g, -1, -1).flatten(1, 2) for t in parts]


def llama(seq: int, groups: int, wrap: Wrap) -> Problem:
    def f(qkv: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, ...]:
        q, k, _ = split_groups(qkv, 32, groups, 128)
        return rotate(q, cos, sin), rotate(k, cos, sin)

    qkv = leaf(2, seq, (32 + 2 * groups) * 128)
    return Problem(wrap(f), [qkv, torch.randn(seq, 128), torch.randn(seq, 128)])


def expand(q: Tensor, k: Tensor, v: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, ...]:
    copies = q.shape[-1] // k.shape[-1]
    return (
        rotate(heads(q, 128), cos, sin),
        rotate(heads(k, 128, copies), cos, sin),
        heads(v, 128, copies),
    )


def phi3(wrap: Wrap) -> Problem:
    def f(qkv: Tensor, positions: Tensor) -> tuple[Tensor, ...]:
        q, k, v = (heads(t, 96) for t in qkv.chunk(3, -1))
        cos, sin = tables(positions, 96, 1e4)
        return rotate(q, cos, sin), rotate(k, cos, sin), v

    return Problem(wrap(f), [leaf(1, 8192, 9216), torch.arange(8192)])


def mistral_nemo(wrap: Wrap) -> Problem:
    def f(q: Tensor, k: Tensor, v: Tensor, positions: Tensor) -> tuple[Tensor, ...]:
        return expand(q, k, v, *tables(positions, 128, 1e6))

    return Problem(wrap(f), [*(leaf(1, 4096, n) for n in (4096, 1024, 1024)), torch.arange(4096)])


QWEN2_SHAPES = [(1, 4096, 3584), (1, 4096, 512), (1, 4096, 512), (4096, 128), (4096, 128)]

EXECUTORS = and_whole(COMPILED)

MODELS = [
    *passes("rope_llama_2_7b", "fwd bwd", partial(llama, 4096, 32), EXECUTORS),
    *passes("rope_llama_3_8b", "fwd bwd", partial(llama, 8192, 8), EXECUTORS),
    *passes("rope_qwen2", "fwd bwd", partial(function, expand, QWEN2_SHAPES), EXECUTORS),
    *passes("rope_phi3", "fwd bwd", phi3, EXECUTORS),
    *passes("rope_mistral_nemo", "fwd bwd", mistral_nemo, EXECUTORS),
]


def rotate_by_angles(x: Tensor, angles: Tensor) -> Tensor:
    cos, sin, rotated = angles.cos().half(), angles.sin().half(), angles.shape[-1]
    if rotated == x.shape[-1]:
        return rotate(x, cos, sin)
    return torch.cat((rotate(x[..., :rotated], cos, sin), x[..., rotated:]), -1)


@dataclass(frozen=True)
class Sweep:
    """The output and both gradients lie in memory as the input does."""

    seq: int = 4096
    batch: int = 16
    heads: int = 32
    head_size: int = 128
    percent: int = 100
    margin: int = 0
    layout: str = "sbhd"

    def __call__(self, wrap: Wrap) -> Problem:
        f, tokens = wrap(rotate_by_angles), self.seq - self.margin
        angles = torch.randn(self.seq, 1, 1, self.head_size * self.percent // 100).float()[:tokens]
        if self.layout == "sbhd":
            x = leaf(tokens, self.batch, self.heads, self.head_size, dtype=torch.half)
            return Problem(f, [x, angles])
        x = leaf(self.batch, tokens, self.heads, self.head_size, dtype=torch.half)
        if self.layout == "bshd":
            return Problem(f, [x, angles[:, 0]])
        # The free views stay outside the compiled part, which would copy a strided gradient.
        return Problem(
            lambda swapped, table: f(swapped.transpose(0, 1), table).transpose(0, 1),
            [x.detach().transpose(0, 1).requires_grad_(), angles[:, 0]],
            gradient_of=torch.randn_like,
        )


POINTS = {
    "default": Sweep(),
    **{f"s{n}": Sweep(seq=n) for n in (512, 1024, 2048)},
    **{f"d{n}": Sweep(head_size=n) for n in (256, 512)},
    "percent50": Sweep(percent=50),
    **{f"b{n}": Sweep(batch=n) for n in (2, 4, 8)},
    **{f"h{n}": Sweep(heads=n) for n in (8, 16, 64)},
    **{f"margin{n}": Sweep(margin=n) for n in (10, 33, 77)},
    **{layout: Sweep(layout=layout) for layout in ("bshd", "swapped")},
}

SWEEP: list[Workload] = [
    row for name, point in POINTS.items() for row in passes(f"rope_sweep_{name}", "grad", point)
]
