"""Tern's ops for PyTorch, with the signatures of their twins in `torch.nn.functional`."""

from ._accelerate import accelerate, acceleration_report
from ._activation import gelu, silu, swiglu
from ._adamw import AdamW
from ._attention import attention, attention_blocks
from ._cross_entropy import cross_entropy
from ._devices import synchronize
from ._grouped_mm import grouped_mm
from ._linear import linear
from ._linear_cross_entropy import linear_cross_entropy
from ._loading import load_quantized
from ._mlp import gated_mlp, mlp
from ._modules import (
    GELU,
    MLP,
    CrossEntropyLoss,
    GatedMLP,
    LayerNorm,
    Linear,
    LinearCrossEntropyLoss,
    QuantizedLinear,
    RMSNorm,
    SiLU,
    Softmax,
    SwiGLU,
)
from ._norm import add_layer_norm, add_rms_norm, layer_norm, rms_norm
from ._preparing import preparing
from ._quantized_models import quantize_model
from ._quantized_weight import QuantizedWeight, quantize
from ._rope import apply_rotary_pos_emb, rope
from ._scaled_mm import scaled_mm
from ._sdpa import scaled_dot_product_attention
from ._softmax import softmax
from ._transformers import register_with_transformers
from ._weight_formats import import_weight

__all__ = [
    "GELU",
    "MLP",
    "AdamW",
    "CrossEntropyLoss",
    "GatedMLP",
    "LayerNorm",
    "Linear",
    "LinearCrossEntropyLoss",
    "QuantizedLinear",
    "QuantizedWeight",
    "RMSNorm",
    "SiLU",
    "Softmax",
    "SwiGLU",
    "accelerate",
    "acceleration_report",
    "add_layer_norm",
    "add_rms_norm",
    "apply_rotary_pos_emb",
    "attention",
    "attention_blocks",
    "cross_entropy",
    "gated_mlp",
    "gelu",
    "grouped_mm",
    "import_weight",
    "layer_norm",
    "linear",
    "linear_cross_entropy",
    "load_quantized",
    "mlp",
    "preparing",
    "quantize",
    "quantize_model",
    "register_with_transformers",
    "rms_norm",
    "rope",
    "scaled_dot_product_attention",
    "scaled_mm",
    "silu",
    "softmax",
    "swiglu",
    "synchronize",
]
