"""The suites `gemm` and `skinny`, against cuBLAS."""

import torch
from torch import Tensor

from workload import EAGER, Call, Workload, Wrap


def matrix(rows: int, columns: int, layout: str) -> Tensor:
    """`layout` is n if it is stored row-major, t if its transpose is."""
    return torch.randn(rows, columns) if layout == "n" else torch.randn(columns, rows).T


def product(prefix: str, m: int, n: int, k: int, layouts: str) -> Workload:
    def build(_: Wrap) -> Call:
        a, b = matrix(m, k, layouts[0]), matrix(k, n, layouts[1])
        return lambda: a @ b

    return Workload(f"{prefix}_{m}x{n}x{k}_{layouts}", build, EAGER)


def linear(tokens: int, inputs: int, outputs: int) -> list[Workload]:
    """A layer's forward, input-gradient and weight-gradient products."""
    return [
        product("gemm", tokens, outputs, inputs, "nt"),
        product("gemm", tokens, inputs, outputs, "nn"),
        product("gemm", outputs, inputs, tokens, "tn"),
    ]


LAYERS = [
    *(
        (2048, inputs, outputs)
        for c in (768, 1600)
        for inputs, outputs in ((c, 3 * c), (c, c), (c, 4 * c), (4 * c, c), (c, 50304))
    ),
    *((8192, 4096, outputs) for outputs in (12288, 4096, 11008, 32000)),
    (8192, 11008, 4096),
]

PRODUCTS = [
    *(row for layer in LAYERS for row in linear(*layer)),
    *(product("gemm", n, n, n, "nt") for n in (4096, 8192)),
]

SKINNY = [product("skinny", m, 11008, 4096, "nt") for m in (1, 16)]
