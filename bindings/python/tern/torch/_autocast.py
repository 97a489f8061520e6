"""The autocast rules of the ops' twins in torch.nn.functional.

torch.library.register_autocast casts to one fixed dtype, so the public functions apply these.
"""

from typing import Any

import torch
from torch import Tensor

from ._checks import FLOATS

# Which ops autocast runs in f32 depends on the device and on PyTorch's version, so ask it.
_WIDENED = frozenset(
    (twin, device_type)
    for twin in ("layer_norm", "rms_norm", "softmax.int", "nll_loss")
    for device_type in ("cpu", "cuda")
    if torch._C._dispatch_has_kernel_for_dispatch_key(
        f"aten::{twin}", f"Autocast{device_type.upper()}"
    )
)


is_any_autocast = torch._C._is_any_autocast_enabled
"""Far quicker to ask than the functions below."""


def _is_autocast(tensor: Tensor) -> bool:
    device_type = tensor.device.type
    return device_type in ("cpu", "cuda") and torch.is_autocast_enabled(device_type)


def lowered(*tensors: Any) -> list[Any]:
    """The factors of a product, in autocast's dtype. A quantised weight keeps its own."""
    return [
        x.to(torch.get_autocast_dtype(x.device.type))
        if isinstance(x, Tensor) and x.dtype in FLOATS and _is_autocast(x)
        else x
        for x in tensors
    ]


def widened(twin: str, x: Tensor) -> torch.dtype | None:
    """The result's dtype, if autocast widens `x`. Tern computes in f32 anyway, so `x` can stay."""
    return torch.float32 if _is_autocast(x) and (twin, x.device.type) in _WIDENED else None


def promoted(x: Tensor, *others: Tensor | None) -> torch.dtype:
    """The dtype of a sum of these floats."""
    dtype = x.dtype
    for other in others:
        if other is not None and other.dtype is not dtype:
            return torch.float32
    return dtype
