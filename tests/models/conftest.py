"""tern-lm, from the path in TERN_LM."""

import os
import subprocess

import pytest
import tiny
from folders import ATTENTION, MLP, change_config, family
from tiny import WEIGHTS, read_tensors, write_tensors


@pytest.fixture(scope="session")
def tool():
    return os.path.abspath(os.environ["TERN_LM"])


@pytest.fixture(scope="session")
def tern_lm(tool):
    """Runs the tool, and gives a CompletedProcess with text in it. A crash fails the test."""

    def run(*arguments, **keywords):
        command = [tool, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", **keywords)
        assert done.returncode >= 0 and "Sanitizer" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def run(tern_lm, tmp_path):
    """Takes sequences or a file's bytes. Gives the output, or with `status` the complaint."""

    def run(command, model, tokens, *options, status=0, name="tokens"):
        path = tmp_path / name
        if isinstance(tokens, bytes):
            path.write_bytes(tokens)
        else:
            tiny.write_tokens(path, tokens)
        done = tern_lm(command, model, path, *options)
        assert done.returncode == status, done.stderr
        return done.stderr.replace(str(tmp_path), "") if status else done.stdout

    return run


@pytest.fixture
def llama(tmp_path):
    return tiny.write_llama(tmp_path / "llama")


@pytest.fixture
def gpt2(tmp_path):
    return tiny.write_gpt2(tmp_path / "gpt2")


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
    def run(folder, *options):
        done = tern_lm("eval", folder, tokens, "--logits", tmp_path / "logits.npy", *options)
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
