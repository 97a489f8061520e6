"""Batches, pages, draws and conversations. None may change a prompt's tokens."""

import json
import math
import signal
import subprocess
from collections import Counter

import pytest
import tiny
from folders import change_config

# The first two cross pages as they grow, and the first needs two passes to be read.
PROMPTS = tiny.random_ids(290, 60, 1, 17, 2, 40)
NEW = "--max-new-tokens", 12


@pytest.fixture
def model(tmp_path):
    return tiny.write_llama(tmp_path / "model", max_position_embeddings=512)


@pytest.fixture
def generate(run, model):
    return lambda prompts, *options: tiny.parse_tokens(run("generate", model, prompts, *options))


def test_prompts_that_share_two_rows_get_the_largest_of_evals_logits(
    run, generate, model, tmp_path
):
    first = generate(PROMPTS, *NEW, "--batch", 2)
    change_config(model, {"eos_token_id": [first[1][3], first[3][6]]})
    answers = generate(PROMPTS, *NEW, "--batch", 2)
    assert len({len(answer) for answer in answers}) > 1
    assert answers == [whole[: len(a)] for whole, a in zip(first, answers, strict=True)]

    wholes = [prompt + answer for prompt, answer in zip(PROMPTS, first, strict=True)]
    run("eval", model, wholes, "--logits", tmp_path / "logits.npy")
    best = iter(row.index(max(row)) for row in tiny.read_rows(tmp_path / "logits.npy"))
    for prompt, whole in zip(PROMPTS, wholes, strict=True):
        assert [next(best) for _ in whole][len(prompt) - 1 : -1] == whole[len(prompt) :]


@pytest.mark.parametrize("settings", [{}, {"repetition_penalty": 1.5}], ids=str)
def test_sequences_take_turns_in_a_small_cache(generate, model, settings):
    """Each grows to three pages. So the cache grows, or one gives up its pages to the other."""
    (model / "generation_config.json").write_text(json.dumps(settings))
    options = [PROMPTS[4], PROMPTS[3]], "--max-new-tokens", 170, "--temperature", 1
    assert generate(*options, "--cache-tokens", 256) == generate(*options)


def test_a_sequence_that_outgrows_the_cache_is_refused_with_the_sizes(run, model):
    options = [PROMPTS[1]], "--max-new-tokens", 100, "--cache-tokens", 64
    assert "cache of 159 tokens, and --cache-tokens is 64" in run(
        "generate", model, *options, status=1
    )
    message = run("generate", model, [[1]], "--max-new-tokens", 2**30, status=1)
    assert (
        "too large for the device" in message
        and "a cache of 1073741824 tokens 274.88 GB" in message
    )


def test_draws_follow_the_seed_and_not_the_batch(generate):
    options = PROMPTS[1:], *NEW, "--temperature", 1.5
    drawn = generate(*options, "--batch", 2)
    assert (
        drawn == generate(*options, "--batch", 1) != generate(*options, "--batch", 2, "--seed", 1)
    )
    greedy = generate(PROMPTS[1:], *NEW, "--batch", 2)
    assert drawn != greedy == generate(*options, "--batch", 2, "--top-k", 1)


@pytest.mark.parametrize("on_host", [{}, {"min_new_tokens": 1, "suppress_tokens": [0]}], ids=str)
def test_draws_have_the_folders_distribution(run, generate, model, tmp_path, on_host):
    settings = {"do_sample": True, "temperature": 2.0, "top_k": 3} | on_host
    (model / "generation_config.json").write_text(json.dumps(settings))
    count = 600
    options = "--max-new-tokens", 1, "--batch", 2, "--temperature", "auto"
    drawn = Counter(id for (id,) in generate([[5]] * count, *options))
    run("eval", model, [[5]], "--logits", tmp_path / "logits.npy")
    (logits,) = tiny.read_rows(tmp_path / "logits.npy")
    best = sorted(range(bool(on_host), len(logits)), key=logits.__getitem__)[-3:]
    weights = {id: math.exp(logits[id] / 2) for id in best}
    assert set(drawn) == set(best)
    for id, weight in weights.items():
        share = weight / sum(weights.values())
        assert abs(drawn[id] - count * share) < 4 * math.sqrt(count * share * (1 - share))


def test_a_kind_of_sampling_that_is_lacking_matters_only_to_draws(run, model):
    (model / "generation_config.json").write_text('{"do_sample": true, "typical_p": 0.9}')
    run("generate", model, [[5]])
    assert "typical_p is 0.9" in run("generate", model, [[5]], "--temperature", "auto", status=1)


@pytest.fixture
def converse(tool, model):
    processes = []

    def start(*options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [tool, "converse", model, *map(str, options)]
        processes.append(process := subprocess.Popen(command, text=True, **pipes))
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def ask(process, prompt):
    print(*prompt, file=process.stdin, flush=True)
    return [int(word) for word in process.stdout.readline().split()]


def test_a_conversation_gets_the_tokens_of_each_prompt_alone(generate, converse):
    process = converse(*NEW)
    assert [process.stdout.readline() for _ in "12"] == ["positions 512 of 512\n", "ready\n"]
    prompts = [PROMPTS[1]]
    answers = [ask(process, prompts[0])]
    # It goes on, comes again, changes early, and is cut short.
    longer = prompts[0] + answers[0] + PROMPTS[3]
    prompts += [longer, longer, longer[:9] + PROMPTS[3], longer[:5]]
    answers += [ask(process, prompt) for prompt in prompts[1:]]
    assert answers == generate(prompts, *NEW, "--batch", 1)
    assert process.communicate() == ("", "") and process.returncode == 0


def test_a_conversation_stays_within_its_positions(converse):
    process = converse("--cache-tokens", 64)
    assert [process.stdout.readline() for _ in "12"] == ["positions 64 of 512\n", "ready\n"]
    assert len(ask(process, PROMPTS[1])) == 4
    assert ask(process, [1] * 64) == []
    assert "a prompt of 64 tokens leaves none of the 64 positions" in process.stderr.read()


def test_an_interrupt_ends_only_the_answer(converse, model):
    change_config(model, {"max_position_embeddings": 1 << 20})
    process = converse()
    assert [process.stdout.readline() for _ in "12"][1] == "ready\n"
    for _ in range(2):
        print(5, file=process.stdin, flush=True)
        assert process.stdout.read(1).isdigit()
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline().endswith("\n")
    assert process.communicate() == ("", "") and process.returncode == 0


def test_a_dry_run_needs_no_weights(converse, model):
    (model / tiny.WEIGHTS).unlink()
    assert converse("--dry-run").communicate() == ("positions 512 of 512\n", "")
    change_config(model, {"vocab_size": 2**24, "hidden_size": 2**16, "head_dim": 16})
    _, message = converse("--dry-run").communicate()
    assert "the model is too large for the device: the weights need 8796.22 GB" in message
