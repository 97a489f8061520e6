"""Tern's attention for Hugging Face's transformers: eager attention's result, or a refusal."""

import functools
import sys
from typing import Any

from torch import Tensor, nn

from ._checks import refuse
from ._masks import attend_causally, attend_with, is_plain_causal, make_mask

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

_PACKING = ("cu_seq_lens_q", "cu_seq_lens_k")


def register_with_transformers() -> None:
    """Lets a model take attn_implementation="tern"."""
    import transformers

    transformers.AttentionInterface.register("tern", _attend)
    transformers.AttentionMaskInterface.register("tern", make_mask)
    _harmless.update(transformers.GenerationConfig().to_dict())
    _complete_tables_of(transformers.PreTrainedModel)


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


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    output_attentions: bool | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    inputs = (query, key, value, dropout if getattr(module, "training", True) else 0.0, scaling)
    try:
        refuse(bool(output_attentions), "output_attentions")
        _check_options(options, attention_mask)
        if attention_mask is None and _is_causal_by_its_own_word(module, is_causal):
            is_ambiguous = query.shape[2] != 1 and query.shape[2] != key.shape[2]
            refuse(is_ambiguous, "is_causal with no mask and unequal numbers of queries and keys")
            out = attend_causally(*inputs)
        else:
            out = attend_with(attention_mask, *inputs)
    except NotImplementedError as cause:
        raise NotImplementedError(
            f"{cause}, which {_name(module)} needs; choose another attn_implementation"
        ) from None
    return out.transpose(1, 2).contiguous(), None


def _check_options(options: dict[str, Any], mask: Tensor | None) -> None:
    for name, value in options.items():
        if value is None or name in _harmless:
            continue
        if name in _PACKING:
            is_one_mask_for_all = mask is None or is_plain_causal(mask)
            refuse(is_one_mask_for_all and len(value) > 2, f"{name} with no mask of its sequences")
        elif not name.startswith(_PART_PREFIXES) and not name.endswith(_PART_SUFFIXES):
            refuse(True, f"attention with {name}")


def _is_causal_by_its_own_word(module: nn.Module, is_causal: bool | None) -> bool:
    """For users' own layers. In those of transformers the mask alone decides, as it does for eager
    attention, and some that say that they are causal are not.
    """
    if any(kind.__module__.startswith("transformers.") for kind in type(module).__mro__):
        return False
    return bool(getattr(module, "is_causal", False) if is_causal is None else is_causal)


def _name(module: nn.Module) -> str:
    model_type = getattr(getattr(module, "config", None), "model_type", "")
    return type(module).__name__ + (f" of {model_type}" if model_type else "")
