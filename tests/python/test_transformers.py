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
    """The loss of a left-padded row's first token is taken from the padding before it."""
    inputs = batch("left")
    with torch.autocast(DEVICE.type, torch.bfloat16):
        assert_near(logits("tern", inputs), logits("eager", inputs))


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
def test_loaded_composite_matches_eager_whichever_part_has_tern(choice, tmp_path, kernels_masks):
    made = tiny(transformers.CLIPModel)
    eager = made.build()
    eager.save_pretrained(tmp_path)
    ours = made.kind.from_pretrained(tmp_path, attn_implementation=choice).to(DEVICE)
    assert_same_results(made.runs["right"](ours), made.runs["right"](eager))
    assert len(kernels_masks) == (4 if choice == "tern" else 2)


def with_checkpoints(llama):
    llama.gradient_checkpointing_enable(gradient_checkpointing_kwargs=dict(use_reentrant=True))
    return llama.train()


def with_compiled_layers(llama):
    for layer in llama.model.layers:
        layer.compile(fullgraph=True, backend="aot_eager")
    return llama


def with_moved_arguments(llama):
    def move(layer, args, kwargs):
        return args, kwargs | dict(attention_mask=kwargs["attention_mask"].to(DEVICE))

    for layer in llama.model.layers:
        layer.register_forward_pre_hook(move, with_kwargs=True)
    return llama


@pytest.fixture
def kernels_masks(monkeypatch):
    def note(q, k, v, mask, *rest, fields=T._attention._fields):
        masks.append(mask)
        return fields(q, k, v, mask, *rest)

    masks = []
    monkeypatch.setattr(T._attention, "_fields", note)
    return masks


@pytest.mark.parametrize(
    "change", [torch.nn.Module.eval, with_checkpoints, with_compiled_layers, with_moved_arguments]
)
def test_unpadded_batch_gives_the_kernel_no_mask(change, kernels_masks):
    inputs = batch("none") | dict(use_cache=False)
    ours = change(model("tern"))(**inputs).logits
    ours.sum().backward()
    assert_near(ours, logits("eager", inputs))
    assert {mask is None for mask in kernels_masks} == {True}


def test_unpadded_prompt_gives_the_kernel_no_mask_of_a_static_cache(kernels_masks):
    options = dict(max_new_tokens=2, cache_implementation="static", disable_compile=True)
    model("tern").generate(**batch("none"), **options)
    assert [mask is None for mask in kernels_masks] == [True, True, False, False]


def test_causal_mask_of_a_million_tokens_takes_no_memory():
    embeddings = torch.zeros((), device=DEVICE).expand(1, 2**20, 1)
    mask = transformers.masking_utils.create_causal_mask(
        model("tern").config, embeddings, None, None
    )
    assert mask.shape == (1, 1, 2**20, 2**20)


@pytest.mark.parametrize("padding", ["none", "left"])
def test_model_compiles_into_one_graph(padding):
    inputs = batch(padding) if padding == "left" else dict(input_ids=batch(padding)["input_ids"])
    compiled = torch.compile(model("tern"), fullgraph=True, backend="aot_eager")
    assert_near(compiled(**inputs).logits, logits("eager", inputs))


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


def packed():
    starts = integers([0, 5, 12])
    return dict(
        input_ids=batch("none")["input_ids"][:1],
        position_ids=integers([[*range(5), *range(7)]]),
        cu_seq_lens_q=starts,
        cu_seq_lens_k=starts,
        max_length_q=7,
        max_length_k=7,
        use_cache=False,
    )


def test_packed_sequences_stay_apart():
    inputs = packed()
    alone = logits("eager", dict(input_ids=inputs["input_ids"][:, 5:]))
    assert_near(logits("tern", inputs)[:, 5:], alone)


def test_packed_sequences_that_no_mask_keeps_apart_are_refused():
    with pytest.raises(NotImplementedError, match=r"Tern .* cu_seq_lens_q .* llama"):
        logits("tern", packed() | dict(position_ids=None))


def test_inputs_that_the_model_has_no_use_for_pass():
    inputs = batch("none")
    unused = dict(token_type_ids=inputs["input_ids"] * 0, image_sizes=[], made_up=None)
    assert_near(logits("tern", inputs | unused), logits("eager", inputs))


def attend(module, queries=9, **options):
    torch.manual_seed(0)
    inputs = [randn(2, 4, n, 16) for n in (queries, 9, 9)]
    out, _ = transformers.AttentionInterface()["tern"](module, *inputs, None, **options)
    return out.transpose(1, 2), inputs


@pytest.mark.parametrize("name", ["cu_seq_lens_q", "cu_seq_lens_k", "block_indices", "made_up"])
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


def test_layer_in_eval_mode_drops_nothing():
    out, inputs = attend(torch.nn.Module().eval(), dropout=0.5)
    assert_near(out, T.scaled_dot_product_attention(*inputs))


@pytest.mark.parametrize(
    ("cause", "config", "fields", "options"),
    [
        ("softcap", transformers.Gemma2Config, {}, {}),
        ("over 256 channels", LlamaConfig, dict(head_dim=264), {}),
        ("output_attentions", LlamaConfig, {}, dict(output_attentions=True)),
    ],
)
def test_refusal_names_tern_the_cause_and_the_model(cause, config, fields, options):
    with pytest.raises(NotImplementedError, match=f"Tern .*{cause}.* of {config.model_type} "):
        logits("tern", batch("none") | options, config, **fields)
