"""Puts Tern's ops into a model, wherever they can be shown to compute what it does."""

from typing import TypeVar

from torch import nn

from .recognition import Unknown, recognise
from .report import Report, acceleration_report
from .sources import has_transformers
from .swapping import swap

__all__ = ["Report", "accelerate", "acceleration_report"]

Model = TypeVar("Model", bound=nn.Module)


def accelerate(model: Model) -> Model:
    """Changes the model in place, and returns it. Its parameters and state_dict stay as they are.

    What Tern doesn't know stays PyTorch's. `acceleration_report` says which is which, and why.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, but got {type(model).__name__}")
    for module in model.modules():
        if not isinstance(kind := recognise(module), Unknown):
            swap(module, kind)
    if has_transformers():
        from .interface import choose_attention

        choose_attention(model)
    return model
