"""Products in groups, whose sizes are on the device."""

from typing import Any

import torch
from torch import Tensor

from ._autograd import Gradients, Needed
from ._checks import FLOATS, Floats, Indices, refuse
from ._ops import op, register_backward
from ._packed import Bytes, described, unpack_weight
from ._products import in_dtype
from ._quantized_weight import QuantizedWeight, Transposed
from ._stream import Stream


def grouped_mm(
    input: Tensor,
    mat2: Tensor | Transposed,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """As torch._grouped_mm. `offs` has the end of each of G groups:

    [M, K]    x [G, K, N] -> [M, N]       it cuts up M
    [M, K]    x [K, N]    -> [G, M, N]    it cuts up K
    [G, M, K] x [K, N]    -> [M, N]       it cuts up N
    [G, M, K] x [G, K, N] -> [G, M, N]    it is None

    In the first, `mat2` may be the `mT` of a quantised stack [G, N, K].
    """
    dtype = out_dtype or input.dtype
    if bias is not None or dtype not in FLOATS:
        refuse(bias is not None, "a bias in grouped_mm, which PyTorch's lacks too")
        refuse(True, f"a result of {dtype}")
    if isinstance(mat2, (Transposed, QuantizedWeight)):
        if (
            isinstance(mat2, QuantizedWeight)
            or (input.ndim, mat2.weight.ndim) != (2, 3)
            or offs is None
        ):
            raise ValueError(
                "expected input [M, K], the mT of a quantised stack [G, N, K], and offs"
            )
        stack = mat2.weight
        return _packed_grouped_mm(input, stack.packed, offs, stack.form, stack.dtype, dtype)
    ranks = input.ndim, mat2.ndim
    if min(ranks) < 2 or max(ranks) > 3 or (offs is None) != (ranks == (3, 3)):
        raise ValueError(
            f"input has {ranks[0]} axes, mat2 has {ranks[1]} and offs is"
            f" {'None' if offs is None else 'given'}; expected two or three axes each, and offs"
            " unless both have three"
        )
    return _product(input, mat2, offs, dtype).contiguous()


def _product(a: Tensor, b: Tensor, ends: Tensor | None, dtype: torch.dtype) -> Tensor:
    if a.ndim > b.ndim:
        return _grouped_mm(b.mT, a.mT, ends, dtype).mT
    return _grouped_mm(a, b, ends, dtype)


@op("grouped_mm")
def _grouped_mm(
    stream: Stream, input: Floats, mat2: Floats, offs: Indices | None, dtype: torch.dtype
) -> Tensor:
    shape: tuple[int, ...] = input.shape[-2], mat2.shape[-1]
    if offs is None and input.shape[0] != mat2.shape[0]:
        raise ValueError(f"input has {len(input)} matrices and mat2 {len(mat2)}; expected as many")
    if input.ndim == mat2.ndim:
        shape = input.shape[0] if offs is None else offs.numel(), *shape
    out = stream.empty(shape, dtype)
    stream.gemm(a=input, b=mat2, out=out, group_ends=offs)
    return out


@op("packed_grouped_mm")
def _packed_grouped_mm(
    stream: Stream,
    input: Floats,
    packed: Bytes,
    offs: Indices,
    form: list[int],
    dtype: torch.dtype,
    out_dtype: torch.dtype,
) -> Tensor:
    a, out = in_dtype(stream, input, dtype), stream.empty((input.shape[0], form[0]), out_dtype)
    stream.gemm(a=a, packed_b=described(packed, form, dtype), out=out, group_ends=offs)
    return out


def _packed_backward(needed: Needed, dout: Tensor, packed: Tensor, *saved: Any) -> Gradients:
    ends, form, dtype, x_dtype = saved
    weights = unpack_weight(packed, form, dtype, x_dtype)
    return [_grouped_mm(dout.to(x_dtype), weights, ends, x_dtype)]


def _gradient(factor: Tensor, a: Tensor, b: Tensor, ends: Tensor | None) -> Tensor:
    """a b, which lies as `factor` does, or else autograd would copy a weight's to make it so."""
    if factor.stride(-1) != 1 and factor.ndim == 3:
        return _product(b.mT, a.mT, ends, factor.dtype).mT
    return _product(a, b, ends, factor.dtype)


def _backward(needed: Needed, dout: Tensor, a: Tensor, b: Tensor, ends: Tensor | None) -> Gradients:
    dout = dout.to(a.dtype)
    return (
        _gradient(a, dout, b.mT, ends) if needed[0] else None,
        _gradient(b, a.mT, dout, ends) if needed[1] else None,
    )


register_backward(_grouped_mm, _backward, lambda needed, out, *inputs: (inputs[:3], ()))
register_backward(
    _packed_grouped_mm,
    _packed_backward,
    lambda needed, out, x, *rest: (rest[:2], (*rest[2:4], x.dtype)),
)
