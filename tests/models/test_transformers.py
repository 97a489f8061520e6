"""Tiny random models of each family, beside transformers on the CPU. It needs no network."""

import copy
import json
import math

import numpy
import pytest
import tiny
import torch
import transformers
from agreement import assert_close, greedy, load, logits_of
from folders import MISSING, change_config
from quantizers import quantize
from tiny import figures

SEQUENCES = tiny.random_ids(24, 17, 9, 24, 20, 13)
BATCH, RATE, DECAY, CLIP = 2, 1e-3, 0.1, 1.0
SHARED = {"vocab_size": tiny.VOCABULARY, "bos_token_id": None, "eos_token_id": None}
LLAMA = SHARED | {
    "hidden_size": tiny.WIDTH,
    "intermediate_size": tiny.HIDDEN,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
    "pad_token_id": None,
}
GEMMA = LLAMA | {"head_dim": 32, "sliding_window": 7, "query_pre_attn_scalar": 20}
TRAINABLE = {
    "gpt2": SHARED
    | {"n_embd": tiny.WIDTH, "n_inner": tiny.HIDDEN, "n_layer": 2, "n_head": 4, "n_positions": 32},
    "llama": LLAMA,
    "qwen2": LLAMA
    | {
        "tie_word_embeddings": True,
        "use_sliding_window": True,
        "sliding_window": 7,
        "max_window_layers": 1,
    },
    "mistral": LLAMA | {"sliding_window": 7, "head_dim": 32},
    "phi3": LLAMA | {"sliding_window": 11, "partial_rotary_factor": 0.5},
    "qwen3": LLAMA | {"head_dim": 32, "attention_bias": True},
    "gemma2": GEMMA | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 5.0},
    "gemma3_text": GEMMA
    | {
        "layer_types": ["sliding_attention", "full_attention"],
        "rope_parameters": {
            "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
            "full_attention": {"rope_type": "linear", "rope_theta": 900.0, "factor": 2.0},
        },
    },
}
MIXTURES = {
    "mixtral": LLAMA | {"num_local_experts": 4, "sliding_window": 7},
    "qwen3_moe": LLAMA
    | {
        "num_experts": 5,
        "num_experts_per_tok": 3,
        "moe_intermediate_size": 32,
        "mlp_only_layers": [0],
    },
}
FAMILIES = TRAINABLE | MIXTURES
ORIGINAL = {"original_max_position_embeddings": 20}
ROPES = {
    "linear": {"factor": 2.0},
    "dynamic": {"factor": 2.0},
    "llama3": ORIGINAL | {"factor": 4.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0},
    "yarn": ORIGINAL | {"factor": 4.0},
    "longrope": ORIGINAL | {"factor": 4.0, "short_factor": [1.5] * 8, "long_factor": [4.0] * 8},
}
each_family = pytest.mark.parametrize("family", FAMILIES)
each_trainable_family = pytest.mark.parametrize("family", TRAINABLE)


def save_random(folder, family, **changes):
    settings = copy.deepcopy(FAMILIES[family] | changes)
    return save_randomised(folder, transformers.AutoConfig.for_model(family, **settings))


def save_randomised(folder, config):
    """Biases and norms are random too, since zeros and ones would hide a mix-up."""
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.15 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return folder


def loss_of(model, sequences):
    labels = torch.nn.utils.rnn.pad_sequence(
        [torch.tensor(ids) for ids in sequences], batch_first=True, padding_value=-100
    )
    return model(labels.clamp(min=0), attention_mask=labels >= 0, labels=labels).loss


@each_family
def test_logits(run, tmp_path, family):
    folder = save_random(tmp_path / "model", family)
    output = run("eval", folder, SEQUENCES, "--batch", BATCH, "--logits", tmp_path / "logits.npy")
    model = load(folder)
    assert_close(numpy.load(tmp_path / "logits.npy"), logits_of(model, SEQUENCES), "logits")
    assert figures("loss", output) == pytest.approx([loss_of(model, SEQUENCES).item()], rel=1e-5)


@pytest.mark.parametrize("kind", ROPES)
def test_scaled_rope(run, tmp_path, kind):
    """The sequences lie on both sides of the length at which dynamic and longrope change."""
    rope = {"rope_type": kind, "rope_theta": 500.0} | ROPES[kind]
    limit = 20 if kind == "dynamic" else 80
    folder = save_random(
        tmp_path / "model", "llama", rope_parameters=rope, max_position_embeddings=limit
    )
    run("eval", folder, SEQUENCES, "--logits", tmp_path / "logits.npy")
    # A new model for each, because transformers' dynamic frequencies remember earlier sequences.
    expected = torch.cat([logits_of(load(folder), [ids]) for ids in SEQUENCES])
    assert_close(numpy.load(tmp_path / "logits.npy"), expected, "logits")


