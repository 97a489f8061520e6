"""Quantised checkpoints, beside folders of the weights that they stand for."""

import pytest
import tiny
from folders import ATTENTION, MISSING, MLP, change_config, change_tensors
from quantizers import FORMATS, quantize, tensor
from tiny import f32


def largest_error(found, expected):
    """As a share of the largest logit."""
    pairs = [pair for rows in zip(found, expected, strict=True) for pair in zip(*rows, strict=True)]
    return max(abs(a - b) for a, b in pairs) / max(abs(b) for _, b in pairs)


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_gives_the_logits_of_its_weights(logits, llama, format):
    assert largest_error(logits(quantize(llama, format)), logits(llama)) < 0.01


@pytest.mark.parametrize("format", ["awq", "fp8 in blocks"])
def test_fused_tensors_and_a_quantised_head(logits, phi3, format):
    spared = ["embed_tokens", *["lm_head"] * (format == "awq")]
    assert largest_error(logits(quantize(phi3, format, spared)), logits(phi3)) < 0.01


def test_generation_from_a_quantised_folder(run, llama):
    options = tiny.random_ids(9), "--max-new-tokens", 6
    assert run("generate", quantize(llama, "gptq"), *options) == run("generate", llama, *options)


@pytest.mark.parametrize(
    ("kind", "least", "most"), [("int8", 0, 0.03), ("fp8", 0.02, 0.15), ("int4", 0.05, 0.4)]
)
def test_quantising_as_it_loads_costs_what_rounding_does(logits, gpt2, kind, least, most):
    found = logits(gpt2, "--quantize", kind, "--dtype", "f16")
    assert least < largest_error(found, logits(gpt2)) < most


def test_what_a_quantised_folder_is_not_for(run, llama):
    folder, tokens = quantize(llama, "gptq"), [[1, 2]]
    assert "is quantised; eval and generate take that" in run("train", folder, tokens, status=1)
    assert "bf16 or f16" in run("eval", folder, tokens, "--dtype", "f32", status=1)
    assert "quantised already" in run("eval", folder, tokens, "--quantize", "int4", status=1)


@pytest.mark.parametrize(
    ("format", "changes", "cause"),
    [
        ("gptq", {"bits": 3}, "bits is 3; only 4 and 8 bits are implemented"),
        ("gptq", {"group_size": 16}, "group_size is 16"),
        (
            "gptq",
            {"group_size": 64},
            "q_proj.scales has shape [2, 64], but config.json makes it [1, 64]",
        ),
        ("gptq", {"checkpoint_format": "marlin"}, 'checkpoint_format is "marlin"'),
        ("awq", {"version": "gemv"}, 'version is "gemv"'),
        ("int4", {"format": "nvfp4-pack-quantized"}, "nvfp4"),
        ("int4", {"transform_config": {"config_groups": {}}}, "transforms are not implemented"),
    ],
)
def test_a_scheme_that_is_not_implemented(refusal, llama, format, changes, cause):
    folder = quantize(llama, format)
    change_config(folder, {"quantization_config": FORMATS[format][0] | changes})
    assert cause in refusal(folder)


def index(groups):
    return "I32", [len(groups)], tensor("I32", [groups])[2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({f"{MLP}.up_proj.scales": MISSING}, "up_proj.scales is missing"),
        ({f"{MLP}.up_proj.qzeros": MISSING}, "up_proj.qzeros is missing"),
        ({f"{MLP}.up_proj.qweight": f32([8, 96])}, "up_proj.qweight is F32; expected I32"),
        ({f"{MLP}.up_proj.qweight": tensor("I32", [[0] * 96] * 7)}, "makes it [8, 96]"),
        ({f"{MLP}.up_proj.g_idx": index([0] * 64)}, "doesn't give each group its 32 inputs"),
        ({f"{MLP}.up_proj.g_idx": index([0] * 32 + [2] * 32)}, "doesn't give each group"),
        ({f"{MLP}.up_proj.bias": f32([96], [1] * 96)}, "up_proj.bias is unexpected"),
        (
            {f"{ATTENTION}.k_proj.g_idx": index([0, 1] * 32)},
            "k_proj has its inputs in another order",
        ),
        ({f"{ATTENTION}.k_proj.g_idx": MISSING}, "k_proj is quantised in another way"),
    ],
)
def test_a_wrong_tensor(refusal, llama, changes, cause):
    folder = quantize(llama, "gptq reordered")
    change_tensors(folder, changes)
    assert cause in refusal(folder)


def test_quantised_tensors_without_their_config(refusal, llama):
    folder = quantize(llama, "fp8")
    change_config(folder, {"quantization_config": MISSING})
    assert "q_proj.weight is F8_E4M3" in refusal(folder)
