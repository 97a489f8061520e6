"""accelerate replaces only what it can show to be equal, and changes nothing else."""

import copy
import functools
import inspect
import subprocess
import sys

import pytest
import torch
import transformers
from torch import nn
from transformers.models.llama import modeling_llama as llama

import tern.torch as T
from families import FAMILIES, FIELDS, assert_same, batch, build, mostly_full, ops_in, pair, step
from support import DEVICE, full, randn

FUSED = "tern::after_attention"


@pytest.mark.parametrize("family", FAMILIES)
def test_known_family_leaves_only_its_embeddings(family):
    model = pair(family)[0]
    report = T.acceleration_report(model)
    assert {"(attention)", "(padding)", "", "lm_head"} <= report.replaced.keys()
    parts = {name.rpartition(".")[2] for name in report.left}
    assert parts <= {"model", "embed_tokens", "rotary_emb", "transformer", "wte", "wpe", "drop"}


def test_report_prints_a_line_for_all_layers():
    lines = [line.split(maxsplit=2) for line in str(T.acceleration_report(pair()[0])).splitlines()]
    assert ["2", "model.layers.*", "Llama's layer"] in lines
    assert ["1", "model.rotary_emb", "Tern doesn't know its forward"] in lines


def test_model_looks_as_it_did():
    def looks(model):
        parameters = [(name, id(p)) for name, p in model.named_parameters()]
        forms = repr(model), inspect.signature(model.forward), model.config.to_json_string()
        return parameters, list(model.state_dict()), *forms

    model = build()
    before, random = looks(model), torch.get_rng_state()
    assert T.accelerate(T.accelerate(model)) is model
    assert looks(model) == before and torch.equal(torch.get_rng_state(), random)


def test_model_with_the_same_config_is_untouched():
    model = build(attention="sdpa")
    other = type(model)(model.config).to(DEVICE)
    classes = [dict(vars(kind)) for kind in (llama.LlamaMLP, transformers.PreTrainedModel)]
    T.accelerate(model)
    assert other.config._attn_implementation == "sdpa"
    assert not any(name.startswith("tern::") for name in ops_in(step, other, **batch()))
    assert classes == [dict(vars(kind)) for kind in (llama.LlamaMLP, transformers.PreTrainedModel)]


def test_wrapper_goes_on_sharing_the_models_config():
    wrapper = nn.Module()
    wrapper.model = build()
    wrapper.config = wrapper.model.config
    assert T.accelerate(wrapper).config is wrapper.model.config


def with_vision(attention):
    torch.manual_seed(0)
    vision = dict(hidden_size=32, intermediate_size=48, num_hidden_layers=1, num_attention_heads=2)
    config = transformers.Gemma3Config(
        text_config=copy.deepcopy(FIELDS["gemma3_text"]),
        vision_config=vision | dict(image_size=8, patch_size=4),
        mm_tokens_per_image=4,
    )
    auto = transformers.AutoModelForImageTextToText
    return auto.from_config(config, attn_implementation=attention).to(DEVICE)


@pytest.mark.parametrize("with_weights", [False, True])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_part_obeys_the_masks_of_the_model_around_it(attention, with_weights):
    def outputs(model):
        ids = batch()["input_ids"]
        out = model(ids, token_type_ids=torch.zeros_like(ids), output_attentions=with_weights)
        return [out.logits, *(out.attentions or ())]

    ours = with_vision(attention)
    T.accelerate(ours.model.language_model)
    assert_same(outputs(ours), outputs(with_vision("eager")))


@pytest.mark.parametrize("family", mostly_full("qwen3"))
def test_part_obeys_the_masks_that_generate_makes_for_a_static_cache(family):
    def logits(model):
        ids, options = batch()["input_ids"], dict(output_logits=True, return_dict_in_generate=True)
        options |= dict(max_new_tokens=2, cache_implementation="static", disable_compile=True)
        return model.eval().generate(ids, attention_mask=torch.ones_like(ids), **options).logits

    ours = build(family, None)
    T.accelerate(ours.base_model)
    assert_same(logits(ours), logits(build(family)))


def test_deep_copy_is_accelerated_and_has_its_own_weights():
    ours, eager = pair()
    twin = copy.deepcopy(ours)
    for weight in ours.parameters():
        nn.init.zeros_(weight)
    assert_same(step(twin, **batch()), step(eager, **batch()))
    assert FUSED in ops_in(twin, **batch())


def test_saved_checkpoint_is_the_plain_models(tmp_path):
    for name, model in zip("ab", pair(), strict=True):
        model.save_pretrained(tmp_path / name)
    a, b = ({p.name: p.read_bytes() for p in (tmp_path / name).iterdir()} for name in "ab")
    assert a == b


