"""The command line."""

import argparse
import importlib.metadata
import importlib.util
import math
import os
import secrets
import signal
import sys
from collections.abc import Callable

from . import ChatError

PACKAGES = ("tokenizers", "huggingface_hub", "jinja2")


def _number(kind: type, least: float, most: float) -> Callable[[str], str]:
    def check(text: str) -> str:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(
                f"{text!r} is no {kind.__name__} from {least} to {most}"
            )
        return str(value)

    return check


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tern-chat",
        description="Talks with a Hugging Face model. Without a prompt, each line is a message: "
        "Ctrl-C stops an answer, and Ctrl-D ends the conversation.",
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a folder, or a name on the Hugging Face hub")
    add("prompt", metavar="PROMPT", nargs="?")
    add("--system", metavar="TEXT", help="a system message")
    add(
        "--temperature", metavar="X", type=_number(float, 0, 1e30), help="0 is greedy (the model's)"
    )
    add("--seed", metavar="N", type=_number(int, 0, 2**63 - 1), help="of the draws (a new one)")
    add(
        "--max-new-tokens",
        metavar="N",
        type=_number(int, 1, 2**30),
        help="in each answer (the model's limit, else as many as it has positions for)",
    )
    add("--dtype", choices=["f32", "bf16", "f16"], help="(the model's on a GPU, and f32 on a CPU)")
    add("--quantize", choices=["int4", "int8", "fp8"], help="round the weights as they load")
    add("--backend", metavar="ENTRY", help="such as cuda or opencl:1 (TERN_BACKEND, else the best)")
    arguments = parser.parse_intermixed_args()
    if arguments.quantize and arguments.dtype == "f32":
        parser.error("--quantize needs a --dtype of bf16 or f16")
    arguments.seed = arguments.seed or str(secrets.randbits(63))
    return arguments


def _run(arguments: argparse.Namespace) -> int:
    missing = [name for name in PACKAGES if not importlib.util.find_spec(name)]
    if not missing and not importlib.metadata.version("tokenizers").startswith("0."):
        missing = ["tokenizers before 1.0"]
    if missing:
        raise ChatError(f"it needs {', '.join(missing)}: pip install 'tern-kernels[lm]'")
    from .conversation import chat

    names = "temperature", "seed", "max_new_tokens", "dtype", "quantize", "backend"
    given = {name: getattr(arguments, name) for name in names if getattr(arguments, name)}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    return chat(arguments.model, arguments.prompt, arguments.system, options)


def main() -> None:
    arguments = _parse()
    try:
        status = _run(arguments)
    except ChatError as error:
        sys.exit(f"tern-chat: {error}")
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the last flush
        status = 128 + signal.SIGPIPE
    sys.exit(status)
