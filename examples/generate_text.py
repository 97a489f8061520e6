#!/usr/bin/env python3
"""Continues text with tern-lm, which knows only token ids. It needs `tokenizers<1`."""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

import tokenizers


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="Other options, after the prompts, go to `tern-lm generate`.",
        allow_abbrev=False,
    )
    parser.add_argument("folder", type=Path, help="a Hugging Face model, with its tokenizer.json")
    parser.add_argument("prompts", nargs="+")
    built = Path(__file__).resolve().parents[1] / "build" / "tern-lm"
    parser.add_argument("--tool", default=built if built.exists() else "tern-lm")
    arguments, other_options = parser.parse_known_args()

    if not tokenizers.__version__.startswith("0."):
        parser.error("tokenizers 1 has another API: pip install 'tokenizers<1'")
    if not shutil.which(arguments.tool):
        parser.error(f"{arguments.tool} is missing; build or install it, or give --tool")
    tokenizer_file = arguments.folder / "tokenizer.json"
    if not tokenizer_file.is_file():
        parser.error(f"{tokenizer_file} is missing")
    try:  # through json, which heeds a byte-order mark
        tokenizer = tokenizers.Tokenizer.from_str(
            json.dumps(json.loads(tokenizer_file.read_bytes()))
        )
    except Exception as error:  # tokenizers raises no narrower kind
        parser.error(f"cannot read {tokenizer_file}: {error}")
    # A file may come with both switched on.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    try:
        prompts = [tokenizer.encode(text).ids for text in arguments.prompts]
    except TypeError:
        parser.error("a prompt is not text in the locale's encoding")
    if not all(prompts):
        parser.error("a prompt is empty")

    done = subprocess.run(
        [arguments.tool, "generate", arguments.folder, "-", *other_options],
        input="\n".join(" ".join(map(str, ids)) for ids in prompts),
        stdout=subprocess.PIPE,
        text=True,
    )
    if done.returncode:
        sys.exit(done.returncode)
    answers = [[int(word) for word in line.split()] for line in done.stdout.splitlines()]
    print("\n\n".join(tokenizer.decode(p + a) for p, a in zip(prompts, answers, strict=True)))


if __name__ == "__main__":
    main()
