"""Takes the padding out of a training step, if that can change neither loss nor gradients.

The samples' tokens are laid end to end as one sample, whose sequences attention keeps apart.
"""

import functools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._attention_ops import WIDEST_HEAD
from .._checks import is_ordinary
from .._hooks import hooks_of, is_hooked
from .._modules import QuantizedLinear
from .._quantized_weight import QuantizedWeight
from .children import ACTIVATIONS, PRODUCTS
from .interface import CAPTURING, NAME
from .sources import has_source
from .stacks import is_known_stack
from .swapping import KINDS

_OF_TOKENS = ("input_ids", "inputs_embeds", "token_type_ids")
_BY_TOKEN = (*_OF_TOKENS, "position_ids", "labels", "shift_labels")
# Any other argument must be None, false or 0.
_UNDERSTOOD = {*_BY_TOKEN, "attention_mask", "num_items_in_batch", "ignore_index", "return_dict"}

# These treat each token on its own.
_SOURCES = """llama.LlamaRotaryEmbedding gemma2.Gemma2RotaryEmbedding phi3.Phi3RotaryEmbedding
    gemma3.Gemma3RotaryEmbedding gemma3.Gemma3TextScaledWordEmbedding
    nn.Embedding nn.Dropout nn.Identity nn.GELU nn.ReLU"""
_CONTAINERS = (nn.ModuleList, nn.ModuleDict, nn.ParameterDict)
_QUANTIZED = (QuantizedLinear, QuantizedWeight)
_WRAPPERS = ("peft.tuners.lora.", "bitsandbytes.nn.", "torch.distributed.algorithms._checkpoint.")
# These hooks take any shape. Another would be shown tensors that it doesn't expect.
_HOOKS = ("torch.distributed.fsdp.", "transformers.modeling_utils", CAPTURING)


def without_padding(model: Any, given: dict[str, Any]) -> tuple[dict[str, Any], Tensor] | None:
    """The arguments for a step on the tokens alone, and the numbers of their rows."""
    mask: Any = given.get("attention_mask")
    is_learning = model.training and torch.is_grad_enabled()
    if not is_learning or not _is_only_for_a_loss(model, given, mask):
        return None
    is_token = _tokens_on_host(given, mask)
    if is_token is None or why_not_skip(model):
        return None
    positions = given.get("position_ids")
    positions = torch.arange(mask.shape[1], device="cpu") if positions is None else positions.cpu()
    kept = positions.expand(mask.shape)[is_token]
    if kept.max() != positions.max() and _depends_on_length(model):
        return None
    # transformers starts a sequence wherever the position doesn't rise by one.
    is_first = F.pad(kept.diff() != 1, (1, 1), value=True)
    if not torch.equal(is_first[:-1], _firsts(is_token)[is_token]):
        return None
    parts = [is_token.flatten().nonzero()[:, 0], kept.long(), is_first.nonzero()[:, 0]]
    table = torch.cat(parts).to(model.lm_head.weight.device)
    tokens, kept, starts = table.split([len(part) for part in parts])
    packed = given | dict(attention_mask=None, position_ids=kept[None], use_cache=False)
    for name in _OF_TOKENS:
        if (x := given.get(name)) is not None:
            packed[name] = x.flatten(0, 1)[tokens][None]
    # These would keep the sequences apart even if a release made no mask of the positions.
    return packed | dict(cu_seq_lens_q=starts, cu_seq_lens_k=starts), tokens


def with_padding(x: Tensor, tokens: Tensor, shape: torch.Size) -> Tensor:
    """With rows of zeros."""
    rows = x.new_zeros(shape.numel(), x.shape[-1]).index_copy(0, tokens, x[0])
    return rows.unflatten(0, shape)


def _is_only_for_a_loss(model: Any, given: dict[str, Any], mask: Any) -> bool:
    weight, config = model.lm_head.weight, model.config
    if type(mask) is not Tensor or mask.ndim != 2 or not is_ordinary(weight):
        return False
    if weight.is_cuda and torch.cuda.is_current_stream_capturing():
        return False
    for name, x in given.items():
        if name not in _UNDERSTOOD and not (x is None or (isinstance(x, int) and not x)):
            return False
        if name in _BY_TOKEN and x is not None:
            shapes = mask.shape, *[(1, mask.shape[1])] * (name == "position_ids")
            if x.shape[:2] not in shapes or x.ndim != 2 + (name == "inputs_embeds"):
                return False
            if x.device != weight.device:
                return False
    shows_rows = config.output_hidden_states or getattr(config, "output_router_logits", False)
    return not shows_rows and given.get("is_causal") is None


def _tokens_on_host(given: dict[str, Any], mask: Tensor) -> Tensor | None:
    """Unless there is no padding, or it has a label to predict, or it lies within a sample."""
    labels, ignored = given.get("shift_labels"), given.get("ignore_index", -100)
    if labels is None:
        labels = F.pad(given["labels"][:, 1:], (0, 1), value=ignored)
    is_token, is_scored = torch.stack([mask.to(labels.device) != 0, labels != ignored]).cpu()
    if is_token.all() or not is_token.any() or (is_scored & ~is_token).any():
        return None
    return is_token if _firsts(is_token).sum(1).max() == 1 else None


def _firsts(is_token: Tensor) -> Tensor:
    return is_token & ~F.pad(is_token[:, :-1], (1, 0))


def _depends_on_length(model: Any) -> bool:
    """Some kinds of RoPE choose their frequencies by the batch's last position."""
    kinds = str(getattr(getattr(model.base_model, "rotary_emb", None), "rope_type", ""))
    return "dynamic" in kinds or "longrope" in kinds


@functools.cache
def _keeps_tokens_apart(kind: type) -> bool:
    known = *PRODUCTS, *ACTIVATIONS, *_CONTAINERS, *_QUANTIZED
    if kind in known or kind.__module__.startswith(_WRAPPERS):
        return True
    return any(one in KINDS for one in kind.__mro__) or has_source(kind, _SOURCES.split())


def why_not_skip(model: Any) -> str | None:
    """What in the model itself makes every step compute its padding."""
    if model.config._attn_implementation != NAME:
        return "attention is not Tern's"
    is_bidirectional = getattr(model.config, "use_bidirectional_attention", False)
    if is_bidirectional or not getattr(model.config, "is_causal", True):
        return "attention is not causal"
    pending = [model.base_model]
    while pending:
        module = pending.pop()
        kind: Any = type(module)
        name = kind.__name__
        if not (_keeps_tokens_apart(kind) or is_known_stack(module)) or "forward" in vars(module):
            return f"{name} might mix tokens"
        if vars(module).get("head_dim", 0) > WIDEST_HEAD:
            return f"{name} has heads too wide for Tern"
        for hook in hooks_of(module) if is_hooked(module) else ():
            if not str(getattr(hook, "__module__", "")).startswith(_HOOKS):
                return f"{name} has a hook"
        pending += (child for child in module._modules.values() if child is not None)
    return None
