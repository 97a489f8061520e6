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


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return tiny.write_llama(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def gpt2(tmp_path_factory):
    return tiny.write_gpt2(tmp_path_factory.mktemp("gpt2"))


@pytest.fixture
def run(tern_lm, tmp_path):
    """Takes sequences or a file's bytes. Gives the output, or with `status` the complaint."""

    def run(command, model, tokens, *options, status=0):
        path = tmp_path / "tokens"
        if isinstance(tokens, bytes):
            path.write_bytes(tokens)
        else:
            tiny.write_tokens(path, tokens)
        done = tern_lm(command, model, path, *options)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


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


def test_every_form_of_token_file_means_the_same(run, llama):
    rows = tiny.random_ids(24, 24)
    flat, by_column = rows[0] + rows[1], [id for pair in zip(*rows, strict=True) for id in pair]
    untidy = "\ufeff {},\r\n\r\n{}".format(
        ", ".join(map(str, rows[0])), "\t".join(map(str, rows[1]))
    )
    expected = run("eval", llama, rows)
    for form in (
        untidy.encode(),
        untidy.encode("utf-16-le"),
        untidy.encode("utf-16-be"),
        json.dumps(rows).encode(),
        json.dumps(rows, indent=2).encode(),
        "{}\n{}\n".format(*rows).encode(),
        "\n".join(" ".join(f"{id:.18e}" for id in ids) for ids in rows).encode(),
        "\n".join(",".join(f"{id}.0" for id in ids) + ",," for ids in rows).encode(),
        tiny.npy(flat, (2, 24)),
        tiny.npy(flat, (2, 24), "|u1", version=2),
        tiny.npy(by_column, (2, 24), ">i4", fortran_order=True),
        tiny.npy(flat, (48,), "<u2"),
    ):
        assert run("eval", llama, form, "--length", 24) == expected


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        (b"", "has no tokens"),
        (b" ,\n", "has no tokens"),
        (b"1\n2\n", "no sequence has two tokens"),
        (b"1 2\r\n\r\n3 101", "line 3: id 101 is out of range; the model's ids are 0 to 100"),
        (b"1 -1", "id -1 is out of range"),
        (b"1 4294967297", "id 4294967297 is out of range"),
        (b"1 2.000", "'2.000' is no token id"),
        (b"1 0x2", "'0x2' is no token id"),
        (b"1 1e999", "id 1e999 is out of range"),
        (b"0 [1, 2]", "'[1' is no token id"),
        (b"[1 2 ... 8 9]", "'...' is no token id"),
        (b"[1, 2]\n3 4", "line 2: id 3 is outside the innermost brackets"),
        (b"[[1, 2], 3]", "id 3 is outside the innermost brackets"),
        (b"[1, 2\n[3, 4]]", "line 2: '[' is out of place"),
        (b"[1, 2]]", "']' is out of place"),
        (b"[[1, 2], [3, 4", "a ']' is missing"),
        (b"1 2.5", "'2.5' is no token id"),
        (b"1 \x1b[2J\xc2\x9b", "'?[2J??' is no token id; expected integers between commas"),
        (b"1 2\0 3", "neither text nor .npy"),
        (b"1 " * 33, "33 tokens is too long for the model's 32 positions"),
        (tiny.npy([1, 2, -3, 4], (2, 2), "<i2"), "at [1, 0]: id -3 is out of range"),
        (tiny.npy([1, 2], (2,), "<f4"), "doesn't hold integers"),
        (tiny.npy([1, 2], (1, 1, 2)), "rank 1 or 2"),
        (tiny.npy([1], ()), "rank 1 or 2"),
        (tiny.npy([], (3, 0)), "has no tokens"),
        (tiny.npy([1, 2], (2,))[:-1], "truncated"),
        (tiny.npy([1, 2], (2,))[:20], "truncated"),
        (tiny.npy([1, 2], (2**62, 2**62)), "truncated"),
        (tiny.npy([1, 2, 3], (2,)), "more data than its shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_token_file_is_explained(run, gpt2, tokens, cause):
    assert cause in run("eval", gpt2, tokens, status=1)


def test_bad_paths_are_named_before_any_work(tern_lm, run, llama, tmp_path):
    assert "cannot read" in tern_lm("eval", llama, tmp_path / "absent").stderr
    nowhere = tmp_path / "absent" / "logits.npy"
    assert f"cannot write {nowhere}" in run("eval", llama, SEQUENCES, "--logits", nowhere, status=1)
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
    # Only `bad` has a first channel, which overflows the last MLP, so the cache stays finite.
    model, bad = tiny.write_llama(tmp_path / "model"), tiny.VOCABULARY - 1
    tensors = tiny.read_tensors(model)
    for name, where, values in [
        ("embed_tokens", slice(0, None, tiny.WIDTH), [0] * bad + [1]),
        ("layers.0.self_attn.o_proj", slice(tiny.WIDTH), [0] * tiny.WIDTH),
        ("layers.0.post_attention_layernorm", 0, 1e30),
    ]:
        key = f"model.{name}.weight"
        elements = tiny.floats(tensors[key])
        elements[where] = values
        tensors[key] = tiny.f32(tensors[key][1], elements)
    tiny.write_tensors(model / tiny.WEIGHTS, tensors)
    good, spoiled = [[1, *range(23)]], [[*range(23), bad]]
    for command, *options in (
        ("eval", "--logits", tmp_path / "x"),
        ("generate", "--max-new-tokens", 2),
    ):
        run(command, model, good, *options)
        assert "finite" in run(command, model, spoiled, *options, status=1)


def test_generate_names_the_settings_that_it_ignores(tern_lm, tmp_path):
    model = tiny.write_llama(tmp_path / "model")
    tokens = tiny.write_tokens(tmp_path / "tokens", PROMPTS)

    def warning(**settings):
        (model / "generation_config.json").write_text(json.dumps(settings))
        done = tern_lm("generate", model, tokens, "--max-new-tokens", 8)
        assert done.returncode == 0
        return done.stderr

    assert "ignores" not in warning(repetition_penalty=1.0, suppress_tokens=[], temperature=0.7)
    found = warning(repetition_penalty=1.1, suppress_tokens=[0])
    assert "ignores the folder's repetition_penalty, suppress_tokens\n" in found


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
