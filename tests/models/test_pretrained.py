"""Real models from the Hugging Face hub, beside transformers."""

import os
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
import tiny
from agreement import assert_close, greedy, load, logits_of
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "generate_text.py"
TEXTS = [
    "The Arctic tern flies from pole to pole every year, and on the way it",
    "Once upon a time",
]


@pytest.fixture(
    scope="module", params=["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def folder(request):
    files = ["config.json", "generation_config.json", "model.safetensors", "tokenizer.json"]
    return Path(snapshot_download(request.param, allow_patterns=files))


@pytest.fixture(scope="module")
def model(folder):
    return load(folder)


@pytest.fixture(scope="module")
def tokenizer(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.fixture(scope="module")
def prompts(tokenizer):
    return [tokenizer.encode(text).ids for text in TEXTS]


@pytest.fixture(scope="module")
def answers(model, prompts):
    return [greedy(model, prompt, 32) for prompt in prompts]


def test_logits(tern_lm, folder, model, prompts, tmp_path):
    tokens = tiny.write_tokens(tmp_path / "tokens", prompts)
    done = tern_lm("eval", folder, tokens, "--batch", 2, "--logits", tmp_path / "logits.npy")
    assert done.returncode == 0, done.stderr
    assert_close(numpy.load(tmp_path / "logits.npy"), logits_of(model, prompts), "logits")


def test_32_greedy_tokens(tern_lm, folder, prompts, answers, tmp_path):
    assert max(map(len, answers)) == 32
    done = tern_lm("generate", folder, tiny.write_tokens(tmp_path / "tokens", prompts))
    assert done.returncode == 0, done.stderr
    assert tiny.parse_tokens(done.stdout) == answers


def test_the_example_gives_text(folder, tokenizer, prompts, answers):
    options = ["--tool", os.environ["TERN_LM"], "--max-new-tokens", "4"]
    output = subprocess.check_output([sys.executable, EXAMPLE, folder, *TEXTS, *options], text=True)
    texts = [tokenizer.decode(p + a[:4]) for p, a in zip(prompts, answers, strict=True)]
    assert output == "\n\n".join(texts) + "\n"
