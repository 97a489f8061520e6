"""The package's tern-lm, and a model that it keeps loaded."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple, NoReturn

from .._library import find_nvrtc
from . import ChatError


def _executable() -> Path:
    path = Path(__file__).with_name("tern-lm")
    if not path.exists():
        raise ChatError(
            "this package was built where there was no Jansson, and so has no tern-lm; install "
            "libjansson-dev, and then the package again, with pip's --no-cache-dir"
        )
    return path


def _environment() -> dict[str, str]:
    nvrtc = find_nvrtc(None)
    return dict(os.environ) | ({"TERN_CUDA_PATH": str(nvrtc)} if nvrtc else {})


def main() -> None:
    """The command `tern-lm`."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # which Python ignores
    try:
        os.execve(_executable(), ["tern-lm", *sys.argv[1:]], _environment())
    except ChatError as error:
        sys.exit(f"tern-lm: {error}")


class Positions(NamedTuple):
    usable: int
    """Fewer than the model's, if the device has no room for their cache."""
    of_model: int


class Model:
    """Speaks the protocol of `tern-lm converse`."""

    def __init__(self, process: "subprocess.Popen[str]", messages: IO[str] | None) -> None:
        assert process.stdin and process.stdout
        self._process, self._messages = process, messages
        self._input, self._output = process.stdin, process.stdout
        _, usable, _, of_model = self._read_line().split()
        self.positions = Positions(int(usable), int(of_model))

    def _fail(self) -> NoReturn:
        status, said = self._process.wait(), ""
        if self._messages:
            self._messages.seek(0)
            said = self._messages.read().strip().removeprefix("tern-lm: ")
        if status < 0:
            said = f"{said}\ntern-lm was ended by {signal.Signals(-status).name}".strip()
        raise ChatError(said or f"tern-lm ended with status {status}")

    def _read_line(self) -> str:
        return self._output.readline() or self._fail()

    def wait_until_ready(self) -> None:
        self._read_line()

    def answer(self, prompt: list[int]) -> Iterator[int]:
        """Gives each token as it comes. Read them all, even after `interrupt`."""
        with suppress(BrokenPipeError):  # reading then tells why
            print(*prompt, file=self._input, flush=True)
        word, character = "", ""
        while character != "\n":
            character = self._output.read(1) or self._fail()
            word += character
            if character.isspace():
                yield int(word)
                word = ""

    def interrupt(self) -> None:
        self._process.send_signal(signal.SIGINT)


@contextmanager
def start(folder: Path, options: list[str]) -> Iterator[Model]:
    """It has told its positions, and is loading."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as file:
        messages = None if os.environ.get("TERN_LOG") else file
        process = subprocess.Popen(
            [_executable(), "converse", *options, "--", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=messages,
            env=_environment(),
            text=True,
            start_new_session=True,  # so that Ctrl-C comes only here
        )
        try:
            yield Model(process, messages)
        finally:
            process.kill()
            process.communicate()
