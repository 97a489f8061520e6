"""Refuses what Tern doesn't support."""

from typing import Annotated, Any

import torch
from torch import Tensor

from .._library import lib

DTYPES = {
    torch.float32: lib.F32,
    torch.float16: lib.F16,
    torch.bfloat16: lib.BF16,
    torch.int32: lib.I32,
    torch.int64: lib.I64,
    torch.bool: lib.BOOL,
    torch.int8: lib.I8,
    torch.uint8: lib.U8,
    torch.float8_e4m3fn: lib.E4M3,
    torch.float8_e5m2: lib.E5M2,
}
FLOATS = (torch.float32, torch.float16, torch.bfloat16)
FP8 = (torch.float8_e4m3fn, torch.float8_e5m2)
INDICES = (torch.int32, torch.int64)

# For an op's parameters, which then refuse other dtypes. A plain Tensor may have any of DTYPES.
Floats = Annotated[Tensor, FLOATS]
Indices = Annotated[Tensor, INDICES]


def refuse(is_asked_for: bool, what: str) -> None:
    if is_asked_for:
        raise NotImplementedError(f"Tern doesn't support {what}")


def require(dtypes: tuple[torch.dtype, ...], **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is None:
            continue
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
        refuse(tensor.dtype not in dtypes, f"{name} of {tensor.dtype}")
        refuse(tensor.is_nested or tensor.layout != torch.strided, f"nested or sparse {name}")


def needs_gradient(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.requires_grad and torch.is_grad_enabled()


def is_ordinary(x: Any) -> bool:
    """Whether it is a tensor of floats that any op takes."""
    return (
        (type(x) is Tensor or type(x) is torch.nn.Parameter)
        and x.dtype in FLOATS
        and (x.is_cuda or x.is_cpu)
        and not x.is_nested
    )
