"""tern-lm, from the path in TERN_LM."""

import os
import subprocess

import pytest


@pytest.fixture(scope="session")
def tern_lm():
    """Runs the tool, and gives a CompletedProcess with text in it. A crash fails the test."""
    tool = os.path.abspath(os.environ["TERN_LM"])

    def run(*arguments):
        done = subprocess.run(
            [tool, *map(str, arguments)], capture_output=True, text=True, errors="replace"
        )
        assert done.returncode >= 0 and "Sanitizer" not in done.stderr, done.stderr
        return done

    return run
