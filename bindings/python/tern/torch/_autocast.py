"""The autocast rules of the ops' twins in torch.nn.functional.

torch.library.register_autocast casts to one fixed dtype, so the public functions apply these.
"""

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


def _is_autocast(tensor: Tensor) -> bool:
    device_type = tensor.device.type
    return device_type in ("cpu", "cuda") and torch.is_autocast_enabled(device_type)


def lowered(tensor: Tensor) -> Tensor:
    """A factor of a product, in autocast's dtype."""
    if _is_autocast(tensor) and tensor.dtype in FLOATS:
        return tensor.to(torch.get_autocast_dtype(tensor.device.type))
    return tensor


def result_dtype(twin: str, x: Tensor) -> torch.dtype:
    """Tern computes in f32 anyway, so where autocast widens `x`, only the result need be wider."""
    return torch.float32 if _is_autocast(x) and (twin, x.device.type) in _WIDENED else x.dtype
