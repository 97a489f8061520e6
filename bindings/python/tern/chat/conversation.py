"""Messages, and the answers to them as they come."""

import io
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event

from . import ChatError, tool
from .folder import Folder
from .template import Message
from .text import Codec

# A model must not get to steer a terminal.
CONTROLS = {code: "\N{REPLACEMENT CHARACTER}" for code in [*range(32), *range(127, 160)]}
CONTROLS |= {ord(character): character for character in "\t\n"} | {ord("\r"): ""}


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _message(role: str, text: str) -> Message:
    try:
        text.encode()
    except UnicodeError:
        raise ChatError("a message is not text in the locale's encoding") from None
    return {"role": role, "content": text}


@contextmanager
def _noting_interrupts() -> Iterator[Event]:
    noted = Event()
    before = signal.signal(signal.SIGINT, lambda *_: noted.set())
    try:
        yield noted
    finally:
        signal.signal(signal.SIGINT, before)


class Conversation:
    def __init__(self, codec: Codec, system: str | None) -> None:
        if system is not None and not codec.template.exists:
            raise ChatError("--system needs a model that has a chat template")
        self._codec = codec
        self._opening = [] if system is None else [_message("system", system)]
        self._turns: list[Message] = []

    def _encode(self, text: str) -> list[int]:
        return self._codec.encode([*self._opening, *self._turns, _message("user", text)])

    def check(self, text: str, positions: tool.Positions) -> None:
        """Fails unless it fits as a first message."""
        length = len(self._codec.encode([*self._opening, _message("user", text)]))
        if not length:
            raise ChatError("the prompt is empty")
        if length >= positions.usable:
            limit = f"the model has {positions.of_model} positions"
            if positions.usable < positions.of_model:
                limit = f"the device has room for {positions.usable} of the model's positions"
            raise ChatError(f"the prompt has {length} tokens, and {limit} for it and the answer")

    def _prompt_for(self, text: str, positions: tool.Positions) -> list[int]:
        """Once the positions run short, the oldest turns make room for an answer."""
        self.check(text, positions)
        ids, had = self._encode(text), len(self._turns)
        while self._turns and len(ids) > positions.usable * 7 // 8:
            del self._turns[:2]
            ids = self._encode(text)
        if forgotten := had - len(self._turns):
            _say(f"[forgot the oldest {forgotten} messages, to fit {positions.usable} positions]")
        return ids

    def ask(self, model: tool.Model, text: str) -> bool:
        """Prints the answer, and tells whether Ctrl-C stopped it."""
        prompt = self._prompt_for(text, model.positions)
        start, times, answer = time.monotonic(), [], ""

        def tokens() -> Iterator[int]:
            for token in model.answer(prompt):
                times.append(time.monotonic())
                if interrupt.is_set():
                    model.interrupt()
                yield token

        with _noting_interrupts() as interrupt:
            for piece in self._codec.stream(
                [] if self._codec.template.exists else prompt, tokens()
            ):
                answer += piece
                print(
                    piece.translate(CONTROLS) if sys.stdout.isatty() else piece, end="", flush=True
                )
        print(flush=True)
        self._turns += [_message("user", text), _message("assistant", answer)]

        # The first token waits for the prompt, so the speed is that of the rest.
        count, first = len(times), times[0] - start
        speed = (count - 1) / (times[-1] - times[0]) if times[-1] > times[0] else count / first
        is_full = len(prompt) + count >= model.positions.usable
        _say(
            f"[{count} tokens, {speed:.1f} tokens/s; the first after {first:.2f} s"
            + (f"; cut short at {model.positions.usable} positions]" if is_full else "]")
        )
        return interrupt.is_set()


def _lines() -> Iterator[str]:
    is_typed = sys.stdin.isatty() and sys.stdout.isatty()
    if is_typed:
        with suppress(ImportError):
            import readline  # noqa: F401  (gives input() its editing and history)
    with suppress(EOFError):
        for number in range(sys.maxsize):
            if sys.stdin.isatty() and not is_typed:
                print(">>> ", end="", file=sys.stderr, flush=True)
            line = input(">>> " if is_typed else "").removesuffix("\r")
            line = line if number else line.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
            if line.strip():
                yield line
    if sys.stdin.isatty():
        _say("")


def _converse(conversation: Conversation, model: tool.Model) -> int:
    """A message that can't be used costs nothing of the conversation."""
    status = 0
    for line in _lines():
        try:
            conversation.check(line, model.positions)
        except ChatError as error:
            _say(f"tern-chat: {error}")
            status = 1
            continue
        if conversation.ask(model, line) and not sys.stdin.isatty():
            raise KeyboardInterrupt
    return status


def chat(name: str, prompt: str | None, system: str | None, options: list[str]) -> int:
    """`options` are tern-lm's. Gives the exit status."""
    for stream, errors in (sys.stdin, "surrogateescape"), (sys.stdout, "backslashreplace"):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=errors)
    folder = Folder(name)
    codec = Codec(folder.path)
    conversation = Conversation(codec, system)
    if folder.missing_weights():
        with tool.start(folder.path, [*options, "--dry-run"]) as model:
            conversation.check(prompt or "?", model.positions)
        folder.download_weights()

    with tool.start(folder.path, options) as model:
        conversation.check("?" if prompt is None else prompt, model.positions)
        if not codec.template.exists:
            _say(f"[{name} has no chat template, so it continues each message as text]")
        model.wait_until_ready()
        if prompt is None:
            return _converse(conversation, model)
        if conversation.ask(model, prompt):
            raise KeyboardInterrupt
    return 0
