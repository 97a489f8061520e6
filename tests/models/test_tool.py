"""tern-lm as a user meets it. Runs share their sizes, since PoCL compiles slowly."""

import json
import math
import struct

import pytest
import tiny
from tiny import figures

SEQUENCES = tiny.random_ids(24, 17)
FLAT = [id for ids in SEQUENCES for id in ids]
PROMPTS = [SEQUENCES[0][:16], SEQUENCES[1][:3]]


def test_help_names_the_commands(tern_lm):
    done = tern_lm("train", "--help")
    assert done.returncode == 0
    assert all(f"tern-lm {name}" in done.stdout for name in ("eval", "generate", "train"))
    bare = tern_lm()
    assert (bare.returncode, bare.stderr) == (2, done.stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fit m t", "no command 'fit'"),
        ("eval m", "needs a model's folder and a file of tokens"),
        ("eval m t u", "'u' is one argument too many"),
        ("eval m t --steps 3", "eval doesn't take '--steps'"),
        ("eval m t --logits", "--logits needs a value"),
        ("eval m t --dtype f64", "expected f32, bf16 or f16"),
        ("eval m t --length 1", "--length is '1'"),
        ("generate m t --max-new-tokens=0", "--max-new-tokens is '0'"),
        ("train m t --out --no-dropout", "--out needs a value"),
        ("train m t --rate nan", "--rate is 'nan'"),
        ("train m t --clip -1", "--clip is '-1'"),
        ("train m t --batch 2x", "--batch is '2x'"),
        ("train m t --save-every 5", "--save-every needs --out"),
        ("generate m t --top-p 0.9", "need a --temperature over 0"),
        ("generate m t --temperature 1 --top-p 2", "expected 0 to 1"),
        ("eval m t --quantize int2", "expected int4, int8 or fp8"),
        ("converse m t", "'t' is one argument too many"),
        ("pack m", "pack needs --out"),
        ("train m t -x", "train doesn't take '-x'"),
        ("eval -- m t --logits", "'--logits' is one argument too many"),
        ("train m t --no-dropout=1", "takes no value"),
    ],
)
def test_a_bad_option_is_named(tern_lm, arguments, cause):
    done = tern_lm(*arguments.split())
    assert done.returncode == 2 and cause in done.stderr


def test_the_loss_is_that_of_each_next_token(run, llama, tmp_path):
    output = run("eval", llama, SEQUENCES, "--logits", tmp_path / "logits.npy")
    rows = tiny.read_rows(tmp_path / "logits.npy")
    assert (len(rows), len(rows[0])) == (len(FLAT), tiny.VOCABULARY)
    losses = [
        math.log(sum(map(math.exp, rows[i]))) - rows[i][FLAT[i + 1]]
        for i in range(len(FLAT) - 1)
        if i + 1 != len(SEQUENCES[0])
    ]
    loss = sum(losses) / len(losses)
    assert figures("loss", output) == pytest.approx([loss], rel=1e-5)
    assert figures("perplexity", output) == pytest.approx([math.exp(loss)], rel=1e-4)


def test_pieces_and_batches_change_nothing_else(run, llama):
    expected = figures("loss", run("eval", llama, [FLAT[:24], FLAT[:24], FLAT[24:]]))
    output = run("eval", llama, [FLAT[:24] + FLAT], "--length", 24, "--batch", 2)
    assert figures("loss", output) == pytest.approx(expected, rel=1e-5)


def test_bad_paths_are_named_before_any_work(tern_lm, run, llama, tmp_path):
    assert "cannot read" in tern_lm("eval", llama, tmp_path / "absent").stderr
    nowhere = tmp_path / "absent" / "logits.npy"
    assert "cannot write /absent/logits.npy" in run(
        "eval", llama, SEQUENCES, "--logits", nowhere, status=1
    )
    tokens = tmp_path / "tokens"
    assert "overwrite" in run("eval", llama, SEQUENCES, "--logits", tokens, status=1)
    done = tern_lm("train", llama, tokens, "--out", tokens)
    assert (done.returncode, done.stdout) == (1, "") and str(tokens) in done.stderr


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_generate_picks_the_largest_of_evals_logits(run, request, family, tmp_path):
    model = request.getfixturevalue(family)
    answers = tiny.parse_tokens(run("generate", model, PROMPTS, "--max-new-tokens", 8))
    assert [len(answer) for answer in answers] == [8, 8]
    whole = [prompt + answer for prompt, answer in zip(PROMPTS, answers, strict=True)]
    run("eval", model, whole, "--logits", tmp_path / "logits.npy")
    best = [row.index(max(row)) for row in tiny.read_rows(tmp_path / "logits.npy")]
    assert answers == [best[15:23], best[24 + 2 : 24 + 10]]


def test_each_sequence_stops_at_its_own_end(run, llama, tmp_path):
    options = (PROMPTS, "--max-new-tokens", 8)
    first, second = tiny.parse_tokens(run("generate", llama, *options))
    end = next(id for id in first[2:-1] if id not in second)
    model = tiny.write_llama(tmp_path / "model", eos_token_id=end)
    stopped = first[: first.index(end) + 1]
    assert tiny.parse_tokens(run("generate", model, *options)) == [stopped, second]
    assert tiny.parse_tokens(run("generate", model, *options, "--ignore-eos")) == [first, second]


def test_generate_refuses_what_it_would_get_wrong(run, gpt2, tmp_path):
    options = (PROMPTS, "--max-new-tokens", 18)
    assert "need 33 positions, and the model has 32" in run("generate", gpt2, *options, status=1)
    model = tiny.write_llama(tmp_path / "model", rope_scaling={"type": "dynamic", "factor": 2.0})
    assert "frequencies change beyond 32 tokens" in run("generate", model, *options, status=1)


