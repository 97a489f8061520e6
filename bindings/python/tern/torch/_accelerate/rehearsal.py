"""A dry run of a layer before its first call of a kind, so that its kernels compile at once.

A dry run of the whole model would call its hooks, and change its cache and gradients.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from .._preparing import preparing
from .interface import attend

_seen: set[Any] = set()


def is_new(x: Tensor, parts: Any) -> bool:
    """Roughly: a kernel that this misses compiles when it is needed."""
    if torch.compiler.is_compiling():
        return False
    samples, length, _ = x.shape
    query, down = parts.products[0], parts.products[12]
    layer = query.shape, down.shape, query.dtype, query.requires_grad, parts[2:]
    key = layer, (samples * length).bit_length(), x.dtype, x.device, torch.is_grad_enabled()
    if key in _seen or _is_watched(x):
        return False
    _seen.add(key)
    return True


def _is_watched(x: Tensor) -> bool:
    """By something that would take the dry run for part of the work."""
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
        or (x.is_cuda and torch.cuda.is_current_stream_capturing())
    )


def rehearse(
    run: Callable[..., Tensor],
    parts: Any,
    x: Tensor,
    tables: Any,
    mix: Any,
    function: Any,
    mask: Any,
) -> None:
    """`mix` attends with no cache, which will do if the mask has no other keys."""
    if function is not attend or (mask is not None and mask.shape[-1] != x.shape[1]):
        mix = _skip_attention
    is_learning, devices = torch.is_grad_enabled(), [x.device] if x.is_cuda else []
    inputs = tree_map_only(
        Tensor,
        lambda one: one.detach().requires_grad_(is_learning and one.requires_grad),
        (parts, x),
    )
    leaves = [one for one in tree_leaves(inputs) if isinstance(one, Tensor) and one.requires_grad]
    # Checkpointing counts the tensors that are saved, and expects as many the second time.
    uncounted = torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda one: one)
    with torch.random.fork_rng(devices), uncounted, preparing():
        out = run(*inputs, tables, mix)
        if leaves:
            torch.autograd.grad(out, leaves, torch.zeros_like(out), allow_unused=True)


def _skip_attention(qkv: Any) -> Tensor:
    return qkv[0].transpose(1, 2)
