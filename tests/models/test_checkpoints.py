"""Unusual checkpoints give the usual answer, and bad ones a message that names the cause."""

import json
import os
import resource
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tiny
from tiny import WEIGHTS, contents, f32, join, read_tensors, write_tensors

INDEX, STATE = "model.safetensors.index.json", "training.state"
TOKENS, HEAD, NORM = "model.embed_tokens.weight", "lm_head.weight", "model.norm.weight"
ATTENTION, MLP = "model.layers.0.self_attn", "model.layers.0.mlp"
MISSING = object()


def changed(mapping, changes):
    return {key: value for key, value in (mapping | changes).items() if value is not MISSING}


def change_tensors(folder, changes):
    write_tensors(folder / WEIGHTS, changed(read_tensors(folder), changes))


def change_config(folder, changes):
    path = folder / "config.json"
    path.write_text(json.dumps(changed(json.loads(path.read_text()), changes)))


def family(name):
    return {"model_type": name, "architectures": MISSING}


def shard(folder):
    """Gives the index's map."""
    tensors, places = read_tensors(folder), {}
    (folder / WEIGHTS).unlink()
    for number in range(3):
        name, part = f"model-0000{number + 1}-of-00003.safetensors", list(tensors)[number::3]
        write_tensors(folder / name, {key: tensors[key] for key in part})
        places |= dict.fromkeys(part, name)
    write_index(folder, places)
    return places


def write_index(folder, places):
    (folder / INDEX).write_text(json.dumps({"metadata": {}, "weight_map": places}))


@pytest.fixture
def phi3(tmp_path):
    """The same model as `llama`."""
    folder = tiny.write_llama(tmp_path / "phi3")
    tensors = read_tensors(folder)
    for fused, parts in {
        f"{ATTENTION}.qkv": [f"{ATTENTION}.{letter}" for letter in "qkv"],
        f"{MLP}.gate_up": [f"{MLP}.gate", f"{MLP}.up"],
    }.items():
        _, shapes, values = zip(*(tensors.pop(f"{p}_proj.weight") for p in parts), strict=True)
        shape = [sum(rows for rows, _ in shapes), tiny.WIDTH]
        tensors[f"{fused}_proj.weight"] = "F32", shape, b"".join(values)
    write_tensors(folder / WEIGHTS, tensors)
    change_config(folder, family("phi3") | {"rms_norm_eps": 1e-6})
    return folder


@pytest.fixture
def tokens(tmp_path):
    return tiny.write_tokens(tmp_path / "tokens.txt", tiny.random_ids(8))


@pytest.fixture
def logits(tern_lm, tokens, tmp_path):
    def run(folder):
        done = tern_lm("eval", folder, tokens, "--logits", tmp_path / "logits.npy")
        assert done.returncode == 0, done.stderr
        return tiny.read_rows(tmp_path / "logits.npy")

    return run


@pytest.fixture
def refusal(tern_lm, tokens, tmp_path):
    """The message, without the test's folder, whose name might pass for the cause."""

    def run(folder):
        done = tern_lm("eval", folder, tokens)
        assert (done.returncode, done.stdout) == (1, "")
        return done.stderr.replace(str(tmp_path), "")

    return run


@pytest.fixture
def save(tern_lm, tokens):
    """At a rate of 0, what is saved is what was loaded."""

    def run(folder, out, *options, status=0):
        done = tern_lm("train", folder, tokens, "--rate", 0, "--out", out, *options)
        assert done.returncode == status, done.stderr
        return done

    return run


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
        ({"quantization_config": {"quant_method": "awq"}}, "quantization_config"),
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
        (
            family("mistral")
            | {"num_hidden_layers": 2, "layer_types": ["sliding_attention", "full_attention"]},
            "full_attention layers and then sliding_attention layers",
        ),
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


@pytest.mark.parametrize(
    ("name", "prefix"), [("llama", ""), ("phi3", ""), ("gpt2", "transformer.")]
)
def test_saving_gives_back_what_was_loaded(save, request, tmp_path, name, prefix):
    folder, out = request.getfixturevalue(name), tmp_path / "out"
    change_config(folder, {"torch_dtype": "bfloat16", "note": ["é", 1e-5]})
    (folder / "tokenizer.json").write_bytes(bytes(range(256)) * 300)
    (folder / "README.md").write_text("About the model before it was trained")
    save(folder, f"{out}/")
    assert read_tensors(out) == {prefix + k: v for k, v in read_tensors(folder).items()}
    before, after = contents(folder), contents(out)
    assert set(after) == {"config.json", WEIGHTS, STATE, "tokenizer.json"}
    assert after["tokenizer.json"] == before["tokenizer.json"]
    dtypes = {"dtype": "float32", "torch_dtype": "float32"}
    assert json.loads(after["config.json"]) == json.loads(before["config.json"]) | dtypes


