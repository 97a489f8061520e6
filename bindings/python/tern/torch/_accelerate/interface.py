"""The attention that accelerated models of transformers choose: Tern's, or else their eager one."""

import copy
import functools
import inspect
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel, masking_utils

from .._attention_ops import TOP_LEFT, Options
from .._checks import FLOATS
from .._masks import LazyMask, make_mask
from .._plans import Plan, additive
from .._transformers import attend_or_refuse, register_as
from .sources import is_from, parameters_of

NAME = "tern_accelerated"
CAPTURING = "transformers.utils.output_capturing"

# Any other means something that eager attention doesn't, or was chosen for a reason.
_REPLACEABLE = ("eager", "sdpa", "tern", NAME)
_collector = getattr(sys.modules.get(CAPTURING), "_active_collector", None)


def are_weights_wanted(module: nn.Module) -> bool:
    """Not every model hands output_attentions down to its layers."""
    if _collector is None:
        return False
    # Asking would break the graph of a layer compiled on its own, as the hook that collects does.
    if torch.compiler.is_compiling() and not (_collector.compiling or module._forward_hooks):
        return False
    collected = _collector.get()
    return collected is not None and any("attentions" in name for name in collected)


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    mask = attention_mask
    if mask is None and getattr(module, "_tern_was_sdpa", False):
        mask = _implied_by_sdpa(module, query, key, kwargs.get("is_causal"))
    if not (kwargs.get("output_attentions") or are_weights_wanted(module)):
        try:
            return attend_or_refuse(module, query, key, value, mask, *args, **kwargs)
        except NotImplementedError:
            if kwargs.get("cu_seq_lens_q") is not None:  # eager would let the sequences meet
                raise
    mask = mask.dense() if isinstance(mask, LazyMask) else mask
    if mask is not None and mask.dtype is torch.bool:
        mask = additive(mask, query.dtype)
    return _eager_of(type(module))(module, query, key, value, mask, *args, **kwargs)


def _implied_by_sdpa(module: nn.Module, q: Tensor, k: Tensor, is_causal: bool | None) -> Any:
    """A model around this one may still make its masks for sdpa, to which none can mean causal."""
    is_causal = getattr(module, "is_causal", True) if is_causal is None else is_causal
    if not is_causal or q.shape[-2] == 1:
        return None
    shape, dtype, device = (q.shape[0], 1, q.shape[-2], k.shape[-2]), q.dtype, q.device

    def build() -> Tensor:
        visible = torch.ones(shape[2:], dtype=torch.bool, device=device).tril()
        return additive(visible, dtype).expand(shape)

    if is_traced():
        return build()
    return LazyMask.of(shape, dtype, device, Plan(Options(causal=TOP_LEFT), is_plain=True), build)


def is_traced() -> bool:
    """Where no tensor subclass of Tern's would survive."""
    return bool(
        torch.compiler.is_compiling()
        or torch._C._are_functorch_transforms_active()
        or torch._C._is_tracing()
    )


def _eager_of(kind: type) -> Any:
    homes = (one.__module__ for one in kind.__mro__)
    home = next(name for name in homes if name.startswith("transformers.models."))
    return sys.modules[home].eager_attention_forward


def no_padding(like: Tensor) -> Tensor:
    """A mask of ones for [B, S, ...], which is known to be that without a word from the device."""
    mask = like.new_ones(like.shape[:2], dtype=torch.bool)
    mask.tern_has_no_padding = True
    return mask


def _make_mask(config: object = None, **request: Any) -> Tensor | None:
    """Without the config, no model is known to ignore what its padding gets."""
    if hasattr(request.get("attention_mask"), "tern_has_no_padding"):
        request["attention_mask"] = None
    if is_traced():  # where sdpa is never left to guess from the lack of a mask
        request["allow_is_bidirectional_skip"] = False
    is_ours = torch.device(request.get("device", "cpu")).type in ("cpu", "cuda")
    is_ours = is_ours and request.get("dtype", torch.float32) in FLOATS
    return make_mask(**request) if is_ours else masking_utils.eager_mask(**request)


register_as(NAME, attend, _make_mask)


