"""Reads a child whose work a fused op would do. None means that it must be called instead.

Every call asks anew, since hooks and adapters come and go.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..._library import lib
from .._autocast import is_any_autocast, lowered
from .._checks import FLOATS, is_ordinary
from .._fp8_layers import fp8_linear
from .._hooks import is_hooked
from .probing import are_same, passes
from .sources import class_named, is_from
from .swapping import FP8_MARK

Product = tuple[Tensor, Tensor | None]
"""A weight, as [outputs, inputs], and a bias."""

_FORMULAS = {
    lib.SILU: F.silu,
    lib.GELU_ERF: F.gelu,
    lib.GELU_TANH: partial(F.gelu, approximate="tanh"),
}


def _kind_of_activation(module: nn.Module) -> int | None:
    x = torch.linspace(-30, 30, 241, device="cpu")
    for kind, formula in _FORMULAS.items():
        if passes(lambda m, formula=formula: are_same(m.forward(x), formula(x)), module):  # type: ignore[misc]
            return int(kind)
    return None


_NAMES = ("SiLUActivation", "GELUActivation", "GELUTanh", "NewGELUActivation")
_classes = [class_named(f"activations.{name}") for name in _NAMES]
ACTIVATIONS = {one: _kind_of_activation(one()) for one in (nn.SiLU, *filter(None, _classes))}
_CONV1D = class_named("pytorch_utils.Conv1D")
PRODUCTS = (nn.Linear, _CONV1D)
_IS_PATCHED = not (is_from("torch", nn.Linear.forward) and is_from("transformers", _CONV1D.forward))


def product_of(module: Any) -> Product | None:
    kind = type(module)
    if (kind is not nn.Linear and kind is not _CONV1D) or is_hooked(module) or _IS_PATCHED:
        return None
    weight = module.weight
    if type(weight) is not nn.Parameter and type(weight) is not Tensor:
        return None
    return weight if kind is nn.Linear else weight.t(), module.bias


def uses_fp8(module: nn.Module) -> bool:
    """Not for inference, where quantising the weights anew would cost more than it saves."""
    return FP8_MARK in module.__dict__ and (module.training or torch.is_grad_enabled())


def call_product(module: nn.Module, name: str, x: Tensor) -> Any:
    """For a module that calls its children in turn. A plain one is still in fp8, if asked."""
    child = getattr(module, name)
    product = product_of(child) if uses_fp8(module) and is_ordinary(x) else None
    if product is None or not are_alike(x, product):
        return child(x)
    return fp8_linear(*lowered(x, *product))


def split(product: Product, sizes: Sequence[int]) -> list[Any]:
    """The weights and biases, in turn, of the products that lie side by side in one."""
    weight, bias = product
    biases = [None] * len(sizes) if bias is None else bias.split(sizes)
    return [x for pair in zip(weight.split(sizes), biases, strict=True) for x in pair]


def activation_of(module: nn.Module) -> int | None:
    return None if is_hooked(module) else ACTIVATIONS.get(type(module))


def rate_of(module: nn.Module) -> float | None:
    if type(module) is not nn.Dropout or is_hooked(module):
        return None
    return module.p if module.training else 0.0


def are_alike(x: Tensor, weights: Sequence[Tensor | None]) -> bool:
    """Whether they have x's dtype, or autocast will see to that."""
    if is_any_autocast() and torch.is_autocast_enabled(x.device.type):
        return all(w is None or w.dtype in FLOATS for w in weights)
    dtype = x.dtype
    for weight in weights:  # noqa: SIM110, as a generator costs twice this
        if weight is not None and weight.dtype is not dtype:
            return False
    return True
