"""Refuses what Tern doesn't support."""

import torch
from torch import Tensor

FLOATS = (torch.float32, torch.float16, torch.bfloat16)
INDICES = (torch.int32, torch.int64)


def refuse(is_asked_for: bool, what: str) -> None:
    if is_asked_for:
        raise NotImplementedError(f"Tern doesn't support {what}")


def require(dtypes: tuple[torch.dtype, ...], **tensors: Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is not None:
            refuse(tensor.dtype not in dtypes, f"{name} of {tensor.dtype}")
            refuse(tensor.is_nested or tensor.layout != torch.strided, f"nested or sparse {name}")


def needs_gradient(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.requires_grad and torch.is_grad_enabled()
