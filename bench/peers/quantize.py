"""The suite `quantize`. PyTorch has no such op, so these are the formulas, for it to compile."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from workload import Function, Workload, function, passes

BIG, NARROW = (16384, 8192), (16384, 2048)


def fp8(block: tuple[int, int], x: Tensor) -> tuple[Tensor, ...]:
    """A scale for each block. One of no columns has all of them."""
    rows, columns = block[0], block[1] or x.shape[1]
    blocks = x.float().reshape(x.shape[0] // rows, rows, -1, columns)
    scale = (blocks.abs().amax((1, 3), keepdim=True) / 448).clamp(min=2**-126)
    return (blocks / scale).to(torch.float8_e4m3fn).reshape(x.shape).contiguous(), scale


def both_ways(block: tuple[int, int], x: Tensor) -> tuple[Tensor, ...]:
    return *fp8(block, x), *fp8(block, x.T)


def int4(x: Tensor) -> tuple[Tensor, ...]:
    groups = x.float().unflatten(1, (-1, 128))
    low, high = groups.aminmax(dim=2, keepdim=True)
    scale = ((high.clamp(min=0) - low.clamp(max=0)) / 15).clamp(min=2**-126)
    zero_point = (-low.clamp(max=0) / scale).round() - 8
    values = (groups / scale + zero_point).round().clamp(-8, 7)
    return values.to(torch.int8), scale, zero_point.to(torch.int8)


def swiglu(then: Function, gate: Tensor, up: Tensor) -> object:
    return then(F.silu(gate) * up)


def dswiglu(then: Function, gate: Tensor, up: Tensor, dout: Tensor) -> object:
    dgate = torch.ops.aten.silu_backward(dout * up, gate)
    return then(torch.cat((dgate, dout * F.silu(gate)), 1))


def rms_norm(then: Function, x: Tensor, residual: Tensor, weight: Tensor) -> object:
    h = x + residual
    return h, then(F.rms_norm(h, weight.shape, weight, 1e-5))


def row(name: str, f: Function, *shapes: tuple[int, ...]) -> Workload:
    return passes(f"quantize_{name}", "fwd", partial(function, f, shapes))[0]


ROWS, GROUPS_BOTH = partial(fp8, (1, 0)), partial(both_ways, (1, 128))

QUANTIZE = [
    row("rows", ROWS, BIG),
    row("rows_both", partial(both_ways, (1, 0)), BIG),
    row("groups", partial(fp8, (1, 128)), BIG),
    row("groups_both", GROUPS_BOTH, BIG),
    row("blocks_both", partial(both_ways, (128, 128)), BIG),
    row("int4", int4, BIG),
    row("swiglu_rows", partial(swiglu, ROWS), BIG, BIG),
    row("swiglu_groups_both", partial(swiglu, GROUPS_BOTH), BIG, BIG),
    row("dswiglu_groups_both", partial(dswiglu, GROUPS_BOTH), BIG, BIG, BIG),
    row("rmsnorm_rows", partial(rms_norm, ROWS), NARROW, NARROW, NARROW[1:]),
    row("rmsnorm_groups_both", partial(rms_norm, GROUPS_BOTH), NARROW, NARROW, NARROW[1:]),
]
