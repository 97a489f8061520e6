"""Tiny random models of each family, beside transformers on the CPU. It needs no network."""

import json

import numpy
import pytest
import tiny
import torch
import transformers
from agreement import assert_close, greedy, load, logits_of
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
FAMILIES = {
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
}
ORIGINAL = {"original_max_position_embeddings": 20}
ROPES = {
    "linear": {"factor": 2.0},
    "dynamic": {"factor": 2.0},
    "llama3": ORIGINAL | {"factor": 4.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0},
    "yarn": ORIGINAL | {"factor": 4.0},
    "longrope": ORIGINAL | {"factor": 4.0, "short_factor": [1.5] * 8, "long_factor": [4.0] * 8},
}
each_family = pytest.mark.parametrize("family", FAMILIES)


def save_random(folder, family, **changes):
    """Biases and norms are random too, since zeros and ones would hide a mix-up."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **FAMILIES[family] | changes)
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


@pytest.fixture
def run(tern_lm, tmp_path):
    def run(command, folder, sequences, *options):
        done = tern_lm(command, folder, tiny.write_tokens(tmp_path / "tokens", sequences), *options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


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


def compare_gradients(run, folder, sequences):
    """Gives tern-lm's, as a model."""
    run("train", folder, sequences, "--no-dropout", "--gradients", folder.parent / "gradients")
    model, found = load(folder), load(folder.parent / "gradients")
    loss_of(model, sequences).backward()
    for name, parameter in model.named_parameters():
        assert_close(found.get_parameter(name), parameter.grad, name)
    return found


@each_family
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


@each_family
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
