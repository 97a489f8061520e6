#!/usr/bin/env python3
"""Writes a folder with a Llama of random weights, and prompts for it, to time tern-lm on. It needs
only the standard library, and goes at the speed of the disk."""

import argparse
import json
import math
import random
import struct
from pathlib import Path

COMMON = {
    "model_type": "llama",
    "dtype": "bfloat16",
    "vocab_size": 128256,
    "max_position_embeddings": 131072,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500000.0,
}
# Width, the MLP's width, layers, and whether the head is tied.
SIZES = {"1b": (2048, 8192, 16, True), "8b": (4096, 14336, 32, False)}
# Each tensor repeats this many values. It is a prime, so that rows seldom do.
PERIOD = 1_000_003


def shapes_of(size: str) -> dict[str, list[int]]:
    width, hidden, layers, is_tied = SIZES[size]
    shapes = {"model.embed_tokens": [128256, width], "model.norm": [width]}
    for layer in range(layers):
        block = {
            "input_layernorm": [width],
            "self_attn.q_proj": [width, width],
            "self_attn.k_proj": [width // 4, width],
            "self_attn.v_proj": [width // 4, width],
            "self_attn.o_proj": [width, width],
            "post_attention_layernorm": [width],
            "mlp.gate_proj": [hidden, width],
            "mlp.up_proj": [hidden, width],
            "mlp.down_proj": [width, hidden],
        }
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in block.items()}
    return shapes if is_tied else shapes | {"lm_head": [128256, width]}


def in_bf16(values: list[float]) -> bytes:
    return memoryview(struct.pack(f"<{len(values)}f", *values)).cast("H")[1::2].tobytes()


def write_weights(path: Path, shapes: dict[str, list[int]], draw: random.Random) -> None:
    header, end = {}, 0
    for name, shape in shapes.items():
        offsets = [end, end := end + 2 * math.prod(shape)]
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    values = memoryview(in_bf16([draw.gauss(0, 0.02) for _ in range(PERIOD)]) * 2)
    with path.open("xb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for shape in shapes.values():
            if len(shape) == 1:
                file.write(in_bf16([1.0] * shape[0]))
                continue
            start = 2 * draw.randrange(PERIOD)
            for left in range(math.prod(shape), 0, -PERIOD):
                file.write(values[start : start + 2 * min(left, PERIOD)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES, help="Llama 3.2 1B's shape, or Llama 3.1 8B's")
    parser.add_argument("folder", type=Path, help="a new one")
    arguments = parser.parse_args()
    folder, draw = arguments.folder, random.Random(0)
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        parser.error(str(error))

    keys = "hidden_size", "intermediate_size", "num_hidden_layers", "tie_word_embeddings"
    config = COMMON | dict(zip(keys, SIZES[arguments.size], strict=True))
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    write_weights(folder / "model.safetensors", shapes_of(arguments.size), draw)
    for count in 1, 32:
        lines = (" ".join(str(draw.randrange(128256)) for _ in range(128)) for _ in range(count))
        (folder / f"prompts_{count}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
