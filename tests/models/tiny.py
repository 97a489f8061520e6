"""A tiny random model, and .npy files, with the standard library alone."""

import ast
import json
import math
import random
import struct

VOCABULARY, WIDTH, HIDDEN, POSITIONS = 101, 64, 96, 32


def write_model(folder, config, shapes):
    draw = random.Random(1)
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, shape in shapes.items():
        mean = 1 if len(shape) == 1 and name.endswith("weight") else 0
        values = [draw.gauss(mean, 0.2) for _ in range(math.prod(shape))]
        offsets = [len(data), len(data) + 4 * len(values)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    return folder


def write_gpt2(folder, **changes):
    config = {
        "model_type": "gpt2",
        "architectures": ["GPT2LMHeadModel"],
        "vocab_size": VOCABULARY,
        "n_positions": POSITIONS,
        "n_embd": WIDTH,
        "n_inner": HIDDEN,
        "n_head": 4,
        "n_layer": 1,
        "eos_token_id": None,
    }
    shapes = {"wte.weight": [VOCABULARY, WIDTH], "wpe.weight": [POSITIONS, WIDTH]}
    for layer, shape in {
        "h.0.ln_1": [WIDTH],
        "h.0.attn.c_attn": [WIDTH, 3 * WIDTH],
        "h.0.attn.c_proj": [WIDTH, WIDTH],
        "h.0.ln_2": [WIDTH],
        "h.0.mlp.c_fc": [WIDTH, HIDDEN],
        "h.0.mlp.c_proj": [HIDDEN, WIDTH],
        "ln_f": [WIDTH],
    }.items():
        shapes |= {f"{layer}.weight": shape, f"{layer}.bias": shape[-1:]}
    return write_model(folder, config | changes, shapes)


def write_llama(folder, **changes):
    config = {
        "model_type": "llama",
        "architectures": ["LlamaForCausalLM"],
        "vocab_size": VOCABULARY,
        "max_position_embeddings": POSITIONS,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "num_hidden_layers": 1,
        "eos_token_id": None,
    }
    shapes = {
        "model.embed_tokens": [VOCABULARY, WIDTH],
        "model.layers.0.input_layernorm": [WIDTH],
        "model.layers.0.self_attn.q_proj": [WIDTH, WIDTH],
        "model.layers.0.self_attn.k_proj": [WIDTH // 2, WIDTH],
        "model.layers.0.self_attn.v_proj": [WIDTH // 2, WIDTH],
        "model.layers.0.self_attn.o_proj": [WIDTH, WIDTH],
        "model.layers.0.post_attention_layernorm": [WIDTH],
        "model.layers.0.mlp.gate_proj": [HIDDEN, WIDTH],
        "model.layers.0.mlp.up_proj": [HIDDEN, WIDTH],
        "model.layers.0.mlp.down_proj": [WIDTH, HIDDEN],
        "model.norm": [WIDTH],
        "lm_head": [VOCABULARY, WIDTH],
    }
    return write_model(folder, config | changes, {f"{k}.weight": v for k, v in shapes.items()})


def random_ids(*lengths, vocabulary=VOCABULARY):
    draw = random.Random(2)
    return [[draw.randrange(vocabulary) for _ in range(length)] for length in lengths]


def write_tokens(path, sequences):
    path.write_text("".join(" ".join(map(str, ids)) + "\n" for ids in sequences))
    return path


def parse_tokens(text):
    return [[int(word) for word in line.split()] for line in text.splitlines()]


def npy(values, shape, descr="<i8", fortran_order=False, version=1):
    header = repr({"descr": descr, "fortran_order": fortran_order, "shape": shape}).encode() + b"\n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    code = {"u1": "B", "i2": "h", "u2": "H", "i4": "i", "i8": "q", "f4": "f"}[descr[1:]]
    data = struct.pack(f"{descr[0].replace('|', '<')}{len(values)}{code}", *values)
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


def read_rows(path):
    """Of a .npy that holds an f32 matrix."""
    data = path.read_bytes()
    start = 10 + int.from_bytes(data[8:10], "little")
    rows, columns = ast.literal_eval(data[10:start].decode())["shape"]
    found = list(struct.iter_unpack(f"<{columns}f", data[start:]))
    assert len(found) == rows
    return found