def test_saving_replaces_a_checkpoint_through_a_link(save, llama, tmp_path):
    tensors, link = read_tensors(llama), tmp_path / "latest"
    shard(llama)
    llama.chmod(0o700)
    link.symlink_to(llama)
    save(llama, link, "--overwrite")
    assert link.is_symlink() and llama.stat().st_mode & 0o777 == 0o700
    assert set(contents(llama)) == {"config.json", WEIGHTS, STATE}
    assert read_tensors(llama) == tensors
    assert {path.name for path in tmp_path.iterdir()} == {"llama", "latest", "tokens.txt"}


def test_saving_spares_other_files(save, llama, gpt2, tokens, tmp_path):
    (gpt2 / "notes.txt").write_text("mine")
    other = tmp_path / "other"
    other.mkdir()
    (other / "config.json").write_text("{}")
    before = contents(gpt2), contents(other), tokens.read_text()
    for out, cause in [
        (gpt2, "it holds notes.txt"),
        (other, "neither empty nor a checkpoint"),
        (tokens, "Not a directory"),
        (tmp_path / "absent" / "out", "No such file"),
    ]:
        assert cause in save(llama, out, "--overwrite", status=1).stderr
    assert (contents(gpt2), contents(other), tokens.read_text()) == before


def test_a_save_that_must_fail_is_refused_before_training(save, llama, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    done = save(llama, out, "--gradients", out / "gradients", status=1)
    assert "--out would overwrite" in done.stderr and not done.stdout
    (llama / "tokenizer.json").symlink_to("absent")
    done = save(llama, out, status=1)
    assert "tokenizer.json: No such file" in done.stderr and not done.stdout


@pytest.fixture
def failed_save(save, tokens):
    """Calls `disturb` after the tool's first checks, while it waits for its tokens."""

    def run(folder, out, disturb, *options):
        text = tokens.read_text()
        tokens.unlink()
        os.mkfifo(tokens)

        def feed():
            with tokens.open("w") as pipe:
                disturb()
                pipe.write(text)

        with ThreadPoolExecutor() as pool:
            pool.submit(feed)
            try:
                return save(folder, out, *options, status=1).stderr
            finally:  # frees the feeder, if the tool never read
                os.close(os.open(tokens, os.O_RDONLY | os.O_NONBLOCK))

    return run


def test_a_failed_save_keeps_the_old_checkpoint(failed_save, llama, gpt2, tmp_path):
    before = contents(gpt2), set(tmp_path.iterdir())
    message = failed_save(
        llama, gpt2, lambda: (llama / "tokenizer.json").symlink_to("absent"), "--overwrite"
    )
    assert "tokenizer.json: No such file" in message
    assert (contents(gpt2), set(tmp_path.iterdir())) == before


def test_a_place_taken_during_training_loses_nothing(failed_save, llama, gpt2):
    before = contents(gpt2)
    message = failed_save(llama, gpt2, lambda: (gpt2 / "log").write_text("mine"), "--overwrite")
    assert "it holds log" in message and contents(gpt2) == before | {"log": b"mine"}
    draft = message.split("the new checkpoint is in ")[1].strip()
    assert read_tensors(gpt2.parent / draft) == read_tensors(llama)


def test_a_model_saved_by_another_run_meanwhile_stays(failed_save, llama, gpt2, tmp_path):
    before, out = contents(gpt2), tmp_path / "out"
    message = failed_save(llama, out, lambda: gpt2.rename(out))
    assert "only --overwrite replaces" in message and contents(out) == before
    (rescued,) = tmp_path.glob("out.rescued-*")
    assert read_tensors(rescued) == read_tensors(llama)


@pytest.mark.parametrize(
    "command",
    [
        "train --out gpt2",
        "train --out llama",
        "train --gradients gpt2",
        f"eval --logits gpt2/{WEIGHTS}",
        "eval --logits gpt2/config.json",
    ],
)
def test_only_overwrite_replaces_a_model(tern_lm, llama, gpt2, tokens, tmp_path, command):
    (name, *options), before = command.split(), (contents(llama), contents(gpt2))
    done = tern_lm(name, llama, tokens, *options, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "") and "--overwrite" in done.stderr
    assert (contents(llama), contents(gpt2)) == before
    assert tern_lm(name, llama, tokens, *options, "--overwrite", cwd=tmp_path).returncode == 0
    assert (contents(llama), contents(gpt2)) != before


def modes(*paths):
    return [path.stat().st_mode & 0o777 for path in paths]


def test_what_is_private_stays_so(save, logits, llama, gpt2, tmp_path):
    array = tmp_path / "logits.npy"
    array.touch(0o600)
    logits(llama)
    gpt2.chmod(0o750)
    (gpt2 / WEIGHTS).chmod(0o600)
    (gpt2 / "config.json").chmod(0o664)
    save(llama, gpt2, "--overwrite")
    assert modes(array, gpt2, gpt2 / "config.json") == [0o600, 0o750, 0o664]
    assert modes(gpt2 / WEIGHTS, gpt2 / STATE) == [0o600, 0o600]


def test_a_link_may_lead_to_what_is_yet_to_be(save, logits, llama, tmp_path):
    for link, target in ("logits.npy", "first.npy"), ("latest", "first"):
        (tmp_path / link).symlink_to(target)
    assert logits(llama) == tiny.read_rows(tmp_path / "first.npy")
    save(llama, tmp_path / "latest")
    assert read_tensors(tmp_path / "first") == read_tensors(llama)


def test_a_model_is_saved_though_its_state_has_no_room(tern_lm, gpt2, tokens, tmp_path):
    def limit():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGXFSZ])
        resource.setrlimit(resource.RLIMIT_FSIZE, (24 << 20, 24 << 20))

    # Weights of 17 MB, which outweigh any file that a compiler writes.
    change_config(gpt2, {"n_positions": 1 << 16})
    change_tensors(gpt2, {"wpe.weight": ("F32", [1 << 16, tiny.WIDTH], bytes(1 << 24))})
    done = tern_lm("train", gpt2, tokens, "--out", tmp_path / "out", preexec_fn=limit)
    assert done.returncode == 1 and "can't be resumed" in done.stderr
    assert set(contents(tmp_path / "out")) == {"config.json", WEIGHTS}
    assert len(read_tensors(tmp_path / "out")) == len(read_tensors(gpt2))