@functools.cache
def _names_in(kind: type) -> set[str]:
    """That the methods which the class itself defines use."""
    methods = [inspect.unwrap(x) for x in vars(kind).values() if inspect.isfunction(x)]
    codes = [x.__code__ for x in methods if inspect.isfunction(x) and x.__name__ != "__init__"]
    return {name for code in codes for name in code.co_names}


def why_not(model: PreTrainedModel) -> str | None:
    """All its parts change or none does, since one may make the mask that another uses."""
    for config in _configs_in(model):
        if config._attn_implementation not in (*_REPLACEABLE, None):
            return f"the model has chosen {config._attn_implementation}"
        if getattr(config, "output_attentions", False):
            return "its config asks for the weights of attention"
    kinds = {one for module in model.modules() for one in type(module).__mro__}
    for kind in sorted(kinds, key=lambda one: one.__name__):
        names = _names_in(kind)
        if not kind.__module__.startswith("transformers."):
            if names & {"ALL_ATTENTION_FUNCTIONS", "_attn_implementation"}:
                return f"{kind.__name__} chooses its attention, and is not transformers' own"
        elif _chooses(kind):
            eager = _eager_of(kind) if "eager_attention_forward" in names else None
            if not is_from("transformers", eager):
                return f"{kind.__name__} has an eager attention that Tern doesn't know"
    parts = [part for part in model.modules() if isinstance(part, PreTrainedModel)]
    if not any(part._can_record_outputs for part in parts) and any(map(_hides_request, kinds)):
        return "its attention would not learn of output_attentions"
    if not any(map(_chooses, kinds)) or not all(p._can_set_attn_implementation() for p in parts):
        return "the model has no attention that transformers can switch"
    return None


def _chooses(kind: type) -> bool:
    is_models = kind.__module__.startswith("transformers.models.")
    return is_models and "ALL_ATTENTION_FUNCTIONS" in _names_in(kind)


def _hides_request(kind: Any) -> bool:
    """Whether it takes output_attentions by name, and hands on no keyword of that name."""
    if not _chooses(kind) or "output_attentions" not in parameters_of(kind.forward):
        return False
    return "'output_attentions'" not in repr(inspect.unwrap(kind.forward).__code__.co_consts)


def outermost(module: nn.Module, path: str = "") -> Iterator[tuple[str, PreTrainedModel]]:
    if isinstance(module, PreTrainedModel):
        yield path, module
        return
    for name, child in module.named_children():
        yield from outermost(child, f"{path}.{name}" if path else name)


def _holders(thing: object) -> Iterator[tuple[dict[str, Any], str]]:
    """Where a module or a config holds a config."""
    fields = vars(thing)
    return ((fields, name) for name, x in fields.items() if isinstance(x, PreTrainedConfig))


def _configs_in(model: nn.Module) -> list[PreTrainedConfig]:
    found, pending = {}, list(model.modules())
    while pending:
        for fields, name in _holders(pending.pop()):
            if id(config := fields[name]) not in found:
                found[id(config)] = config
                pending.append(config)
    return list(found.values())


def choose_attention(root: nn.Module) -> None:
    """A model gets its own copy of its config, which other models may have been built from."""
    copies: dict[int, Any] = {}
    models = [model for _, model in outermost(root)]
    within = {module for model in models for module in model.modules()}
    changing = [module for module in root.modules() if module not in within]  # their wrappers
    for model in models:
        if model.config._attn_implementation == NAME or why_not(model):
            continue
        _note_sdpa(model, False)
        for config in _configs_in(model):
            copy.deepcopy(config, copies)._attn_implementation_internal = NAME
        changing += model.modules()
        vars(model)["_tern_attention"] = attend  # so that loading a pickle registers it
    for module in changing:
        for fields, name in _holders(module):
            fields[name] = copies.get(id(fields[name]), fields[name])


def _note_sdpa(module: nn.Module, is_sdpa: bool) -> None:
    if isinstance(config := vars(module).get("config"), PreTrainedConfig):
        is_sdpa = config._attn_implementation == "sdpa"
    if is_sdpa and any(map(_chooses, type(module).__mro__)):
        vars(module)["_tern_was_sdpa"] = True
    for child in module.children():
        _note_sdpa(child, is_sdpa)
