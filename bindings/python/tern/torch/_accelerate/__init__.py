"""Puts Tern's ops into a model, wherever they can be shown to compute what it does."""

from typing import TypeVar

from torch import nn

from .recognition import Unknown, recognise
from .report import Report, acceleration_report
from .sources import has_transformers
from .swapping import FP8_MARK, swap

__all__ = ["Report", "accelerate", "acceleration_report"]

Model = TypeVar("Model", bound=nn.Module)


def accelerate(model: Model, *, fp8: bool = False) -> Model:
    """Changes the model in place, and returns it. Its parameters and state_dict stay as they are.

    What Tern doesn't know stays PyTorch's. `acceleration_report` says which is which, and why.

    With `fp8`, the products of attention's projections and of MLPs are in fp8 while it trains.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, but got {type(model).__name__}")
    found = ((module, recognise(module)) for module in model.modules())
    known = [(module, kind) for module, kind in found if not isinstance(kind, Unknown)]
    if fp8 and not any(kind.takes_fp8 for _, kind in known):
        raise ValueError("fp8 is for attention and MLPs that Tern knows, and the model has none")
    for module, kind in known:
        swap(module, kind)
        vars(module).pop(FP8_MARK, None)
        if fp8 and kind.takes_fp8:
            vars(module)[FP8_MARK] = True
    if has_transformers():
        from .interface import choose_attention

        choose_attention(model)
    return model
