"""Models of transformers run, learn adapters, and are saved and loaded with quantised weights."""

import copy
import json
import pickle

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import tern.torch as T
from families import MIXTURES, assert_same, batch, build, ops_in, step
from support import DEVICE, full

F16 = torch.float16
ROUNDING = 0.02  # of f16 activations, through two layers and back


def weights_in(model):
    return {name: m for name, m in model.named_modules() if isinstance(m, T.QuantizedWeight)}


def pair(family="llama", kind="int4", **fields):
    """A quantised model, and a plain one with the same weights. Both have f32 between products."""
    if family in MIXTURES:  # all are chosen, so that rounding changes no route
        fields |= dict(num_experts=3, num_experts_per_tok=3)
    ours, twin = (
        T.quantize_model(build(family, **fields), kind, 32).half().float(),
        build(family, **fields),
    )
    twin.half().float()
    for name, weight in weights_in(ours).items():
        dense = weight.dequantize(torch.float32)
        twin.get_parameter(name).requires_grad_(False).copy_(dense.T if family == "gpt2" else dense)
    return ours, twin


def logits(model):
    with torch.no_grad():
        return model.eval()(batch()["input_ids"]).logits.float()


@pytest.mark.parametrize("family", ["llama", "gpt2", *MIXTURES])
def test_step_is_that_of_the_dequantised_model(family):
    ours, twin = pair(family)
    assert len(weights_in(ours)) == 2 * {"llama": 7, "gpt2": 4}.get(family, 6)
    expected = step(twin, **batch("right"))
    assert_same(step(ours, **batch("right")), expected, ROUNDING)
    assert_same(step(T.accelerate(ours), **batch("right")), expected, ROUNDING)
    assert "(padding)" in T.acceleration_report(ours).replaced


@full
def test_experts_take_another_activation():
    assert_same(*(step(m, **batch()) for m in pair("mixtral", hidden_act="gelu")), ROUNDING)


def test_lora_learns_on_it_and_refuses_to_merge():
    import peft

    def adapted(model):
        torch.manual_seed(2)
        config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
        return peft.get_peft_model(model, config)

    ours, twin = map(adapted, pair())
    assert_same(step(ours, **batch()), step(twin, **batch()), ROUNDING)
    with pytest.raises(NotImplementedError, match="dequantize"):
        ours.merge_and_unload()


def test_adapters_that_are_there_already_stay_as_they_are():
    import peft

    model = peft.get_peft_model(build(), peft.LoraConfig(target_modules=["q_proj"]))
    names = weights_in(T.quantize_model(model, "int8"))
    assert len(names) == 14 and not any("lora_" in name or "lm_head" in name for name in names)


@pytest.mark.parametrize("family", [pytest.param("llama", marks=full), "qwen3_moe"])
def test_compiled_model_is_one_graph(family):
    torch.compiler.reset()
    model = T.accelerate(pair(family, num_hidden_layers=1)[0])
    compiled, inputs = (
        torch.compile(model, fullgraph=True, backend="aot_eager"),
        batch() | dict(use_cache=False),
    )
    assert_same(step(compiled, **inputs), step(model, **inputs), ROUNDING)


def test_refusal_leaves_the_model_as_it_was():
    model = build()
    with torch.no_grad():
        model.model.layers[1].mlp.up_proj.weight[0, 0] = float("inf")
    with pytest.raises(ValueError, match=r"layers\.1\.mlp\.up_proj\.weight has an infinity"):
        T.quantize_model(model, "int4")
    assert not weights_in(model) and not hasattr(model.config, "quantization_config")


@pytest.mark.parametrize("family", ["llama", "gpt2", "mixtral"])
def test_saved_model_and_copies_are_the_same_model(family, tmp_path):
    model = pair(family)[0]
    model.generation_config.max_new_tokens = 7
    model.save_pretrained(tmp_path, max_shard_size="20KB")
    loaded = T.load_quantized(tmp_path, device=DEVICE, dtype=F16).float()
    assert loaded.generation_config.max_new_tokens == 7 and not loaded.training
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    assert_same([logits(loaded)], [logits(model)], 1e-3)  # half() has rounded the model's RoPE
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert torch.equal(logits(twin), logits(model))
    with pytest.raises(ValueError, match="quant_method"):
        transformers.AutoModelForCausalLM.from_pretrained(tmp_path)


