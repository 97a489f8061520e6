"""A language model's head with its loss."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from transformers.loss import loss_utils

from .._autocast import is_any_autocast, lowered
from .._checks import is_ordinary
from .._hooks import are_all_hooked, is_hooked
from .children import are_alike, product_of
from .interface import NAME, is_traced, no_padding
from .lazy_logits import Head
from .padding import with_padding, without_padding
from .sources import is_from, parameters_of
from .stacks import is_known_stack
from .swapping import Forward, Kind, stand_in
from .tied import embed_for_head


class LanguageModel(Kind):
    """Its own forward runs, with a head that gives lazy logits. So its source need only show that
    it does nothing but call the head, and that it changes none of its attributes.
    """

    def adopt(self, module: nn.Module) -> None:
        if module.loss_type is None:  # GPT-2's means this too, but its warning breaks a graph
            module.loss_type = "ForCausalLM"

    def absorbs(self, module: nn.Module) -> tuple[str, ...]:
        return ("lm_head",)

    def is_whole(self, module: nn.Module) -> bool:
        is_bare = product_of(module.lm_head) is not None and not are_all_hooked()
        return is_bare and _has_known_loss(module)

    def obstacle(self, module: nn.Module) -> str | None:
        return None if _has_known_loss(module) else "it has a loss function of its own"

    def replace(self, original: Forward) -> Forward:
        names = parameters_of(original)

        def forward(model: Any, *args: Any, **kwargs: Any) -> Any:
            given = dict(zip(names, args, strict=False), **kwargs)
            if given.get("labels") is None or is_traced() or not self.is_whole(model):
                return original(model, *args, **kwargs)
            return _with_lazy_logits(original, model, given)

        return forward


def _has_known_loss(model: nn.Module) -> bool:
    """Any other code might use the model, or wrap the logits in a gradient of its own."""
    steps = loss_utils.ForCausalLMLoss, loss_utils.fixed_cross_entropy
    is_patched = not all(is_from("transformers", step) for step in steps)
    return model.loss_function is steps[0] and not is_patched and is_from("torch", F.cross_entropy)


def _without_waiting(model: Any, given: dict[str, Any]) -> dict[str, Any]:
    """With no mask, transformers would wait for the device to look for sequences in positions that
    it has just made itself. That is a step's only wait, and keeps the host from running ahead.
    """
    ids: Any = given.get("input_ids")
    stack = model.base_model
    if type(ids) is not Tensor or ids.ndim != 2 or model.config._attn_implementation != NAME:
        return given
    others = "attention_mask", "position_ids", "cache", "past_key_values"
    if any(given.get(name) is not None for name in others):
        return given
    is_plain = is_known_stack(stack) and not is_hooked(stack)
    return given | {"attention_mask": no_padding(ids)} if is_plain else given


def _with_lazy_logits(original: Forward, model: Any, given: dict[str, Any]) -> Any:
    layer, heads = model.lm_head, []
    inputs, tokens = without_padding(model, given) or (_without_waiting(model, given), None)
    weight, bias = product_of(layer)  # type: ignore[misc]
    inputs, weight = embed_for_head(model, inputs) or (inputs, weight)

    def lm_head(x: Tensor) -> Tensor:
        if tokens is not None:
            x = with_padding(x, tokens, given["attention_mask"].shape)
        factors: Any = x, weight, bias
        if not (is_ordinary(x) and are_alike(x, factors)):
            return layer(x)
        heads.append(Head(lowered(*factors) if is_any_autocast() else factors, tokens))
        return heads[-1].logits()

    outputs = original(stand_in(model, lm_head=lm_head), **inputs)
    for head in heads:
        head.close(weight)
    return outputs


ALL = (
    LanguageModel(
        "head with its loss",
        "llama.LlamaForCausalLM mistral.MistralForCausalLM qwen2.Qwen2ForCausalLM"
        " qwen3.Qwen3ForCausalLM gemma2.Gemma2ForCausalLM gemma3.Gemma3ForCausalLM"
        " gemma3.Gemma3ForConditionalGeneration phi3.Phi3ForCausalLM gpt2.GPT2LMHeadModel"
        " mixtral.MixtralForCausalLM qwen3_moe.Qwen3MoeForCausalLM",
    ),
)
