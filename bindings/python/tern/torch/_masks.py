"""The masks that a model of transformers makes for Tern.

They mean what eager attention's do, so any code that a model has of its own can use them. A plain
causal one says so itself, and never reaches the kernel.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ._attention import attend


def make_mask(
    dtype: torch.dtype = torch.float32, allow_is_causal_skip: bool = True, **pattern: Any
) -> Tensor | None:
    """Takes what transformers' `eager_mask` takes."""
    from transformers.masking_utils import sdpa_mask

    visible = sdpa_mask(allow_is_causal_skip=allow_is_causal_skip, **pattern)
    if visible is not None:
        return _additive(visible, dtype)
    if not allow_is_causal_skip:
        return None  # nothing is hidden
    if (positions := pattern.get("cache_position")) is not None:  # early releases of version 5
        pattern |= dict(q_length=positions.shape[0], device=positions.device)
    shape = (pattern["batch_size"], 1, pattern["q_length"], pattern["kv_length"])
    device = pattern.get("device", "cpu")
    if not torch.compiler.is_compiling():
        return _LazyCausalMask.of(shape, dtype, device)
    # Dynamo loses track of a subclass made here, but the compiler drops a mask that nothing reads.
    mask = _causal(shape, dtype, device)
    mask.was_made_causal = True
    return mask


def is_plain_causal(mask: Tensor) -> bool:
    """As it was made."""
    return isinstance(mask, _LazyCausalMask) or hasattr(mask, "was_made_causal")


def attend_with(mask: Tensor | None, q: Tensor, k: Tensor, v: Tensor, *options: Any) -> Tensor:
    """`options` are the rate of dropout and the scale."""
    if mask is not None and is_plain_causal(mask):
        fits = mask.shape[2:] == (q.shape[2], k.shape[2])
        if isinstance(mask, _LazyCausalMask):
            if fits and mask.elements is None:
                return attend_causally(q, k, v, *options)
            mask = mask.dense()
        elif fits:
            return _attend_causally_unless_changed(mask, q, k, v, *options)
    return attend(q, k, v, mask, False, *options)


def attend_causally(q: Tensor, k: Tensor, v: Tensor, *options: Any) -> Tensor:
    return attend(q, k, v, None, bool(q.shape[2] > 1), *options)


@torch.compiler.allow_in_graph  # since Dynamo can't branch on a version, and the next tracer can
def _attend_causally_unless_changed(
    mask: Tensor, q: Tensor, k: Tensor, v: Tensor, *options: Any
) -> Tensor:
    if mask.is_inference() or mask._version:
        return attend(q, k, v, mask, False, *options)
    return attend_causally(q, k, v, *options)


def _additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    zero = torch.zeros((), dtype=dtype, device=visible.device)
    return torch.where(visible, zero, torch.finfo(dtype).min)


def _causal(shape: tuple[int, ...], dtype: torch.dtype, device: Any) -> Tensor:
    """Query i sees keys 0 to i, but a lone query follows a cache and sees them all."""
    visible = torch.ones(shape, dtype=torch.bool, device=device)
    return _additive(visible if shape[2] == 1 else visible.tril(), dtype)


class _LazyCausalMask(Tensor):
    """Takes no memory unless something asks for its elements."""

    elements: Tensor | None
    """Once made they are the mask, since whoever asked may write to them."""

    @staticmethod
    def of(shape: tuple[int, ...], dtype: torch.dtype, device: Any) -> Tensor:
        # NaN, so that code which gets at the memory some other way can't go unnoticed.
        nothing = torch.full((), torch.nan, dtype=dtype, device=device)
        mask = Tensor._make_subclass(_LazyCausalMask, nothing.expand(shape))
        mask.elements = None
        return mask

    def dense(self) -> Tensor:
        if self.elements is None:
            self.elements = _causal(self.shape, self.dtype, self.device)
        return self.elements

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _DESCRIPTIONS:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        if func in _COPIES and isinstance(mask := args[0], cls) and mask.elements is None:
            like = func(torch.empty((), dtype=mask.dtype, device=mask.device), *args[1:], **kwargs)
            if like.is_floating_point():
                return cls.of(mask.shape, like.dtype, like.device)
        args, kwargs = tree_map_only(cls, cls.dense, (args, kwargs))
        return func(*args, **kwargs)


# What models, and torch.compile of a single layer, ask about a mask.
_PROPERTIES = """shape ndim dtype device layout grad requires_grad
    is_cuda is_leaf is_mkldnn is_nested is_quantized is_sparse"""
_METHODS = """size dim numel stride storage_offset untyped_storage
    is_conj is_floating_point is_neg _is_view"""
_DESCRIPTIONS = (
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES.split()),
    *(getattr(Tensor, name) for name in _METHODS.split()),
    torch.is_floating_point,
)
# What generate, checkpointing, FSDP and accelerate's hooks do to it on its way to a layer.
_COPIES = (Tensor.contiguous, Tensor.detach, Tensor.to)
