"""Turns PyTorch's tensors, and dictionaries of them, into the C API's structs."""

from collections.abc import Callable, Mapping
from ctypes import pointer
from typing import Any

import torch
from torch import Tensor

from .. import _structs
from .._library import Handle
from .._structs import MAX_RANK, Sized, View

Fields = Mapping[str, Any]
"""A struct's fields. A dictionary is a struct, a list is an array of tensors, None the default."""

BufferOf = Callable[[Tensor], Handle]
"""Gives a buffer that starts at a tensor's first element."""

DTYPES = {
    torch.float32: _structs.F32,
    torch.float16: _structs.F16,
    torch.bfloat16: _structs.BF16,
    torch.int32: _structs.I32,
    torch.int64: _structs.I64,
    torch.bool: _structs.BOOL,
}


def bytes_spanned(tensor: Tensor) -> int:
    """From the first element to the end of the last. PyTorch has no negative strides."""
    if tensor.is_contiguous():
        return tensor.nbytes
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize


def view_of(tensor: Tensor, device: torch.device, buffer_of: BufferOf) -> View:
    if tensor.device != device:
        raise RuntimeError(f"expected all tensors on {device}, but one is on {tensor.device}")
    if tensor.dtype not in DTYPES:
        raise NotImplementedError(f"Tern has no {tensor.dtype}")
    if tensor.ndim > MAX_RANK:
        raise NotImplementedError(f"a tensor has {tensor.ndim} axes; Tern takes up to {MAX_RANK}")
    buffer = buffer_of(tensor) if tensor.numel() else None
    return View(buffer, 0, DTYPES[tensor.dtype], tensor.ndim, tuple(tensor.shape), tensor.stride())


def marshal(kind: type[Sized], fields: Fields, device: torch.device, buffer_of: BufferOf) -> Sized:
    """ctypes keeps all that the result points to alive with it."""
    struct = kind()
    for name, value in fields.items():
        field_type = kind.types[name]
        if isinstance(value, Tensor):
            value = pointer(view_of(value, device, buffer_of))
        elif isinstance(value, dict):
            value = pointer(marshal(field_type._type_, value, device, buffer_of))
        elif isinstance(value, list):
            value = (View * len(value))(*(view_of(t, device, buffer_of) for t in value))
        if value is not None:
            setattr(struct, name, value)
    return struct