@each_family
def test_greedy_tokens(run, tmp_path, family):
    folder = save_random(tmp_path / "model", family)
    prompts = [SEQUENCES[0][:16], SEQUENCES[1][:3]]
    answers = tiny.parse_tokens(run("generate", folder, prompts, "--max-new-tokens", 8))
    assert answers == [greedy(load(folder), prompt, 8) for prompt in prompts]


@pytest.mark.parametrize("family", ["llama", "phi3"])
def test_longrope_crosses_its_threshold(run, tmp_path, family):
    """Phi-3 then makes its keys anew, and Llama keeps them. One prompt stays short of it, one is
    past it, and one ends on it."""
    pairs = 4 if family == "phi3" else 8
    factors = {"short_factor": [1.5] * pairs, "long_factor": [9.0] * pairs}
    rope = {"rope_type": "longrope", "rope_theta": 500.0} | ROPES["longrope"] | factors
    folder = save_random(tmp_path / "model", family, rope_parameters=rope, **ORIGINAL)
    prompts = [SEQUENCES[0][:16], SEQUENCES[1][:3], SEQUENCES[3], SEQUENCES[4], SEQUENCES[1]]
    answers = tiny.parse_tokens(
        run("generate", folder, prompts, "--max-new-tokens", 12, "--batch", 2)
    )
    assert answers == [greedy(load(folder), prompt, 12) for prompt in prompts]


def test_capped_logits_are_capped_before_a_penalty(run, tmp_path):
    folder, prompts = save_random(tmp_path / "model", "gemma2"), [SEQUENCES[0][:16], [5]]
    for settings in {"repetition_penalty": 1.3}, {"encoder_repetition_penalty": 1.3}:
        (folder / "generation_config.json").write_text(json.dumps(settings))
        answers = tiny.parse_tokens(run("generate", folder, prompts, "--max-new-tokens", 8))
        assert answers == [greedy(load(folder), prompt, 8) for prompt in prompts]


def test_gemma_3_with_its_vision_tower(run, tmp_path):
    vision = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = transformers.Gemma3Config(
        text_config=copy.deepcopy(FAMILIES["gemma3_text"]),
        vision_config=vision | {"image_size": 8, "patch_size": 4},
        mm_tokens_per_image=4,
    )
    folder = save_randomised(tmp_path / "model", config)
    run("eval", folder, SEQUENCES, "--batch", BATCH, "--logits", tmp_path / "logits.npy")
    assert_close(numpy.load(tmp_path / "logits.npy"), logits_of(load(folder), SEQUENCES), "logits")
    assert "train doesn't" in run("train", folder, SEQUENCES, status=1)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("gemma2", {"layer_types": MISSING, "rope_parameters": MISSING, "rope_theta": 50.0}),
        (
            "gemma3_text",
            {"layer_types": MISSING, "rope_parameters": MISSING, "sliding_window_pattern": 2}
            | {"rope_theta": 900.0, "rope_local_base_freq": 50.0, "attn_logit_softcapping": 2.0}
            | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        ),
        ("qwen3_moe", {"norm_topk_prob": True, "mlp_only_layers": [], "decoder_sparse_step": 2}),
        ("mixtral", {"rope_parameters": MISSING, "rms_norm_eps": MISSING}),
    ],
)
def test_configs_as_the_hub_has_them(run, tmp_path, family, changes):
    folder = save_random(tmp_path / "model", family)
    change_config(folder, changes)
    run("eval", folder, SEQUENCES, "--batch", BATCH, "--logits", tmp_path / "logits.npy")
    assert_close(numpy.load(tmp_path / "logits.npy"), logits_of(load(folder), SEQUENCES), "logits")


def assert_close_in_f16(run, folder, model):
    """Rounding may send a token to another expert, so it is the typical token that must agree."""
    run("eval", folder, SEQUENCES, "--dtype", "f16", "--logits", folder.parent / "logits.npy")
    expected = logits_of(model, SEQUENCES)
    errors = (torch.tensor(numpy.load(folder.parent / "logits.npy")) - expected).abs().amax(1)
    is_mixture = model.config.model_type in MIXTURES
    assert errors.quantile(0.9 if is_mixture else 1) <= 0.01 * expected.abs().max()


