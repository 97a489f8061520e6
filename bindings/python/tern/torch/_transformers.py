"""Tern's attention for Hugging Face's transformers."""

from typing import Any

from torch import Tensor, nn

from ._attention import scaled_dot_product_attention
from ._checks import refuse

# Models pass these where they change the result. The rest of what they pass, such as a sliding
# window or the positions of packed sequences, is already in the mask.
UNSUPPORTED = ("softcap", "s_aux", "sinks", "position_bias", "head_mask", "indices", "cache")


def register_with_transformers() -> None:
    """Lets a model take attn_implementation="tern"."""
    from transformers import AttentionInterface, AttentionMaskInterface
    from transformers.masking_utils import sdpa_mask

    AttentionInterface.register("tern", _attend)
    AttentionMaskInterface.register("tern", sdpa_mask)  # or padding would go unmasked


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    for name in UNSUPPORTED:
        refuse(options.get(name) is not None, f"attention with {name}")
    refuse(bool(options.get("output_attentions")), "output_attentions")
    if attention_mask is not None or query.shape[2] == 1:
        is_causal = False  # a mask holds the whole pattern, and a lone query sees all of a cache
    elif is_causal is None:
        is_causal = bool(getattr(module, "is_causal", True))
    out = scaled_dot_product_attention(
        query, key, value, attention_mask, dropout, is_causal, scaling, enable_gqa=True
    )
    return out.transpose(1, 2).contiguous(), None