@pytest.mark.parametrize("command", ["eval", "generate --max-new-tokens 8", "train"])
def test_a_nan_is_no_answer(run, tmp_path, command):
    model = tiny.write_llama(tmp_path / "model")
    weights = model / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + struct.pack("<f", math.nan))
    name, *options = command.split()
    tokens = PROMPTS if name == "generate" else SEQUENCES
    assert "finite" in run(name, model, tokens, *options, status=1)


def test_a_nan_in_one_tokens_logits_is_no_answer(run, tmp_path):
    model, bad = tiny.spoil_last_id(tiny.write_llama(tmp_path / "model"), 1e30), tiny.VOCABULARY - 1
    good, spoiled = [[1, *range(23)]], [[*range(23), bad]]
    for command, *options in (
        ("eval", "--logits", tmp_path / "x"),
        ("generate", "--max-new-tokens", 2),
    ):
        run(command, model, good, *options)
        assert "finite" in run(command, model, spoiled, *options, status=1)


def test_a_repetition_penalty_lowers_each_token_seen_so_far(run, llama, tmp_path):
    plain = run("generate", llama, PROMPTS, "--max-new-tokens", 8)
    (llama / "generation_config.json").write_text('{"repetition_penalty": 5.0}')
    output = run("generate", llama, PROMPTS, "--max-new-tokens", 8)
    assert output != plain
    for prompt, answer in zip(PROMPTS, tiny.parse_tokens(output), strict=True):
        whole = prompt + answer
        run("eval", llama, [whole], "--logits", tmp_path / "logits.npy")
        for length, row in list(enumerate(tiny.read_rows(tmp_path / "logits.npy"), 1))[-9:-1]:
            scores = [min(x / 5, x * 5) if id in whole[:length] else x for id, x in enumerate(row)]
            assert whole[length] == scores.index(max(scores))


def test_the_folders_limit_holds_unless_the_option_is_given(run, gpt2):
    def answers(settings, *options):
        (gpt2 / "generation_config.json").write_text(json.dumps(settings))
        return tiny.parse_tokens(run("generate", gpt2, PROMPTS, *options))

    longest = answers({"max_length": tiny.POSITIONS})
    assert [len(answer) for answer in longest] == [16, 29]
    assert answers({"max_length": 20, "max_new_tokens": 5}) == [ids[:5] for ids in longest]
    assert answers({"max_new_tokens": 5}, "--max-new-tokens", 8) == [ids[:8] for ids in longest]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"num_beams": 4}, "num_beams is 4; beam search is not implemented"),
        ({"penalty_alpha": 0.6}, "penalty_alpha is 0.6"),
        ({"guidance_scale": 2}, "guidance_scale is 2"),
        ({"stop_strings": ["."]}, "stop_strings"),
        ({"watermarking_config": {}}, "watermarking_config"),
        ({"cache_implementation": "quantized"}, "cache_implementation"),
        ({"max_length": 16}, "leaves no room under the folder's max_length of 16"),
        ({"eos_token_id": ["</s>"]}, "eos_token_id"),
        ({"repetition_penalty": 0}, "expected a positive number"),
        ({"repetition_penalty": math.nan}, "repetition_penalty"),
        ({"bad_words_ids": [[1, 101]]}, "expected token ids from 0 to 100"),
        ({"bad_words_ids": [1]}, "expected lists of token ids"),
        ({"sequence_bias": [[[1]]]}, "expected pairs"),
        ({"exponential_decay_length_penalty": [3]}, "a positive factor"),
    ],
    ids=str,
)
def test_a_setting_that_cannot_be_applied_is_refused_by_name(run, llama, settings, cause):
    (llama / "generation_config.json").write_text(json.dumps(settings))
    assert cause in run("generate", llama, PROMPTS, status=1)


def test_training_saves_what_it_learned(run, llama, tmp_path):
    options = (SEQUENCES, "--rate", 0.003)
    output = run("train", llama, *options, "--steps", 6)
    losses = figures("loss", output)
    assert len(losses) == 6 and losses[5] < losses[0] / 2 and "tokens/s" in output
    assert figures("loss", run("eval", llama, SEQUENCES)) == pytest.approx(losses[:1], rel=1e-5)
    run("train", llama, *options, "--steps", 5, "--out", tmp_path / "tuned")
    reloaded = run("eval", tmp_path / "tuned", SEQUENCES)
    assert figures("loss", reloaded) == pytest.approx(losses[5:], rel=1e-4)


def test_warmup_starts_at_a_fraction_of_the_rate(run, llama):
    slow = figures("loss", run("train", llama, SEQUENCES, "--steps", 3, "--rate", 0.001))
    rising = run("train", llama, SEQUENCES, "--steps", 3, "--rate", 0.004, "--warmup", 4)
    assert figures("loss", rising)[:2] == pytest.approx(slow[:2], rel=1e-5)
    assert figures("loss", rising)[2] < slow[2] - 0.01


def test_dropout_follows_the_seed_and_the_step(run, gpt2):
    def losses(*options):
        return figures("loss", run("train", gpt2, SEQUENCES, "--steps", 2, "--rate", 0, *options))

    first, second = losses("--seed", 1)
    assert first != second
    assert losses("--seed", 1) == [first, second] != losses("--seed", 2)
    plain = figures("loss", run("eval", gpt2, SEQUENCES))
    assert losses("--no-dropout") == pytest.approx(plain * 2, rel=1e-5)
