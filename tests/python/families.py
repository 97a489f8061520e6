"""Tiny models of the families that accelerate knows whole, and ways to compare them with eager."""

import copy

import pytest
import torch
import transformers

import tern.torch as T
from support import DEVICE, Recorder, full

VOCABULARY, LENGTH = 96, 12

_SIZES = dict(
    vocab_size=VOCABULARY,
    hidden_size=32,
    intermediate_size=48,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=16,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=2,
)
_WINDOWS = dict(sliding_window=5, layer_types=["sliding_attention", "full_attention"])
_PARTIAL = dict(rope_type="default", rope_theta=1e4, partial_rotary_factor=0.5)
FIELDS = {
    "llama": _SIZES | dict(tie_word_embeddings=True),
    "mistral": _SIZES | dict(sliding_window=5),
    "qwen2": _SIZES | _WINDOWS | dict(use_sliding_window=True),
    "qwen3": _SIZES,
    "gemma2": _SIZES | _WINDOWS | dict(attn_logit_softcapping=2.0, final_logit_softcapping=3.0),
    "gemma3_text": _SIZES | _WINDOWS | dict(query_pre_attn_scalar=16),
    "phi3": _SIZES | dict(rope_parameters=_PARTIAL),
    "gpt2": dict(vocab_size=VOCABULARY, n_embd=32, n_layer=2, n_head=2, n_inner=48)
    | dict(resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0, bos_token_id=1, eos_token_id=2),
}
FAMILIES = list(FIELDS)
FIELDS |= {
    "mixtral": _SIZES | dict(num_local_experts=4, sliding_window=5),
    "qwen3_moe": _SIZES | dict(num_experts=24, num_experts_per_tok=3, moe_intermediate_size=48),
}
MIXTURES = list(FIELDS)[len(FAMILIES) :]


def mostly_full(*quick):
    return [name if name in quick else pytest.param(name, marks=full) for name in FAMILIES]


def build(family="llama", attention="eager", **fields):
    """With weights large enough that every part shows in the result."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        family, **copy.deepcopy(FIELDS.get(family, _SIZES)) | fields
    )
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(torch.randn_like(weight), alpha=0.15)
    return model.to(DEVICE).train()


def pair(family="llama", **fields):
    """An accelerated model, and its eager twin."""
    return T.accelerate(build(family, None, **fields)), build(family, **fields)


def batch(padding=None, samples=3):
    """`padding` is "left" or "right". No padding has a label to predict."""
    generator = torch.Generator().manual_seed(1)
    tokens = torch.randint(3, VOCABULARY, (samples, LENGTH), generator=generator).to(DEVICE)
    if padding is None:
        return dict(input_ids=tokens, labels=tokens)
    counts = torch.tensor([LENGTH, 3, 8, 6][:samples], device=DEVICE)
    mask = torch.arange(LENGTH, device=DEVICE) < counts[:, None]
    mask = mask.flip(1) if padding == "left" else mask
    labels = tokens.where(mask & mask.roll(1, 1), -100)
    return dict(input_ids=tokens * mask, attention_mask=mask.long(), labels=labels)


def gradients(model):
    return [p.grad for p in model.parameters() if p.requires_grad]


def step(model, **inputs):
    """The loss and every gradient."""
    model.zero_grad()
    loss = model(**inputs).loss
    loss.backward()
    return [loss.detach(), *gradients(model)]


def assert_same(actual, expected, tolerance=1e-4):
    """To that share of each tensor's largest element, as a whole model's roundings add up."""
    for one, other in zip(actual, expected, strict=True):
        bound = tolerance * float(other.detach().abs().max())
        torch.testing.assert_close(one, other, rtol=0, atol=bound)


def calls_in(function, *args, **kwargs):
    """The name and arguments of each op that it runs."""
    with Recorder() as recorder:
        function(*args, **kwargs)
    return [(op.name(), arguments) for op, arguments in recorder.calls if not op.is_view]


def ops_in(function, *args, **kwargs):
    return [name for name, _ in calls_in(function, *args, **kwargs)]