@pytest.mark.parametrize(
    ("family", "format"),
    [
        ("qwen2", "gptq reordered"),
        ("gemma2", "int4"),
        ("mixtral", "awq"),
        ("qwen3_moe", "fp8 in blocks"),
    ],
)
def test_quantised_families(run, tmp_path, family, format):
    folder = save_random(tmp_path / "model", family)
    assert_close_in_f16(run, quantize(folder, format), load(folder))


@pytest.mark.parametrize(
    "weights",
    [
        {"num_bits": 4, "strategy": "group", "group_size": 32},
        {"num_bits": 4, "strategy": "group", "group_size": 32, "symmetric": False},
        {"num_bits": 8, "strategy": "channel"},
        {"num_bits": 8, "type": "float", "strategy": "tensor"},
        {"num_bits": 8, "type": "float", "strategy": "channel"},
        {"num_bits": 8, "type": "float", "strategy": "block", "block_structure": [32, 32]},
    ],
    ids=str,
)
def test_what_compressed_tensors_itself_writes(run, tmp_path, weights):
    library = pytest.importorskip("compressed_tensors")
    from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config

    model = load(save_random(tmp_path / "model", "llama"))
    scheme = {"targets": ["Linear"], "weights": weights}
    apply_quantization_config(
        model, QuantizationConfig(config_groups={"g": scheme}, ignore=["lm_head"])
    )
    for name, parameter in model.named_parameters():
        if name.endswith("weight_scale"):
            parameter.data.uniform_(1, 2).div_(16 if weights["num_bits"] == 4 else 256)
        if name.endswith("weight_zero_point") and not weights.get("symmetric", True):
            parameter.data.random_(-2, 3)
    compressor = library.ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(tmp_path / "compressed")
    compressor.update_config(tmp_path / "compressed")
    assert_close_in_f16(run, tmp_path / "compressed", load(tmp_path / "compressed"))


@pytest.mark.parametrize("family", MIXTURES)
def test_train_refuses_a_mixture(run, tmp_path, family):
    message = run("train", save_random(tmp_path / "model", family), SEQUENCES, status=1)
    assert "is a mixture of experts; eval and generate take that, and train doesn't" in message


def generation_settings(first, second):
    """Each changes one of these two answers, which come from a long prompt and from one token."""
    eos = {"eos_token_id": [first[2], second[1], first[2]]}
    others = [id for id in range(tiny.VOCABULARY) if id not in second]
    bias = [[[7], 9.0], [[7], 1.0], [first[:2], -math.inf], [[second[0], 8], 20.0]]
    return [
        eos,
        {"repetition_penalty": 0.4},
        {"repetition_penalty": 1.5, "sequence_bias": [[[first[0]], 4.0]]},
        {"encoder_repetition_penalty": 3.0},
        {"no_repeat_ngram_size": 1, "sequence_bias": [[[7], 20.0]]},
        {"no_repeat_ngram_size": 3, "sequence_bias": [[[7], 20.0]]},
        {"encoder_no_repeat_ngram_size": 2, "encoder_repetition_penalty": 30.0},
        eos | {"min_length": 21},
        eos | {"min_new_tokens": 4, "min_length": 30},
        eos | {"bad_words_ids": [[first[2]], [second[0]]]},
        {"bad_words_ids": [first[1:4], second[:2]]},
        {"sequence_bias": bias},
        {"suppress_tokens": [first[3], second[3], 1000]},
        {"begin_suppress_tokens": [first[0], second[0]]},
        {"forced_bos_token_id": second[0], "begin_suppress_tokens": second[:2]},
        {"forced_bos_token_id": 7, "forced_eos_token_id": [9, 8]},
        {"eos_token_id": others[:3], "exponential_decay_length_penalty": [2, 2.0]},
        {"eos_token_id": 7, "min_new_tokens": 7, "remove_invalid_values": True}
        | {"exponential_decay_length_penalty": [1, 1.5]},
    ]


