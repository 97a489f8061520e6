"""The suite `widths`, beside QuACK and Liger."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rows import cross_entropy
from workload import EAGER, Call, Problem, Workload, Wrap, function, leaf, module, passes, with_peer

ELEMENTS, TOKENS = 1 << 26, 8192
LIGER_WIDEST = 65536  # of its norms and softmax
EPSILON = 1e-5
Shape = tuple[int, int]


def quack_rms_norm(shape: Shape, _: Wrap) -> Problem:
    from quack.rmsnorm import rmsnorm

    return Problem(partial(rmsnorm, eps=EPSILON), [leaf(*shape), leaf(shape[1])])


class QuackLayerNorm(torch.autograd.Function):
    """QuACK has both kernels, but no Function."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Any:
        from quack.rmsnorm import layernorm_fwd

        out, rstd, mean = layernorm_fwd(x, weight, bias, EPSILON, True, True)
        ctx.save_for_backward(x, weight, rstd, mean)
        return out

    @staticmethod
    def backward(ctx: Any, *douts: Tensor) -> Any:
        from quack.rmsnorm import layernorm_bwd

        x, weight, rstd, mean = ctx.saved_tensors
        return layernorm_bwd(x, weight, douts[0], rstd, mean, has_bias=True)


def quack_layer_norm(shape: Shape, _: Wrap) -> Problem:
    vectors = [leaf(shape[1], dtype=torch.float32) for _ in range(2)]  # it takes no other dtype
    return Problem(QuackLayerNorm.apply, [leaf(*shape), *vectors])


def quack_softmax(shape: Shape, _: Wrap) -> Problem:
    from quack.softmax import softmax

    return Problem(softmax, [leaf(*shape)])


def quack_loss(shape: Shape, with_gradient: bool, _: Wrap) -> Call:
    """Its one kernel for loss and gradient, which is faster than its Function's two."""
    from quack.cross_entropy import cross_entropy_fwd

    logits, labels = torch.randn(shape), torch.randint(shape[1], shape[:1])

    def call() -> Tensor:
        out = cross_entropy_fwd(logits, labels, return_dx=with_gradient)
        loss: Tensor = out[0] if with_gradient else out
        return loss.mean()

    return call


def liger(name: str, shape: Shape, vectors: int, *options: object) -> Callable[[Wrap], Problem]:
    def make(_: Wrap) -> Problem:
        from liger_kernel.transformers import functional

        inputs = [leaf(*shape), *(leaf(shape[1]) for _ in range(vectors))]
        return Problem(lambda *xs: getattr(functional, name)(*xs, *options), inputs)

    return make


def liger_loss(shape: Shape, _: Wrap) -> Problem:
    from liger_kernel.transformers.functional import liger_cross_entropy

    return Problem(liger_cross_entropy, [leaf(*shape), torch.randint(shape[1], shape[:1])])


def of_width(width: int) -> list[Workload]:
    shape = (ELEMENTS // width, width)
    rows = []
    for name, plain, quack, ligers in (
        (
            "rmsnorm",
            partial(module, partial(nn.RMSNorm, width, EPSILON), shape),
            quack_rms_norm,
            liger("liger_rms_norm", shape, 1, EPSILON),
        ),
        (
            "layer_norm",
            partial(module, partial(nn.LayerNorm, width), shape),
            quack_layer_norm,
            liger("liger_layer_norm", shape, 2, EPSILON),
        ),
        (
            "softmax",
            partial(function, lambda x: x.softmax(-1), [shape]),
            quack_softmax,
            liger("liger_softmax", shape, 0),
        ),
    ):
        both = passes(f"widths_{name}_{width}", "fwd bwd", plain, EAGER)
        both = with_peer(both, "quack", partial(quack, shape))
        rows += with_peer(both, "liger", ligers) if width <= LIGER_WIDEST else both
    losses = passes(
        f"widths_cross_entropy_{width}", "fwd grad", partial(cross_entropy, *shape, width), EAGER
    )
    for row in with_peer(losses, "liger_synced", partial(liger_loss, shape)):
        builds = dict(row.own_builds)
        builds["quack"] = partial(quack_loss, shape, row.name.endswith("grad"))
        rows.append(replace(row, executors=(*row.executors, "quack"), own_builds=builds))
    return rows


def plain_head(x: Tensor, weight: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(x, weight), labels)


def quack_head(x: Tensor, weight: Tensor, labels: Tensor) -> Any:
    from quack.linear_cross_entropy import chunked_linear_cross_entropy

    return chunked_linear_cross_entropy(x, weight, labels, tuned=False)


def liger_head(x: Tensor, weight: Tensor, labels: Tensor) -> Any:
    """With 8 times its usual chunk, which is faster."""
    from liger_kernel.transformers.functional import liger_fused_linear_cross_entropy

    return liger_fused_linear_cross_entropy(x, weight, labels, chunk_mem_const=8)


def head(name: str, width: int, classes: int) -> list[Workload]:
    def make(f: Callable[[Tensor, Tensor, Tensor], Any], _: Wrap) -> Problem:
        weight = (torch.randn(classes, width) * width**-0.5).requires_grad_()
        inputs = [leaf(TOKENS, width), weight, torch.randint(classes, (TOKENS,))]
        return Problem(f, inputs, gradient_of=torch.ones_like)

    rows = passes(f"widths_linear_loss_{name}", "grad", partial(make, plain_head), EAGER)
    rows = with_peer(rows, "quack", partial(make, quack_head))
    return with_peer(rows, "liger_synced", partial(make, liger_head))


WIDTHS = [
    *(row for width in (128, 2048, 8192, 32768, 131072, 262144) for row in of_width(width)),
    *head("llama3_1b", 2048, 128256),
    *head("qwen3_4b", 2560, 151936),
    *head("gemma3_1b", 1152, 262144),
]
