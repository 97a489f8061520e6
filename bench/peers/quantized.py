"""The suites `fp8`, `packed` and `grouped`, against cuBLAS and PyTorch's own kernels."""

from functools import partial
from itertools import accumulate

import torch

from workload import EAGER, Call, Workload, Wrap

BLOCK = 128


def fp8(kind: str, m: int, n: int, k: int) -> Workload:
    def build(_: Wrap) -> Call:
        a = torch.randn(m, k).to(torch.float8_e4m3fn)
        b = torch.randn(n, k).to(torch.float8_e4m3fn).T
        scales = partial(torch.randn, dtype=torch.float32)
        if kind == "blocks":
            of_a, of_b = scales(k // BLOCK, m).T, scales(n // BLOCK, k // BLOCK).T
        else:
            of_a, of_b = scales(m, 1), scales(1, n)
        return partial(
            torch._scaled_mm,
            a,
            b,
            of_a,
            of_b,
            out_dtype=torch.bfloat16,
            use_fast_accum=kind == "fast",
        )

    return Workload(f"fp8_{kind}_{m}x{n}x{k}", build, EAGER)


FP8 = [
    fp8(kind, m, n, k)
    for m, layers in (
        (8192, ((3072, 2048), (2048, 2048), (8192, 2048), (2048, 8192))),
        (4096, ((6144, 4096), (4096, 4096), (14336, 4096), (4096, 14336))),
        (2048, ((10240, 5120), (5120, 8192), (25600, 5120), (5120, 25600))),
    )
    for n, k in layers
    for kind in ("rows", "fast", "blocks")
]


def int4(m: int, n: int, k: int) -> Workload:
    def build(_: Wrap) -> Call:
        values = torch.randint(256, (n, k // 2), dtype=torch.uint8)
        weight = torch._convert_weight_to_int4pack(values, 8)
        scales_and_zeros = torch.randn(k // BLOCK, n, 2)
        return partial(
            torch._weight_int4pack_mm, torch.randn(m, k), weight, BLOCK, scales_and_zeros
        )

    return Workload(f"int4_{m}x{n}x{k}", build, EAGER)


# PyTorch's kernel is for a few rows.
PACKED = [
    int4(m, n, k)
    for n, k in (
        *((14336, 4096), (4096, 14336)),
        *((10240, 5120), (25600, 5120), (5120, 25600)),
        *((8192, 8192), (28672, 8192), (8192, 28672)),
    )
    for m in (1, 16)
]


def grouped(model: str, groups: int, m: int, n: int, k: int, product: str) -> Workload:
    def build(_: Wrap) -> Call:
        shares = list(accumulate(32 + group * 37 % 64 for group in range(groups)))
        ends = torch.tensor([m * share // shares[-1] for share in shares], dtype=torch.int32)
        x, y, w = torch.randn(m, k), torch.randn(m, n), torch.randn(groups, n, k)
        a, b = {"y": (x, w.mT), "dx": (y, w), "dw": (y.T, x)}[product]
        return partial(torch._grouped_mm, a, b, ends)

    return Workload(f"grouped_{model}_{m}x{n}x{k}_{product}", build, EAGER)


GROUPED = [
    grouped(model, groups, m, n, k, product)
    for model, groups, m, layers in (
        ("mixtral", 8, 8192, ((28672, 4096), (4096, 14336))),
        ("qwen3", 128, 32768, ((1536, 2048), (2048, 768))),
        ("deepseek", 64, 24576, ((2816, 2048), (2048, 1408))),
    )
    for n, k in layers
    for product in ("y", "dx", "dw")
]
