"""Unusual checkpoints give the usual answer, and bad ones a message that names the cause."""

import json
import struct
from pathlib import Path

import pytest
import tiny
from folders import (
    ATTENTION,
    HEAD,
    INDEX,
    MISSING,
    MLP,
    NORM,
    TOKENS,
    change_config,
    change_tensors,
    changed,
    family,
    shard,
    write_index,
)
from tiny import WEIGHTS, f32, join, read_tensors, write_tensors


def test_unaligned_data(logits, tokens, tmp_path):
    # With a last norm of weight 0 and the identity as the head, the logits are the norm's bias.
    folder = tiny.write_gpt2(tmp_path / "three", vocab_size=3, n_embd=3, n_head=1)
    sizes = {tiny.VOCABULARY: 3, tiny.WIDTH: 3, 3 * tiny.WIDTH: 9}
    tensors = {
        name: f32([sizes.get(size, size) for size in shape])
        for name, (_, shape, _) in read_tensors(folder).items()
    }
    tensors["wte.weight"] = f32([3, 3], [1, 0, 0, 0, 1, 0, 0, 0, 1])
    tensors["ln_f.bias"] = f32([3], [1, 2, 3])
    write_tensors(folder / WEIGHTS, tensors, remainder=2)
    tokens.write_text("0 1")
    assert logits(folder) == [(1, 2, 3)] * 2


def test_shards_behind_links_as_in_the_hubs_cache(logits, llama, tmp_path):
    expected = logits(llama)
    shard(llama)
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for path in llama.iterdir():
        (snapshot / path.name).symlink_to(path)
    assert logits(snapshot) == expected


def test_dtypes_may_be_mixed(logits, llama):
    exact, narrow = {}, {}
    for number, (name, (_, shape, data)) in enumerate(read_tensors(llama).items()):
        values = [round(value * 64) / 64 for (value,) in struct.iter_unpack("<f", data)]
        exact[name] = f32(shape, values)
        as_f16 = struct.pack(f"<{len(values)}e", *values)
        as_bf16 = b"".join(struct.pack("<f", value)[2:] for value in values)
        narrow[name] = ("F16", shape, as_f16) if number % 2 else ("BF16", shape, as_bf16)
    change_tensors(llama, exact)
    expected = logits(llama)
    change_tensors(llama, narrow)
    assert logits(llama) == expected


def test_gpt2_with_a_prefix_and_old_buffers(logits, gpt2):
    expected = logits(gpt2)
    buffers = {
        "h.0.attn.bias": ("BOOL", [1, 1, 3, 3], bytes(9)),
        "h.0.attn.masked_bias": f32([], [-1e4]),
    }
    tensors = buffers | read_tensors(gpt2)
    write_tensors(gpt2 / WEIGHTS, {f"transformer.{k}": v for k, v in tensors.items()})
    assert logits(gpt2) == expected


def test_llama_without_a_prefix_and_with_an_empty_buffer(logits, llama):
    expected = logits(llama)
    tensors = {f"{ATTENTION}.rotary_emb.inv_freq": f32([0])} | read_tensors(llama)
    write_tensors(llama / WEIGHTS, {k.removeprefix("model."): v for k, v in tensors.items()})
    assert logits(llama) == expected


def test_phi3s_fused_tensors(logits, llama, phi3):
    assert logits(phi3) == logits(llama)


def test_tied_weights_under_either_name_or_both(logits, refusal, llama):
    table = read_tensors(llama)[TOKENS]
    change_config(llama, {"tie_word_embeddings": True})
    assert f"{HEAD} differs from {TOKENS}" in refusal(llama)
    change_tensors(llama, {HEAD: table})
    expected = logits(llama)
    change_tensors(llama, {HEAD: MISSING})
    assert logits(llama) == expected
    change_tensors(llama, {HEAD: table, TOKENS: MISSING})
    assert logits(llama) == expected


