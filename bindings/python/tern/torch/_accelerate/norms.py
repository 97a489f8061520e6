"""Norms, on their own and as parts of a layer."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._autocast import promoted
from .._checks import is_ordinary
from .._hooks import is_hooked
from .._norm import _norm, layer_norm, rms_norm
from .probing import WIDTH, are_same, noise, specimen, tokens
from .steps import LAYER_NORM, RMS_NORM, RMS_NORM_PLUS_ONE
from .swapping import KINDS, Forward, Kind


class Norm(Kind):
    def __init__(self, name: str, sources: str, style: int, epsilon: str) -> None:
        super().__init__(name, sources)
        self.style, self.epsilon = style, epsilon


class _OfTransformers(Norm):
    def agrees(self, module: nn.Module) -> bool:
        copy, weight, epsilon = specimen(module), noise(WIDTH), getattr(module, self.epsilon)
        vars(copy)["weight"] = weight
        x = tokens() * torch.tensor([[1e3], [1.0], [epsilon**0.5 or 1.0]])
        gain = weight + (self.style == RMS_NORM_PLUS_ONE)
        return are_same(copy.forward(x), F.rms_norm(x, [WIDTH], gain, epsilon))

    def replace(self, original: Forward) -> Forward:
        adds_one, epsilon = self.style == RMS_NORM_PLUS_ONE, self.epsilon

        def forward(module: Any, *args: Any, **kwargs: Any) -> Any:
            x: Any = args[0] if len(args) == 1 and not kwargs else None
            weight = module.weight
            if not (is_ordinary(x) and is_ordinary(weight)) or weight.shape != x.shape[-1:]:
                return original(module, *args, **kwargs)
            gain, dtype = (weight.float() + 1, None) if adds_one else (weight, promoted(x, weight))
            return _norm(x, gain, None, x.shape[-1], getattr(module, epsilon), False, dtype)

        return forward


class _OfPyTorch(Norm):
    def replace(self, original: Forward) -> Forward:
        centers = self.style == LAYER_NORM

        def forward(module: Any, *args: Any, **kwargs: Any) -> Any:
            x: Any = args[0] if len(args) == 1 and not kwargs else None
            weight = module.weight
            if not is_ordinary(x) or not (weight is None or is_ordinary(weight)):
                return original(module, *args, **kwargs)
            if centers:
                return layer_norm(x, module.normalized_shape, weight, module.bias, module.eps)
            return rms_norm(x, module.normalized_shape, weight, module.eps)

        return forward


ALL = (
    _OfPyTorch("LayerNorm", "nn.LayerNorm", LAYER_NORM, "eps"),
    _OfPyTorch("PyTorch's RMSNorm", "nn.RMSNorm", RMS_NORM, "eps"),
    _OfTransformers("RMSNorm", "llama.LlamaRMSNorm", RMS_NORM, "variance_epsilon"),
    _OfTransformers(
        "Gemma's RMSNorm", "gemma2.Gemma2RMSNorm gemma3.Gemma3RMSNorm", RMS_NORM_PLUS_ONE, "eps"
    ),
)


def read_norms(modules: list[Any]) -> tuple[list[Tensor | None], int, float] | None:
    """The weight and bias of each in turn, and the style and epsilon that they must share.

    A module that is None has None for both.
    """
    tensors: list[Tensor | None] = []
    shared = None
    for module in modules:
        if module is None:
            tensors += (None, None)
            continue
        kind = KINDS.get(type(module))
        if not isinstance(kind, Norm) or is_hooked(module):
            return None
        weight, own = module.weight, (kind.style, getattr(module, kind.epsilon))
        if not is_ordinary(weight) or weight.ndim != 1 or own != (shared or own) or own[1] is None:
            return None
        tensors += (weight, module.bias if kind.style == LAYER_NORM else None)
        shared = own
    return None if shared is None else (tensors, *shared)
