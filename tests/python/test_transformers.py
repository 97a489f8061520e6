"""A Llama with attn_implementation="tern" is the Llama with eager attention."""

import pytest
import torch
from transformers import AutoModelForCausalLM, Gemma2Config, LlamaConfig

import tern.torch as T
from support import DEVICE, assert_all_near, full

SIZES = dict(
    vocab_size=64,
    hidden_size=64,
    intermediate_size=64,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_key_value_heads=2,
    head_dim=16,
    initializer_range=0.1,  # so that attention is far from uniform
    pad_token_id=0,
    eos_token_id=None,
)


def model(attention, config=LlamaConfig):
    T.register_with_transformers()
    torch.manual_seed(0)
    made = AutoModelForCausalLM.from_config(config(**SIZES), attn_implementation=attention)
    return made.to(DEVICE)


def batch(padding):
    mask = torch.ones(2, 12, dtype=torch.int64)
    mask[1, {"none": slice(0), "left": slice(5), "right": slice(7, None)}[padding]] = 0
    ids = torch.randint(1, 64, mask.shape) * mask
    return dict(input_ids=ids.to(DEVICE), attention_mask=mask.to(DEVICE))


def logits_and_gradients(llama, inputs):
    is_token = inputs["attention_mask"].bool()
    logits = llama(**inputs).logits[is_token]
    loss = torch.nn.functional.cross_entropy(logits.float(), inputs["input_ids"][is_token])
    return [logits.detach(), *torch.autograd.grad(loss, list(llama.parameters()))]


@pytest.mark.parametrize("padding", ["none", "left", "right"])
def test_logits_and_gradients_match_eager(padding):
    inputs = batch(padding)
    assert_all_near(*(logits_and_gradients(model(name), inputs) for name in ("tern", "eager")))


@full
@pytest.mark.parametrize("padding", ["none", "left"])
def test_bf16_is_at_most_twice_as_far_from_f32_as_eager_is(padding):
    inputs = batch(padding)
    exact = logits_and_gradients(model("eager").bfloat16().float(), inputs)
    ours, eager = (logits_and_gradients(model(n).bfloat16(), inputs) for n in ("tern", "eager"))
    for one, other, expected in zip(ours, eager, exact, strict=True):
        assert (one - expected).norm() <= 2 * (other - expected).norm()


@pytest.mark.parametrize("padding", ["none", "left"])
@pytest.mark.parametrize("cache", ["dynamic", pytest.param("static", marks=full)])
def test_generate_matches_eager(padding, cache):
    options = batch(padding) | dict(
        max_new_tokens=4,
        do_sample=False,
        cache_implementation=cache,
        disable_compile=True,
        output_logits=True,
        return_dict_in_generate=True,
    )
    ours, eager = (model(name).eval().generate(**options) for name in ("tern", "eager"))
    assert torch.equal(ours.sequences, eager.sequences)
    assert_all_near(ours.logits, eager.logits)


def test_capped_scores_are_refused():
    with pytest.raises(NotImplementedError, match="softcap"):
        model("tern", Gemma2Config)(**batch("none"))
