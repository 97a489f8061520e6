"""The suites of matrix products, against cuBLAS."""

import random
from functools import partial

import torch
from torch import Tensor

from workload import EAGER, Call, Workload, Wrap


def matrix(rows: int, columns: int, layout: str, dtype: torch.dtype) -> Tensor:
    """`layout` is n if it is stored row-major, t if its transpose is."""
    if layout == "n":
        return torch.randn(rows, columns, dtype=dtype)
    return torch.randn(columns, rows, dtype=dtype).T


def product(prefix: str, m: int, n: int, k: int, layouts: str) -> Workload:
    dtype = torch.float32 if prefix == "sgemm" else torch.bfloat16  # TF32 is off by default

    def build(_: Wrap) -> Call:
        a, b = matrix(m, k, layouts[0], dtype), matrix(k, n, layouts[1], dtype)
        if prefix == "fused":  # cuBLASLt's own epilogue
            return partial(torch._addmm_activation, torch.randn(n), a, b, use_gelu=True)
        return lambda: a @ b

    return Workload(f"{prefix}_{m}x{n}x{k}_{layouts}", build, EAGER)


def random_products(count: int, seed: int) -> list[Workload]:
    """Sizes are multiples of 8 from 256 to 16384, each as likely as any other. But every second
    product has from 1 to 4096 rows, with each power of two as likely, and is `nt` or `nn`."""
    draw = random.Random(seed)

    def size() -> int:
        return 8 * draw.randint(256 // 8, 16384 // 8)

    def one(has_few_rows: bool) -> Workload:
        rows = int(2 ** draw.uniform(0, 12)) if has_few_rows else size()
        layouts = ("nt", "nn") if has_few_rows else ("nt", "nn", "tn")
        return product("gemm", rows, size(), size(), draw.choice(layouts))

    return [one(i % 2 == 1) for i in range(count)]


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

FUSED = [
    product("fused", *sizes, "nt")
    for sizes in ((2048, 3072, 768), (2048, 6400, 1600), (8192, 11008, 4096), (4096, 4096, 4096))
]

IN_F32 = [
    product("sgemm", 1024, 1024, 1024, "nn"),
    *(product("sgemm", 4096, 4096, 4096, layouts) for layouts in ("nt", "nn", "tn")),
]