@pytest.mark.parametrize("family", ["llama", "mixtral"])
@pytest.mark.parametrize("is_by_name", [False, True])
def test_model_with_a_quantised_part_is_saved_whole(family, is_by_name, tmp_path):
    model = build(family).half()
    if is_by_name:
        T.quantize_model(model, "int4", 32, skip=r"layers\.0\.")
    else:
        T.quantize_model(model.model.layers[1], "int4", 32)
    assert {name.split(".")[2] for name in weights_in(model)} == {"1"}
    model.save_pretrained(tmp_path, save_original_format=is_by_name or family == "llama")
    loaded = T.load_quantized(tmp_path, device=DEVICE)
    torch.testing.assert_close(loaded.state_dict(), model.state_dict(), rtol=0, atol=0)
    with pytest.raises(ValueError, match="quant_method"):
        transformers.AutoModelForCausalLM.from_pretrained(tmp_path)


def test_other_models_of_the_same_config_are_untouched():
    model = build()
    other = transformers.AutoModelForCausalLM.from_config(model.config)
    assert T.quantize_model(model, "int8").model.config is model.config
    assert not hasattr(other.config, "quantization_config")


def rewrite(folder, change, **scheme):
    tensors = load_file(folder / "model.safetensors")
    change(tensors)
    save_file({name: x.clone() for name, x in tensors.items()}, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config |= dict(quantization_config=scheme) if scheme else {}
    (folder / "config.json").write_text(json.dumps(config))


def in_fp8(model, folder):
    """Saves it with blocks of 16 by 32."""

    def quantize(tensors):
        for name, weight in list(tensors.items()):
            if "layers" in name and weight.ndim == 2 and not name.endswith("gate.weight"):
                blocks = weight.unflatten(1, (-1, 32)).unflatten(0, (-1, 16))
                scale = blocks.abs().amax((1, 3), keepdim=True) / 448
                tensors[name] = (blocks / scale).to(torch.float8_e4m3fn).view(weight.shape)
                tensors[f"{name}_scale_inv"] = scale[:, 0, :, 0]

    model.save_pretrained(folder)
    rewrite(folder, quantize, quant_method="fp8", weight_block_size=[16, 32])


@pytest.mark.parametrize("family", ["llama", *MIXTURES])
def test_checkpoint_gives_the_logits_that_transformers_does(family, tmp_path):
    sizes = dict(
        intermediate_size=64, moe_intermediate_size=64, num_experts=3, num_experts_per_tok=3
    )
    in_fp8(build(family, **sizes), tmp_path)
    ours = T.load_quantized(tmp_path, device=DEVICE, dtype=F16)
    asked = transformers.FineGrainedFP8Config(dequantize=True)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, quantization_config=asked)
    assert_same([logits(ours)], [logits(theirs.to(DEVICE))], ROUNDING)
    assert len(weights_in(ours)) == (12 if family in MIXTURES else 14)
    assert "aten::_grouped_mm" not in ops_in(logits, ours)


UP = "model.layers.1.mlp.up_proj"
FAULTS = {
    rf"{UP}: weight_scale_inv has shape \[3, 1\]": lambda t: t.update(
        {f"{UP}.weight_scale_inv": torch.ones(3, 1)}
    ),
    rf"{UP}\.weight is torch\.float8_e4m3fn, but has no scale": lambda t: t.pop(
        f"{UP}.weight_scale_inv"
    ),
    r"lacks model\.norm\.weight": lambda t: t.pop("model.norm.weight"),
    rf"the model lacks, {UP}\.bias": lambda t: t.update({f"{UP}.bias": torch.ones(64)}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_fault_in_a_checkpoint_is_named(message, tmp_path):
    in_fp8(build(intermediate_size=64), tmp_path)
    rewrite(tmp_path, FAULTS[message])
    with pytest.raises(ValueError, match=message):
        T.load_quantized(tmp_path, device=DEVICE, dtype=F16)


def test_what_writers_add_to_no_purpose_is_passed_over(tmp_path):
    in_fp8(build(intermediate_size=64), tmp_path)
    expected = logits(T.load_quantized(tmp_path, device=DEVICE, dtype=F16))
    names = f"{UP}.bias", f"{UP}.input_scale", "model.layers.0.self_attn.rotary_emb.inv_freq"
    rewrite(tmp_path, lambda tensors: tensors.update(dict.fromkeys(names, torch.zeros(64))))
    assert torch.equal(logits(T.load_quantized(tmp_path, device=DEVICE, dtype=F16)), expected)


def test_folder_with_nothing_quantised_or_a_short_file_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"has no config\.json"):
        T.load_quantized(tmp_path)
    build().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="no quantised weight"):
        T.load_quantized(tmp_path)
    file = tmp_path / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(Exception, match=r"model\.safetensors: "):
        T.load_quantized(tmp_path)