def test_settings_that_change_greedy_tokens(run, tmp_path):
    folder, prompts = save_random(tmp_path / "model", "llama"), [SEQUENCES[0][:16], [5]]
    config = json.loads((folder / "config.json").read_text())

    def answers():
        found = tiny.parse_tokens(run("generate", folder, prompts, "--max-new-tokens", 8))
        assert found == [greedy(load(folder), prompt, 8) for prompt in prompts]
        return found

    plain = answers()
    for settings in generation_settings(*plain):
        (folder / "generation_config.json").write_text(json.dumps(settings))
        assert answers() != plain, settings

    # config.json counts only if it is alone, and sampling's settings never do.
    changes = {"repetition_penalty": 0.4, "eos_token_id": plain[0][0]}
    (folder / "config.json").write_text(json.dumps(config | changes))
    harmless = {"do_sample": True, "top_k": 3, "renormalize_logits": True, "num_beams": None}
    (folder / "generation_config.json").write_text(json.dumps(harmless))
    assert answers() == plain
    (folder / "generation_config.json").unlink()
    assert answers() != plain


def test_the_folders_limit_of_length(run, tmp_path):
    folder, prompts = save_random(tmp_path / "model", "gpt2"), [SEQUENCES[0][:16], [5]]
    for limit in {"max_length": 32}, {"max_length": 32, "max_new_tokens": 5}:
        settings = limit | {"forced_eos_token_id": 7}
        (folder / "generation_config.json").write_text(json.dumps(settings))
        expected = [greedy(load(folder), prompt, None) for prompt in prompts]
        assert tiny.parse_tokens(run("generate", folder, prompts)) == expected


GPT2_KEYS = """n_embd hidden_size n_layer n_head n_inner n_positions layer_norm_epsilon attn_pdrop
    activation_function scale_attn_weights scale_attn_by_inverse_layer_idx"""
LLAMA_KEYS = """hidden_size num_hidden_layers intermediate_size max_position_embeddings head_dim
    num_attention_heads num_key_value_heads sliding_window use_sliding_window layer_types
    max_window_layers rms_norm_eps hidden_act attention_bias mlp_bias attention_dropout resid_pdrop
    rope_scaling rope_parameters rope_theta partial_rotary_factor
    original_max_position_embeddings"""
OWN_KEYS = """hidden_activation query_pre_attn_scalar attn_logit_softcapping final_logit_softcapping
    num_experts_per_tok moe_intermediate_size norm_topk_prob decoder_sparse_step mlp_only_layers"""
SHARED_KEYS = """vocab_size architectures dtype tie_word_embeddings add_cross_attention
    quantization_config pad_token_id"""
ROPE_KEYS = """rope_type type rope_theta factor attention_factor low_freq_factor beta_fast mscale
    truncate partial_rotary_factor original_max_position_embeddings"""


@pytest.fixture
def compare_config(tern_lm, tmp_path):
    """Both refuse it, or both give the same logits."""

    def compare(folder, config, name):
        (folder / "config.json").write_text(json.dumps(config))
        tokens = tiny.write_tokens(tmp_path / "tokens", SEQUENCES[:1])
        done = tern_lm("eval", folder, tokens, "--logits", tmp_path / "logits.npy")
        try:
            expected = logits_of(load(folder), SEQUENCES[:1])
        except Exception:
            assert done.returncode == 1, name
        else:
            assert done.returncode == 0, done.stderr
            assert_close(numpy.load(tmp_path / "logits.npy"), expected, name)

    return compare


@each_family
def test_a_null_in_the_config(compare_config, tmp_path, family):
    folder = save_random(tmp_path / "model", family)
    config = json.loads((folder / "config.json").read_text())
    config.pop("rope_parameters", None)
    own = [key for key in OWN_KEYS.split() if key in config]
    for key in f"{SHARED_KEYS} {GPT2_KEYS if family == 'gpt2' else LLAMA_KEYS}".split() + own:
        compare_config(folder, config | {key: None}, key)


@pytest.mark.parametrize("kind", ["default", *ROPES])
def test_a_null_among_ropes_settings(compare_config, tmp_path, kind):
    folder = save_random(tmp_path / "model", "llama")
    config = json.loads((folder / "config.json").read_text())
    rope = {"rope_type": kind, "rope_theta": 500.0} | ROPES.get(kind, {})
    for key in ROPE_KEYS.split():
        compare_config(folder, config | {"rope_parameters": rope | {key: None}}, key)
    for key in "rope_theta", *ORIGINAL:
        compare_config(folder, config | {"rope_parameters": rope, key: None}, f"outer {key}")


