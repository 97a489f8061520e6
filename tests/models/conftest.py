"""tern-lm, from the path in TERN_LM."""

import os
import subprocess

import pytest
import tiny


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