def test_pickle_loads_in_a_new_process(tmp_path):
    ours, eager = pair()
    torch.save((ours, batch(), eager(**batch()).loss.item()), tmp_path / "model.pt")
    program = """import sys, torch
model, inputs, loss = torch.load(sys.argv[1], weights_only=False)
assert abs(model(**inputs).loss.item() - loss) < 1e-4
import tern.torch
assert "model.layers.0" in tern.torch.acceleration_report(model).replaced"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "model.pt"], check=True)


PLACES = ["self_attn", "self_attn.k_proj", "self_attn.q_norm", "mlp", "mlp.act_fn", "mlp.up_proj"]


@pytest.mark.parametrize("place", [*(f"model.layers.1.{p}" for p in PLACES), "lm_head"])
@pytest.mark.parametrize("family", ["qwen3", pytest.param("gemma3_text", marks=full)])
def test_hook_added_later_sees_what_it_would_in_eager(family, place):
    def hooked(model):
        seen = []

        def hook(module, inputs, out):
            seen.append((out[0] if isinstance(out, tuple) else out).detach())
            return (2 * out[0], out[1]) if isinstance(out, tuple) else 2 * out

        model.get_submodule(place).register_forward_hook(hook)
        return [*step(model, **batch("right")), *seen]

    ours, eager = pair(family)
    assert_same(hooked(ours), hooked(eager))
    assert any("has a hook" in why for why in T.acceleration_report(ours).left.values())


def test_hook_on_every_module_sees_every_module():
    def called(model):
        names = []
        with nn.modules.module.register_module_forward_hook(
            lambda module, *_: names.append(type(module).__name__)
        ):
            model(**batch())
        return sorted(names)

    ours, eager = pair()
    assert called(ours) == called(eager)


def assert_left(model, eager, name, why):
    T.accelerate(model)
    assert why in T.acceleration_report(model).left[name]
    assert_same(step(model, **batch("right")), step(eager, **batch("right")))


def test_class_with_the_same_name_and_other_code_is_left():
    class LlamaMLP(llama.LlamaMLP):
        def forward(self, x):
            return super().forward(x).clamp(-1e4, 1e4)

    models = build(), build()
    for model in models:
        model.model.layers[0].mlp.__class__ = LlamaMLP
    assert_left(*models, "model.layers.0.mlp", "doesn't know its forward")


def test_patched_class_is_left(monkeypatch):
    original = llama.LlamaRMSNorm.forward
    patched = functools.wraps(original)(lambda self, x: original(self, x) + (x.shape[1] > 8))
    monkeypatch.setattr(llama.LlamaRMSNorm, "forward", patched)
    assert_left(build(), build(), "model.norm", "doesn't know its forward")


def test_known_source_that_calls_another_function_is_left(monkeypatch):
    monkeypatch.setattr(llama, "rotate_half", lambda x: x.flip(-1))
    assert_left(build(), build(), "model.layers.0.self_attn", "differs from Tern's formula")


def test_forward_of_an_instance_is_left():
    models = build(), build()
    for model in models:
        model.model.norm.forward = functools.partial(torch.mul, model.model.norm.weight)
    assert_left(*models, "model.norm", "replaced its forward")


def test_unknown_activation_is_called():
    models = build(hidden_act="relu"), build(hidden_act="relu")
    assert_left(*models, "model.layers.0.mlp", "act_fn is a torch.nn.modules.activation.ReLU")


def test_attention_that_the_user_chose_stays():
    from transformers.integrations.sdpa_attention import sdpa_attention_forward

    def halved(*args, **kwargs):
        return sdpa_attention_forward(*args, **kwargs)[0] / 2, None

    transformers.AttentionInterface.register("halved", halved)
    ours, theirs = build(attention="halved"), build(attention="halved")
    assert_left(ours, theirs, "(attention)", "has chosen halved")
    assert FUSED in ops_in(ours, **batch())


@pytest.mark.parametrize("choice", ["eager", "sdpa"])
def test_attention_can_be_chosen_again(choice):
    ours, eager = pair()
    ours.set_attn_implementation(choice)
    assert_same(step(ours, **batch("right")), step(eager, **batch("right")))


@pytest.mark.parametrize("family", mostly_full("llama"))
def test_model_can_be_accelerated_before_it_has_weights(family):
    eager = build(family)
    with torch.device("meta"):
        model = T.accelerate(type(eager)(copy.deepcopy(eager.config)))
    model.to_empty(device=DEVICE).tie_weights()
    model.load_state_dict(eager.state_dict())
    for ours, theirs in zip(model.buffers(), eager.buffers(), strict=True):
        ours.copy_(theirs)
    assert_same(step(model, **batch()), step(eager, **batch()))
    assert FUSED in ops_in(model, **batch())


def test_any_module_gets_terns_norms():
    model = nn.Sequential(nn.Linear(32, 32), nn.LayerNorm(32), nn.RMSNorm(32)).to(DEVICE)
    x = randn(4, 32)
    expected = model(x)
    assert_same([T.accelerate(model)(x)], [expected])
    assert ops_in(model, x).count("tern::norm") == 2
    assert T.acceleration_report(model).left.keys() == {"", "0"}


def test_transformers_is_not_imported_for_other_models():
    program = """import sys, torch, tern.torch as T
print(T.acceleration_report(T.accelerate(torch.nn.LayerNorm(8))))
assert "transformers" not in sys.modules"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_only_a_module_is_taken():
    with pytest.raises(TypeError, match="Module"):
        T.accelerate("llama")
