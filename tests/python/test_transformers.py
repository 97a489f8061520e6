"""A model with attn_implementation="tern" is that model with eager attention, or is refused."""

import pytest
import torch
import transformers
from transformers import AutoModelForCausalLM, LlamaConfig

import tern.torch as T
from support import DEVICE, assert_all_near, assert_near, full, integers, randn
from tiny_models import assert_same_results, tiny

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


@pytest.fixture(autouse=True)
def registered():
    T.register_with_transformers()
    torch.compiler.reset()


def model(attention, config=LlamaConfig, **fields):
    torch.manual_seed(0)
    made = AutoModelForCausalLM.from_config(config(**SIZES | fields), attn_implementation=attention)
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


def logits(attention, inputs, *args, **kwargs):
    return model(attention, *args, **kwargs)(**inputs).logits


def test_padding_gets_eagers_logits_too_under_autocast():
    """In a model that isn't known to ignore them."""
    inputs, config = batch("left"), transformers.ArceeConfig
    with torch.autocast(DEVICE.type, torch.bfloat16):
        assert_near(logits("tern", inputs, config), logits("eager", inputs, config))


@pytest.mark.parametrize(
    "name",
    [
        *("Gemma2ForCausalLM", "GptOssForCausalLM", "T5ForConditionalGeneration"),
        *(pytest.param(f"Deepseek{n}ForCausalLM", marks=full) for n in ("V3", "V32", "V4")),
    ],
)
def test_model_with_scores_of_its_own_matches_eager(name):
    fields = dict(attn_logit_softcapping=0.5) if "Gemma" in name else {}
    made = tiny(getattr(transformers, name), **fields)
    ours, eager = made.build("tern"), made.build("eager")
    for way in ("right, gradients", "left, cached"):
        assert_same_results(made.runs[way](ours), made.runs[way](eager), way)


@pytest.mark.parametrize(
    "name",
    [
        *("BloomForCausalLM", "XGLMForCausalLM", "RoFormerForCausalLM", "MptForCausalLM"),
        "GPTNeoForCausalLM",
        "SplinterModel",  # whose attention has no is_causal
        "BridgeTowerModel",  # whose attention says that it is causal, and isn't
    ],
)
def test_model_that_sdpa_would_mislead_matches_eager(name):
    made = tiny(getattr(transformers, name))
    ours, eager = made.build("tern"), made.build("eager")
    for way in ("unpadded", "left", "right"):
        assert_same_results(made.runs[way](ours), made.runs[way](eager), way)


def test_fewer_queries_than_keys_are_the_last_ones():
    fields = dict(
        num_hidden_layers=4,
        layer_types=["sliding_attention", "full_attention"] * 2,
        num_kv_shared_layers=2,
        global_head_dim=16,
        vocab_size_per_layer_input=64,
        hidden_size_per_layer_input=16,
    )
    inputs = batch("none") | dict(logits_to_keep=4)
    ours, eager = (
        logits(name, inputs, transformers.Gemma4TextConfig, **fields) for name in ("tern", "eager")
    )
    assert_near(ours, eager)


@pytest.mark.parametrize("choice", ["tern", {"text_config": "tern"}, {"vision_config": "tern"}])
def test_loaded_composite_matches_eager_whichever_part_has_tern(choice, tmp_path, kernel_calls):
    made = tiny(transformers.CLIPModel)
    eager = made.build()
    eager.save_pretrained(tmp_path)
    ours = made.kind.from_pretrained(tmp_path, attn_implementation=choice).to(DEVICE)
    assert_same_results(made.runs["right"](ours), made.runs["right"](eager))
    assert len(kernel_calls) == (4 if choice == "tern" else 2)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_write_to_the_causal_mask_takes_effect(is_compiled):
    def show_a_prefix(layer, args, kwargs):
        kwargs["attention_mask"][..., :4].zero_()

    inputs, results = batch("none")["input_ids"], []
    for llama in (model("tern"), model("eager")):
        llama.model.layers[0].register_forward_pre_hook(show_a_prefix, with_kwargs=True)
        run = torch.compile(llama, fullgraph=True, backend="aot_eager") if is_compiled else llama
        results.append(run(inputs).logits)
    assert_near(*results)


def test_inputs_that_the_model_has_no_use_for_pass():
    inputs = batch("none")
    unused = dict(token_type_ids=inputs["input_ids"] * 0, image_sizes=[], made_up=None)
    assert_near(logits("tern", inputs | unused), logits("eager", inputs))


def attend(module, queries=9, **options):
    torch.manual_seed(0)
    inputs = [randn(2, 4, n, 16) for n in (queries, 9, 9)]
    out, _ = transformers.AttentionInterface()["tern"](module, *inputs, None, **options)
    return out.transpose(1, 2), inputs


@pytest.mark.parametrize("name", ["indices", "block_indices", "made_up"])
def test_option_that_is_not_known_to_be_harmless_is_refused(name):
    with pytest.raises(NotImplementedError, match=f"Tern .*{name}.* Module"):
        attend(torch.nn.Module(), **{name: integers([0, 4, 9])})


@pytest.mark.parametrize("is_causal", [None, False, True])
def test_users_own_layer_is_causal_only_if_it_says_so(is_causal):
    out, inputs = attend(torch.nn.Module(), is_causal=is_causal)
    assert_near(out, T.scaled_dot_product_attention(*inputs, is_causal=bool(is_causal)))


def test_users_own_layer_must_say_where_fewer_queries_lie():
    with pytest.raises(NotImplementedError, match=r"Tern .* unequal numbers of queries and keys"):
        attend(torch.nn.Module(), queries=4, is_causal=True)


def test_users_own_layer_may_broadcast_its_tensors():
    q, k, bias = randn(2, 4, 9, 16), randn(1, 4, 9, 16), randn(9, 9)
    attend = transformers.AttentionInterface()["tern"]
    out, _ = attend(torch.nn.Module(), q, k, k, None, position_bias=bias, is_causal=True)
    assert_near(out.transpose(1, 2), T.scaled_dot_product_attention(q, k, k, bias, is_causal=True))


def test_layer_in_eval_mode_drops_nothing():
    out, inputs = attend(torch.nn.Module().eval(), dropout=0.5)
    assert_near(out, T.scaled_dot_product_attention(*inputs))


@pytest.mark.parametrize(
    ("cause", "config", "fields", "options"),
    [
        ("over 512 channels", LlamaConfig, dict(head_dim=520), {}),
        ("output_attentions", LlamaConfig, {}, dict(output_attentions=True)),
    ],
)
def test_refusal_names_tern_the_cause_and_the_model(cause, config, fields, options):
    with pytest.raises(NotImplementedError, match=f"Tern .*{cause}.* of {config.model_type} "):
        logits("tern", batch("none") | options, config, **fields)
