"""The suite `rows`, of memory-bound ops, and `copy`, which shows their ceiling."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from models import gpt2_optimizer
from workload import EAGER, Problem, Workload, Wrap, function, leaf, module, passes

BIG = (16384, 4096)


def gelu(x: Tensor) -> Tensor:
    return F.gelu(x, approximate="tanh")


def cross_entropy(rows: int, classes: int, labels_below: int, wrap: Wrap) -> Problem:
    labels = torch.randint(labels_below, (rows,))
    return Problem(wrap(F.cross_entropy), [leaf(rows, classes), labels])


def embedding(wrap: Wrap) -> Problem:
    return Problem(wrap(F.embedding), [torch.randint(32000, (16384,)), leaf(32000, 4096)])


def norms(rows: int, width: int) -> list[Workload]:
    rms, layer = partial(nn.RMSNorm, width, 1e-5), partial(nn.LayerNorm, width)
    return [
        *passes(f"rows_rmsnorm_{width}", "fwd bwd", partial(module, rms, (rows, width))),
        *passes(f"rows_layer_norm_{width}", "fwd bwd", partial(module, layer, (rows, width))),
    ]


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return F.silu(gate) * up


def concatenate(a: Tensor, b: Tensor) -> Tensor:
    return torch.cat((a, b), -1)


ROWS = [
    *norms(*BIG),
    *norms(65536, 768),
    *norms(4096, 16384),
    *passes("rows_cross_entropy_50257", "grad", partial(cross_entropy, 4096, 50257, 50257)),
    *passes("rows_cross_entropy_128256", "grad", partial(cross_entropy, 4096, 128256, 128256)),
    *passes("rows_gelu", "fwd bwd", partial(function, gelu, [BIG])),
    *passes("rows_swiglu", "fwd bwd", partial(function, swiglu, [BIG, BIG])),
    *passes("rows_softmax", "fwd bwd", partial(function, lambda x: x.softmax(-1), [BIG])),
    *passes("rows_dropout", "fwd", partial(function, lambda x: F.dropout(x, 0.1), [BIG])),
    *passes("rows_transpose", "fwd", partial(function, lambda x: x.T.contiguous(), [BIG])),
    *passes("rows_concatenate", "fwd", partial(function, concatenate, [(524288, 64)] * 2)),
    *passes("rows_embedding", "fwd bwd", embedding),
    Workload("rows_adamw", partial(gpt2_optimizer, with_model=False), EAGER),
]


def copy(megabytes: int, _: Wrap) -> Problem:
    """Reads plus writes `megabytes`, with a kernel: copy_() would go to the driver."""
    tensors = [torch.randn(megabytes * 250_000) for _ in range(2)]
    return Problem(lambda a, b: torch.neg(a, out=b), tensors)


COPIES = [
    row
    for megabytes in (16, 64, 256, 2048)
    for row in passes(f"copy_{megabytes}mb", "fwd", partial(copy, megabytes), EAGER)
]