def compare_gradients(run, folder, sequences):
    """Gives tern-lm's, as a model."""
    run("train", folder, sequences, "--no-dropout", "--gradients", folder.parent / "gradients")
    model, found = load(folder), load(folder.parent / "gradients")
    loss_of(model, sequences).backward()
    for name, parameter in model.named_parameters():
        assert_close(found.get_parameter(name), parameter.grad, name)
    return found


@each_trainable_family
def test_every_gradient(run, tmp_path, family):
    compare_gradients(run, save_random(tmp_path / "model", family), SEQUENCES[:BATCH])


@pytest.mark.parametrize(
    ("family", "setting", "token", "has_gradient"),
    [
        ("llama", {"pad_token_id": 0}, 0, False),
        ("llama", {"pad_token_id": -1}, tiny.VOCABULARY - 1, False),
        ("qwen2", {"pad_token_id": 7}, 7, True),  # from the tied head alone
        ("gpt2", {"pad_token_id": 7}, 7, True),
        ("phi3", {}, 32000, False),
        ("phi3", {"pad_token_id": None}, 32000, True),
    ],
)
def test_the_padding_tokens_gradient(run, tmp_path, family, setting, token, has_gradient):
    folder = save_random(tmp_path / "model", family, vocab_size=max(tiny.VOCABULARY, token + 1))
    config = json.loads((folder / "config.json").read_text())
    config.pop("pad_token_id", None)
    (folder / "config.json").write_text(json.dumps(config | setting))
    found = compare_gradients(run, folder, [[token, *ids[1:]] for ids in SEQUENCES[:BATCH]])
    assert found.get_input_embeddings().weight[token].any() == has_gradient


def train(model, steps):
    """Gives each step's loss and norm."""
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": DECAY},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=RATE)
    losses, norms = [], []
    for step in range(steps):
        first = step * BATCH % len(SEQUENCES)
        loss = loss_of(model, SEQUENCES[first : first + BATCH])
        optimiser.zero_grad()
        loss.backward()
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP).item())
        losses.append(loss.item())
        optimiser.step()
    return losses, norms


def train_with_tern(run, folder, *options):
    settings = f"--steps 10 --batch {BATCH} --rate {RATE} --decay {DECAY} --clip {CLIP}"
    return run("train", folder, SEQUENCES, *settings.split(), "--no-dropout", *options)


@each_trainable_family
def test_ten_adamw_steps(run, tmp_path, family):
    folder = save_random(tmp_path / "model", family)
    output = train_with_tern(run, folder, "--out", tmp_path / "tuned")
    start, model, tuned = load(folder), load(folder), load(tmp_path / "tuned")
    losses, norms = train(model, 10)
    assert min(norms) > CLIP
    assert figures("loss", output) == pytest.approx(losses, rel=1e-4)
    assert figures("norm", output) == pytest.approx(norms, rel=1e-4)
    assert_close(logits_of(tuned, SEQUENCES), logits_of(model, SEQUENCES), "logits")
    for name, parameter in model.named_parameters():
        change, error = parameter - start.get_parameter(name), parameter - tuned.get_parameter(name)
        if name.endswith("c_attn.bias"):
            # Softmax cancels the keys' bias. Its gradient is rounding noise, which Adam magnifies.
            error = error.view(3, -1)[::2]
        assert error.norm() <= 1e-3 * change.norm(), name


def test_the_padding_tokens_row_only_decays(run, tmp_path):
    token = SEQUENCES[0][1]
    folder = save_random(tmp_path / "model", "llama", pad_token_id=token)
    train_with_tern(run, folder, "--out", tmp_path / "tuned")
    model, tuned = load(folder), load(tmp_path / "tuned")
    train(model, 10)
    found, expected = (m.get_input_embeddings().weight[token] for m in (tuned, model))
    assert_close(found, expected, "the row")


@pytest.mark.parametrize("dtype", ["bf16", "f16"])
def test_16_bit_training_follows_f32(run, tmp_path, dtype):
    folder = save_random(tmp_path / "model", "llama")
    gradients = tmp_path / "gradients"
    output = train_with_tern(run, folder, "--dtype", dtype, "--gradients", gradients)
    losses, norms = train(load(folder), 10)
    assert figures("loss", output) == pytest.approx(losses, rel=0.01)
    assert figures("norm", output) == pytest.approx(norms, rel=0.05)
    saved = torch.cat([p.flatten() for p in load(gradients).parameters()])
    assert saved.norm().item() == pytest.approx(norms[0], rel=0.05)
