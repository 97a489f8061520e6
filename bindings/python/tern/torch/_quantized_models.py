"""Gives a model's layers quantised weights."""

import copy
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeVar

from torch import Tensor, nn

from ._accelerate.recognition import recognise
from ._accelerate.sources import class_named, has_transformers
from ._accelerate.swapping import swap
from ._checks import is_ordinary
from ._modules import Linear, LinearCrossEntropyLoss, QuantizedLinear
from ._quantized_weight import QuantizedWeight, quantize

Model = TypeVar("Model", bound=nn.Module)

OWN_CONFIG = {"stored_by": "tern.torch", "read_by": "tern.torch.load_quantized"}
"""The quantization_config of such a model. For want of a quant_method from_pretrained refuses it,
where it would pass over one that it doesn't know, and leave the layers random."""


def quantize_model(
    model: Model,
    kind: str,
    group: int | None = None,
    *,
    zero_points: bool | None = None,
    skip: str | None = None,
) -> Model:
    """Gives each linear layer and stack of experts `quantize` of its weight, in place.

    The head, routers, LoRA's adapters and weights that modules share stay as they are, and so do
    modules in whose names the regular expression `skip` is found.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"expected a torch.nn.Module, but got {type(model).__name__}")
    places = list(_places(model, skip))
    if not places:
        raise ValueError("the model has no linear layer or experts left to quantise")
    for path, module, name in places:  # first, so that a refusal leaves the model as it was
        weight = getattr(module, name)
        if not is_ordinary(weight):
            where = f"a {type(weight).__name__} of {weight.dtype} on {weight.device}"
            raise NotImplementedError(f"Tern can't quantise {path}, {where}")
        if not weight.isfinite().all():
            raise ValueError(f"{path} has an infinity or a NaN")
    for _, module, name in places:
        install(
            module, name, quantize(weight_of(module, name), kind, group, zero_points=zero_points)
        )
    mark(model)
    return model


def _places(model: nn.Module, skip: str | None) -> Iterator[tuple[str, nn.Module, str]]:
    """The path of each weight, its module, and its name there."""
    modules = dict(model.named_modules())
    owners = Counter(id(p) for module in modules.values() for p in module.parameters(False))
    kept = {child for module in modules.values() for child in _kept_children(module)}
    for path, module in modules.items():
        if module in kept or "lora_" in path or (skip and re.search(skip, path)):
            continue
        names = [name for name in names_of_weights(module) if name in module._parameters]
        if all(owners[id(getattr(module, name))] == 1 for name in names):
            yield from ((f"{path}.{name}".lstrip("."), module, name) for name in names)


def _kept_children(module: Any) -> Iterator[nn.Module]:
    names = ["lm_head", *["gate", "router", "shared_expert_gate"] * ("experts" in module._modules)]
    names += ["linear"] * isinstance(module, LinearCrossEntropyLoss)
    children = [module._modules.get(name) for name in names]
    children += [module.get_output_embeddings()] if hasattr(module, "get_output_embeddings") else []
    return (part for child in children if child is not None for part in child.modules())


def _is_transposed(module: nn.Module) -> bool:
    return type(module) is class_named("pytorch_utils.Conv1D")


def names_of_weights(module: nn.Module) -> tuple[str, ...]:
    """Those that the module can have quantised."""
    if type(module) in (nn.Linear, Linear) or _is_transposed(module):
        return ("weight",)
    if not (has_transformers() and hasattr(module, "gate_up_proj") and hasattr(module, "config")):
        return ()
    from ._accelerate.children import ACTIVATIONS
    from ._accelerate.mixtures import Experts

    kind = recognise(module)
    is_stack = isinstance(kind, Experts) and not kind.obstacle(module)
    return ("gate_up_proj", "down_proj") if is_stack and type(module.act_fn) in ACTIVATIONS else ()


def weight_of(module: nn.Module, name: str) -> Tensor:
    """With its outputs before its inputs."""
    weight = getattr(module, name)
    return weight.t() if _is_transposed(module) else weight


def install(module: Any, name: str, weight: QuantizedWeight) -> None:
    """The module stays the same object, so its hooks, and whatever holds it, are kept."""
    if name != "weight":
        swap(module, recognise(module))  # type: ignore[arg-type]
    elif type(module) is not Linear:
        module.__class__ = QuantizedLinear
        module.out_features, module.in_features = weight.shape
    delattr(module, name)
    setattr(module, name, weight.train(module.training))


def mark(root: nn.Module) -> None:
    """So that save_pretrained writes the weights as they are, and says what they are.

    A whole model gets its own config, as others may be built from the one it has. A part can reach
    the model around it only through the config that they share.
    """
    if not has_transformers():
        return
    from transformers import PreTrainedConfig

    from ._accelerate.interface import outermost

    copies = {}
    for _, model in outermost(root):
        vars(model)["_weight_conversions"] = []
        if model.base_model is not model:
            copies[id(model.config)] = copy.copy(model.config)
    for module in root.modules():
        if isinstance(config := vars(module).get("config"), PreTrainedConfig):
            module.config = config = copies.get(id(config), config)
            if not copies or any(config is one for one in copies.values()):
                config.quantization_config = dict(OWN_CONFIG)
