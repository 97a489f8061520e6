"""A tiny random model, safetensors and .npy files, with the standard library alone."""

import ast
import json
import math
import random
import re
import struct

VOCABULARY, WIDTH, HIDDEN, POSITIONS = 101, 64, 96, 32
WEIGHTS = "model.safetensors"


def split(data):
    start = 8 + int.from_bytes(data[:8], "little")
    return json.loads(data[8:start]), data[start:]


def join(header, data, remainder=0):
    """The header's length is 8k + remainder."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    text += b" " * ((remainder - len(text)) % 8)
    return struct.pack("<Q", len(text)) + text + data


def read_tensors(folder):
    """From name to (dtype, shape, bytes)."""
    header, data = split((folder / WEIGHTS).read_bytes())
    header.pop("__metadata__", None)
    return {k: (v["dtype"], v["shape"], data[slice(*v["data_offsets"])]) for k, v in header.items()}


def write_tensors(path, tensors, remainder=0):
    header, data = {}, b""
    for name, (dtype, shape, values) in tensors.items():
        offsets = [len(data), len(data) + len(values)]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        data += values
    path.write_bytes(join(header, data, remainder))


def f32(shape, values=None):
    count = math.prod(shape)
    return "F32", shape, struct.pack(f"<{count}f", *values or [0] * count)


def floats(tensor):
    return [value for (value,) in struct.iter_unpack("<f", tensor[2])]


def write_model(folder, config, shapes):
    draw, tensors = random.Random(1), {}
    for name, shape in shapes.items():
        mean = 1 if len(shape) == 1 and name.endswith("weight") else 0
        tensors[name] = f32(shape, [draw.gauss(mean, 0.2) for _ in range(math.prod(shape))])
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    write_tensors(folder / WEIGHTS, tensors)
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


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def spoil_last_id(folder, weight):
    """In a Llama, leaves that token alone with a first channel, which the last norm multiplies by
    `weight`. So the MLP can overflow while the weights and the cache stay finite."""
    tensors = read_tensors(folder)
    for name, where, values in [
        ("embed_tokens", slice(0, None, WIDTH), [0] * (VOCABULARY - 1) + [1]),
        ("layers.0.self_attn.o_proj", slice(WIDTH), [0] * WIDTH),
        ("layers.0.post_attention_layernorm", 0, weight),
    ]:
        key = f"model.{name}.weight"
        elements = floats(tensors[key])
        elements[where] = values
        tensors[key] = f32(tensors[key][1], elements)
    write_tensors(folder / WEIGHTS, tensors)
    return folder


def random_ids(*lengths, vocabulary=VOCABULARY):
    draw = random.Random(2)
    return [[draw.randrange(vocabulary) for _ in range(length)] for length in lengths]


def write_tokens(path, sequences):
    path.write_text("".join(" ".join(map(str, ids)) + "\n" for ids in sequences))
    return path


def parse_tokens(text):
    return [[int(word) for word in line.split()] for line in text.splitlines()]


def figures(name, output):
    return [float(value) for value in re.findall(rf"\b{name} (\S+)", output)]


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
