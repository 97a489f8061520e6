"""The product of fp8 matrices with scales."""

from typing import Annotated

import torch
from torch import Tensor

from ._checks import FLOATS, FP8, Floats, refuse
from ._ops import op, register_backward
from ._stream import Stream

Fp8 = Annotated[Tensor, FP8]
Scale = Annotated[Tensor, (torch.float32,)]


def scaled_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
) -> Tensor:
    """As torch._scaled_mm: (input * scale_a) @ (mat2 * scale_b) + bias.

    The result has input's dtype by default. As there, one that isn't fp8 ignores `scale_result`.
    """
    dtype = out_dtype or input.dtype
    if dtype not in FLOATS:
        refuse(dtype not in FP8, f"a result of {dtype}")
        refuse(scale_result is not None, "scale_result; fold it into scale_a and the bias")
    return _scaled_mm(input, mat2, scale_a, scale_b, bias, dtype, use_fast_accum)


@op("scaled_mm")
def _scaled_mm(
    stream: Stream,
    input: Fp8,
    mat2: Fp8,
    scale_a: Scale,
    scale_b: Scale,
    bias: Floats | None,
    dtype: torch.dtype,
    is_fast: bool,
) -> Tensor:
    if input.ndim != 2 or mat2.ndim != 2:
        raise ValueError(f"input has {input.ndim} axes and mat2 {mat2.ndim}; expected two each")
    out = stream.empty((input.shape[0], mat2.shape[1]), torch.float32 if dtype in FP8 else dtype)
    stream.gemm(
        a=input,
        b=mat2,
        out=out,
        a_scale=scale_a,
        b_scale=scale_b,
        bias=bias,
        fast_accumulation=is_fast,
    )
    if dtype not in FP8:
        return out
    saturated = stream.dense_like(out, dtype)
    stream.copy(x=out, out=saturated)
    return saturated


def _no_gradient(*_: object) -> None:
    refuse(True, "gradients through scaled_mm, which PyTorch's lacks too")


register_backward(_scaled_mm, _no_gradient, lambda *_: ((), ()))