LINEAR = {"rope_type": "linear", "factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0}
LONGROPE = {"rope_type": "longrope", "short_factor": [2] * 8, "long_factor": [5] * 8}
ORIGINAL = "original_max_position_embeddings"


@pytest.mark.parametrize(
    "spellings",
    [
        [
            {"rope_theta": 50},
            {"rope_theta": 50.0, "rope_scaling": None, "head_dim": None},
            {"rope_theta": 7, "rope_scaling": {}, "rope_parameters": {"rope_theta": 50}},
        ],
        [
            {"rope_parameters": LINEAR},
            {"rope_scaling": {"type": "linear", "factor": 4}},
            {"rope_scaling": LINEAR | {"type": "dynamic"}, "rope_parameters": YARN},
        ],
        [
            {"rope_scaling": YARN | {ORIGINAL: 512}},
            {"rope_scaling": YARN | {ORIGINAL: 8}, ORIGINAL: 512.0},
        ],
        [
            family("mistral") | {"sliding_window": 3},
            family("mistral") | {"sliding_window": 3, "layer_types": ["sliding_attention"]},
        ],
    ],
)
def test_spellings_of_one_option_agree(logits, tmp_path, spellings):
    def logits_with(changes):
        folder = tiny.write_llama(tmp_path / "model")
        change_config(folder, changes)
        return logits(folder)

    first, *others = map(logits_with, spellings)
    assert first != logits_with({})
    assert others == [first] * len(others)


def test_phi3s_names_for_longrope(logits, phi3):
    plain = logits(phi3)
    change_config(phi3, {"rope_scaling": LONGROPE})
    expected = logits(phi3)
    assert expected != plain
    for name in "su", "yarn":
        change_config(phi3, {"rope_scaling": LONGROPE | {"rope_type": name}})
        assert logits(phi3) == expected


def test_qwen2s_window_needs_its_switch_and_its_layer(logits, llama):
    rows = {"q": tiny.WIDTH, "k": tiny.WIDTH // 2, "v": tiny.WIDTH // 2}
    change_tensors(llama, {f"{ATTENTION}.{k}_proj.bias": f32([n]) for k, n in rows.items()})
    change_config(llama, family("qwen2"))
    plain = logits(llama)
    for is_on, first_layer, has_window in (False, 0, False), (True, 1, False), (True, 0, True):
        window = {"use_sliding_window": is_on, "max_window_layers": first_layer}
        change_config(llama, window | {"sliding_window": 3})
        assert (logits(llama) != plain) == has_window


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_from_notepad(logits, llama, encoding):
    expected, path = logits(llama), llama / "config.json"
    text = json.dumps(json.loads(path.read_text()), indent=2)
    path.write_text(text, encoding=encoding, newline="\r\n")
    assert logits(llama) == expected


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gemma"}, 'model_type is "gemma"'),
        ({"model_type": MISSING}, "model_type is missing"),
        ({"architectures": ["LlamaForTokenClassification"]}, "LlamaForTokenClassification"),
        (
            {"quantization_config": {"quant_method": "bitsandbytes"}},
            'quant_method is "bitsandbytes"',
        ),
        ({"final_logit_softcapping": 30}, "final_logit_softcapping is 30"),
        ({"add_cross_attention": True}, "add_cross_attention"),
        ({"is_causal": False}, "is_causal"),
        ({"hidden_act": "relu2"}, 'hidden_act is "relu2"'),
        ({"torch_dtype": "int8"}, 'torch_dtype is "int8"'),
        ({"hidden_size": "64"}, 'hidden_size is "64"; expected an integer'),
        ({"hidden_size": 64.5}, "hidden_size is 64.5"),
        ({"num_attention_heads": 0}, "num_attention_heads is 0"),
        ({"num_hidden_layers": 2**40}, "num_hidden_layers is 1099511627776"),
        ({"num_attention_heads": 6}, "hidden_size (64) is not a multiple of num_attention_heads"),
        ({"num_key_value_heads": 3}, "not a multiple of num_key_value_heads (3)"),
        ({"rms_norm_eps": -1}, "rms_norm_eps is -1"),
        ({"rms_norm_eps": 1e39}, "rms_norm_eps is 1e39; expected a number from 0 to 3.4e38"),
        ({"head_dim": 258}, "head_dim is 258; expected an integer from 1 to 256"),
        ({"hidden_size": 1032}, "hidden_size / num_attention_heads is 258; a head's size may be"),
        ({"rope_scaling": LINEAR | {"factor": 1e-39}}, "linear: a frequency overflows f32"),
        ({"attention_dropout": 1.5}, "attention_dropout is 1.5"),
        ({"tie_word_embeddings": "no"}, "expected true or false"),
        ({"rope_theta": None}, "rope_theta is null; expected a number"),
        ({"rope_theta": 50, "rope_parameters": {"rope_theta": None}}, "rope_theta is null"),
        ({"rms_norm_eps": None}, "rms_norm_eps is null"),
        ({"is_causal": None}, "is_causal is null"),
        ({"pad_token_id": 101}, "pad_token_id is 101; expected an integer from -101 to 100"),
        ({"head_dim": 15}, "15 channels would rotate"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor is 0.5"),
        ({"rope_scaling": "linear"}, 'rope_scaling is "linear"'),
        ({"rope_scaling": {"type": "mrope"}}, 'type is "mrope"'),
        ({"rope_scaling": {"type": "linear"}}, "factor is -1 (unset)"),
        ({"rope_scaling": LONGROPE | {"long_factor": [1]}}, "long_factor is [1]; expected 8"),
        ({"rope_parameters": {"full_attention": LINEAR}}, "by type of layer"),
        ({"sliding_window": 4}, "sliding_window is 4"),
        ({"layer_types": ["sliding_attention"]}, "no sliding_window"),
        ({"layer_types": ["full_attention"] * 2}, "one for each of num_hidden_layers"),
        ({"layer_types": ["chunked_attention"]}, "only full_attention and sliding_attention"),
        (
            family("mixtral") | {"sliding_window": 3, "layer_types": ["full_attention"]},
            "mixtral has its sliding_window in every layer",
        ),
        (family("mixtral") | {"num_experts_per_tok": 9}, "num_experts_per_tok is 9"),
        (family("mixtral"), "block_sparse_moe.gate.weight is missing"),
        (family("qwen3_moe") | {"mlp_only_layers": 0}, "expected a list of layers"),
        (family("gemma2") | {"attn_logit_softcapping": 0}, "expected a positive number"),
        (family("gemma3_text") | {"use_bidirectional_attention": True}, "not implemented"),
        ({"vocab_size": 200}, f"{TOKENS} has shape [101, 64], but config.json makes it [200, 64]"),
        ({"num_key_value_heads": MISSING}, "k_proj.weight has shape [32, 64]"),
        ({"num_hidden_layers": 2}, "model.layers.1.input_layernorm.weight is missing"),
        ({"attention_bias": True}, "q_proj.bias is missing"),
    ],
)
def test_a_bad_config(refusal, llama, changes, cause):
    change_config(llama, changes)
    assert cause in refusal(llama)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.json", None, "config.json: No such file"),
        ("config.json", '{\n"model_type": "lla', "config.json:2: not valid JSON"),
        ("config.json", "[]", "config.json: expected a JSON object"),
        ("config.json", "{\n\0}", "config.json, line 2: not UTF-8 text"),
        (WEIGHTS, None, f"neither {WEIGHTS} nor {INDEX}"),
        (WEIGHTS, "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (WEIGHTS, "<!DOCTYPE html>", "not a safetensors file"),
    ],
)
def test_a_missing_or_foreign_file(refusal, llama, name, text, cause):
    if text is None:
        (llama / name).unlink()
    else:
        (llama / name).write_text(text)
    assert cause in refusal(llama)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({HEAD: MISSING}, f"{HEAD} is missing"),
        ({f"{MLP}.up_proj.bias": f32([tiny.HIDDEN])}, "up_proj.bias is unexpected"),
        ({"norm.weight": f32([tiny.WIDTH])}, "tensor norm.weight is unexpected"),
        ({NORM: f32([tiny.WIDTH, 1])}, f"{NORM} has shape [64, 1]"),
        ({f"{MLP}.experts.gate_up_proj": f32([1, 2, 3])}, "has all of a layer's experts"),
        ({NORM: f32([])}, f"{NORM} has shape []"),
        ({NORM: ("I8", [tiny.WIDTH], bytes(tiny.WIDTH))}, f"{NORM} is I8"),
    ],
)
def test_a_wrong_tensor(refusal, llama, changes, cause):
    change_tensors(llama, changes)
    assert cause in refusal(llama)