def test_a_live_draft_is_spared_and_a_dead_one_removed(tool, logits, llama, tmp_path):
    many = tiny.write_tokens(tmp_path / "many", tiny.random_ids(*[8] * 20000))
    with subprocess.Popen([tool, "eval", llama, many, "--logits", tmp_path / "logits.npy"]) as slow:
        try:
            while slow.poll() is None and not list(tmp_path.glob("logits.npy.*/new")):
                pass
            slow.send_signal(signal.SIGSTOP)
            logits(llama)
            assert list(tmp_path.glob("logits.npy.*/new"))
        finally:
            slow.kill()
    logits(llama)
    assert not list(tmp_path.glob("logits.npy.*"))


def test_a_swap_that_a_kill_left_halfway_is_undone(save, llama, gpt2, tmp_path):
    before, holder = contents(gpt2), tmp_path / "gpt2.tern-saving-abcdef"
    (holder / "new").mkdir(parents=True)
    (holder / "lock").touch()
    gpt2.rename(holder / "old")
    assert "holds a model" in save(llama, gpt2, status=1).stderr
    assert contents(gpt2) == before and not holder.exists()


def test_a_folder_that_version_0_1_saved_opens_whole(run):
    output = run("eval", Path(__file__).parent / "saved_by_0.1", [list(range(16))])
    assert tiny.figures("loss", output) == pytest.approx([2.845899], rel=1e-5)


def test_weights_that_overflow_in_the_last_step_are_not_saved(save, llama):
    before = contents(llama)
    assert (
        "aren't finite"
        in save(llama, llama, "--overwrite", "--rate", 1e38, "--decay", 100, status=1).stderr
    )
    assert contents(llama) == before


def test_logits_spare_the_models_files(tern_lm, llama, tokens):
    before = contents(llama)
    for name in before:
        done = tern_lm("eval", llama, tokens, "--logits", llama / name)
        assert done.returncode == 1 and "would overwrite" in done.stderr
    assert contents(llama) == before
    for _ in range(2):
        assert tern_lm("eval", llama, tokens, "--logits", llama / "logits.npy").returncode == 0


def test_a_failed_eval_keeps_the_old_logits_behind_a_link(logits, tern_lm, llama, tokens, tmp_path):
    link, target = tmp_path / "logits.npy", tmp_path / "target.npy"
    target.touch()
    link.symlink_to(target)
    expected = logits(llama)
    change_tensors(llama, {NORM: MISSING})
    assert tern_lm("eval", llama, tokens, "--logits", link).returncode == 1
    assert link.is_symlink() and tiny.read_rows(target) == expected


def test_a_model_too_large_for_the_device(refusal, llama):
    change_config(llama, {"vocab_size": 2**24, "hidden_size": 2**16, "head_dim": 16})
    message = refusal(llama)
    assert "too large for the device: it needs at least 4398.05 GB" in message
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
