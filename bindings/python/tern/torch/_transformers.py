"""Tern's attention for Hugging Face's transformers: eager attention's result, or a refusal."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from ._attention_ops import MASKS, TOP_LEFT, Options
from ._autocast import is_any_autocast, lowered
from ._checks import refuse, require
from ._layers import Scoring, attend_by, attend_with, with_bias
from ._masks import LazyMask, make_mask
from ._plans import Plan
from ._sdpa import are_stacked, stack

# A model hands its attention every keyword that nothing else took. Any but these may change the
# result, so it is refused.
_ALREADY_IN_THE_MASK = "sliding_window position_ids cache_position max_length_q max_length_k"
_FOR_OTHER_LAYERS = """input_ids inputs_embeds input_features input_features_mask input_values
    position_embeddings past_key_values cache_params seq_idx deterministic interpolate_pos_encoding
    cross_attention_mask full_text_row_masked_out_mask patch_attention_mask
    spatial_shapes target_sizes merge_sizes special_tokens_mask offset_mapping length"""
_FOR_THE_OUTPUTS = """labels shift_labels num_items_in_batch logits_to_keep return_dict return_loss
    output_router_logits"""
_harmless = {*_ALREADY_IN_THE_MASK.split(), *_FOR_OTHER_LAYERS.split(), *_FOR_THE_OUTPUTS.split()}
# The inputs of the other parts of a composite model.
_PART_PREFIXES = ("pixel_", "image_", "video_", "vision_", "audio_", "mm_", "encoder_", "decoder_")
_PART_SUFFIXES = ("grid_thw", "grid_ts", "token_type_ids")

_UNMASKED, _CAUSAL = (Plan(Options(causal=corner), is_plain=True) for corner in (0, TOP_LEFT))


def register_with_transformers() -> None:
    """Lets a model take attn_implementation="tern"."""
    import transformers

    register_as("tern", attend_or_refuse, make_mask)
    _complete_tables_of(transformers.PreTrainedModel)


def register_as(name: str, attention: Callable[..., Any], masks: Callable[..., Any]) -> None:
    import transformers

    transformers.AttentionInterface.register(name, attention)
    transformers.AttentionMaskInterface.register(name, masks)
    _harmless.update(transformers.GenerationConfig().to_dict())


@functools.cache
def _complete_tables_of(base: Any) -> None:
    """Some models look their attention's class up in a table of their own, where "tern" would be a
    KeyError. They get their eager class. No hook of transformers runs early enough to see to that.
    """
    choose = base.get_correct_attn_implementation

    @functools.wraps(choose)
    def choose_and_complete(model: Any, *args: Any, **kwargs: Any) -> Any:
        chosen = choose(model, *args, **kwargs)
        for kind in type(model).__mro__ if chosen == "tern" else ():
            for table in getattr(sys.modules.get(kind.__module__), "__dict__", {}).values():
                if type(table) is dict and isinstance(table.get("eager"), type):
                    table.setdefault("tern", table["eager"])
        return chosen

    base.get_correct_attn_implementation = choose_and_complete


def attend_or_refuse(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    output_attentions: bool | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    sinks: Tensor | None = None,
    position_bias: Tensor | None = None,
    cu_seq_lens_q: Tensor | None = None,
    cu_seq_lens_k: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    try:
        if output_attentions:
            refuse(True, "output_attentions")
        for name in options:
            if name not in _harmless and options[name] is not None:
                _check_option(name, module, attention_mask)
        if cu_seq_lens_q is not None or cu_seq_lens_k is not None:
            cu_seq_lens_q, cu_seq_lens_k = _packing(cu_seq_lens_q, cu_seq_lens_k)
        if is_any_autocast():  # but not the mask, whose finfo.min would become -infinity
            query, key, value = lowered(query, key, value)
        rate = dropout if dropout and getattr(module, "training", True) else 0.0
        sinks = sinks if s_aux is None else s_aux
        scoring = rate, scaling, softcap or 0.0, sinks, position_bias, cu_seq_lens_q, cu_seq_lens_k
        if not are_stacked(query, key, value, True):
            return _attend_stacked(module, query, key, value, attention_mask, is_causal, scoring)
        if attention_mask is not None:
            return attend_with(attention_mask, module, query, key, value, scoring), None
        plan = _plan_without_mask(module, query, key, is_causal)
        return attend_by(plan, None, query, key, value, scoring), None
    except NotImplementedError as cause:
        raise NotImplementedError(
            f"{cause}, which {_name(module)} needs; choose another attn_implementation"
        ) from None


def _attend_stacked(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool | None,
    scoring: Scoring,
) -> tuple[Tensor, None]:
    """For tensors that have other than four axes, or that broadcast."""
    bias, starts = scoring[4:6]
    refuse(starts is not None, "cu_seq_lens_q with tensors that aren't [B, H, S, D]")
    total = mask.dense() if isinstance(mask, LazyMask) else mask
    require(MASKS, attention_mask=total)
    if bias is not None:
        total = bias if total is None else with_bias(total, bias)
    q, k, v, total, shape = stack(query, key, value, total, True)
    plan = _plan_without_mask(module, q, k, is_causal) if mask is None else _UNMASKED
    plan = Plan(plan.options._replace(mask=total))
    out = attend_by(plan, None, q, k, v, (*scoring[:4], None, None, None))
    return out.transpose(1, 2).reshape(shape).transpose(1, 2).contiguous(), None


def _check_option(name: str, module: nn.Module, mask: Tensor | None) -> None:
    if name == "indices":  # of the keys that a sparse layer chose, which this function has masked
        defining = sys.modules[type(module).__module__]
        is_masked = mask is not None and hasattr(defining, "build_attention_mask_from_topk")
        refuse(not is_masked, f"attention with {name}")
    elif not name.startswith(_PART_PREFIXES) and not name.endswith(_PART_SUFFIXES):
        refuse(True, f"attention with {name}")


def _packing(
    of_queries: Tensor | None, of_keys: Tensor | None
) -> tuple[Tensor | None, Tensor | None]:
    """One sequence is as good as none, and either stands for the other."""
    if all(starts is None or len(starts) <= 2 for starts in (of_queries, of_keys)):
        return None, None
    return of_keys if of_queries is None else of_queries, of_queries if of_keys is None else of_keys


def _plan_without_mask(module: nn.Module, q: Tensor, k: Tensor, is_causal: bool | None) -> Plan:
    if not _is_causal_by_its_own_word(module, is_causal) or q.shape[2] == 1:
        return _UNMASKED
    is_ambiguous = q.shape[2] != k.shape[2]
    refuse(is_ambiguous, "is_causal with no mask and unequal numbers of queries and keys")
    return _CAUSAL


def _is_causal_by_its_own_word(module: nn.Module, is_causal: bool | None) -> bool:
    """For users' own layers. In those of transformers the mask alone decides, as it does for eager
    attention, and some that say that they are causal are not.
    """
    if not (getattr(module, "is_causal", False) if is_causal is None else is_causal):
        return False
    return not any(kind.__module__.startswith("transformers.") for kind in type(module).__mro__)


def _name(module: nn.Module) -> str:
    model_type = getattr(getattr(module, "config", None), "model_type", "")
    return type(module).__name__ + (f" of {model_type}" if model_type else "")