@pytest.mark.parametrize("kept", [0, 5, 100, 10000, -1])
def test_truncation(refusal, llama, kept):
    (llama / WEIGHTS).write_bytes((llama / WEIGHTS).read_bytes()[:kept])
    assert f"{WEIGHTS} is truncated" in refusal(llama)


def entry(start, end, **changes):
    return {"dtype": "U8", "shape": [end - start], "data_offsets": [start, end]} | changes


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (b'{"a": ', "header is not valid"),
        (b"[]", "expected a JSON object"),
        (f'{{"{TOKENS}": {{}}, "{TOKENS}": {{}}}}'.encode(), f"duplicate of {TOKENS}"),
        ({"a": entry(0, 3), "b": entry(4, 8)}, "gap before tensor b"),
        ({"a": entry(1, 8)}, "gap before tensor a"),
        ({"a": entry(0, 5), "b": entry(4, 8)}, "tensors a and b overlap"),
        ({"a": entry(0, 6)}, "2 bytes after its last tensor"),
        ({"a": 1}, "tensor a: dtype is missing"),
        ({"a": entry(0, 8, dtype="Q4")}, 'tensor a: dtype is "Q4"'),
        ({"a": entry(0, 8, shape=[-2, -4])}, "tensor a: shape is [-2, -4]"),
        ({"a": entry(0, 8, shape=[7])}, "not the size of its shape"),
        ({"a": entry(0, 8, shape=[2**61 + 1, 8])}, "not the size of its shape"),
        ({"a": entry(0, 8, data_offsets=[8, 0])}, "expected a start and an end"),
        ({"a": entry(0, 2**63 - 1)}, "truncated"),
        ({"a": entry(0, 8), "__metadata__": {"step": 1}}, "only strings"),
    ],
)
def test_an_invalid_header(refusal, llama, header, cause):
    (llama / WEIGHTS).write_bytes(join(header, bytes(8)))
    assert cause in refusal(llama)


def test_inconsistent_shards(refusal, llama):
    norm = read_tensors(llama)[NORM]
    places = shard(llama)
    write_tensors(llama / "extra", {NORM: norm})
    for changes, cause in [
        ({NORM: "absent"}, "absent: No such file"),
        ({NORM: places[TOKENS]}, f"lacks tensor {NORM}"),
        ({NORM: "extra"}, f"tensor {NORM} is in both"),
        ({NORM: f"../llama/{places[NORM]}"}, "inside the folder"),
        ({NORM: str(llama / places[NORM])}, "inside the folder"),
        (dict.fromkeys(places, MISSING), "weight_map is {}"),
    ]:
        write_index(llama, changed(places, changes))
        assert cause in refusal(llama)


def test_one_shard_under_many_names_is_refused_at_the_second(refusal, llama):
    (llama / WEIGHTS).rename(llama / "a")
    write_index(llama, {TOKENS: "a", NORM: "./a", HEAD: "absent"})
    assert "is in both a and ./a" in refusal(llama)


def test_a_folder_that_version_0_1_saved_opens_whole(run):
    output = run("eval", Path(__file__).parent / "saved_by_0.1", [list(range(16))])
    assert tiny.figures("loss", output) == pytest.approx([2.845899], rel=1e-5)


def test_a_model_too_large_for_the_device(refusal, llama):
    change_config(llama, {"vocab_size": 2**24, "hidden_size": 2**16, "head_dim": 16})
    message = refusal(llama)
    assert "too large for the device: it needs at least 8796.22 GB" in message
    assert "--dtype, --batch and --length" in message


def test_a_tensor_larger_than_the_staging_memory(logits, gpt2, tokens):
    # Rows of zeros push the real ones across the 16 MB mark.
    expected = logits(gpt2)
    tensors, padding = read_tensors(gpt2), (16 << 20) // (4 * tiny.WIDTH) - tiny.VOCABULARY // 2
    vocabulary = padding + tiny.VOCABULARY
    table = bytes(padding * 4 * tiny.WIDTH) + tensors["wte.weight"][2]
    change_tensors(gpt2, {"wte.weight": ("F32", [vocabulary, tiny.WIDTH], table)})
    change_config(gpt2, {"vocab_size": vocabulary})
    tiny.write_tokens(tokens, [[padding + i for i in tiny.parse_tokens(tokens.read_text())[0]]])
    for found, row in zip(logits(gpt2), expected, strict=True):
        assert found[padding:] == pytest.approx(row, abs=1e-4)
