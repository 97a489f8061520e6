"""Writes a folder's weights in each quantised format, with the standard library alone.

The integers are random, and the scales are powers of two. So the weights that they stand for are
exact in f16, and a folder of those must give the same logits."""

import random
import struct

from folders import change_config
from tiny import WEIGHTS, f32, read_tensors, write_tensors

GROUP = 32
CODES = {"I32": "I", "I8": "b", "F8_E4M3": "B", "F8_E8M0": "B", "F16": "e", "F32": "f"}


def tensor(dtype, rows):
    values = [value for row in rows for value in row]
    return dtype, [len(rows), len(rows[0])], struct.pack(f"<{len(values)}{CODES[dtype]}", *values)


def flipped(rows):
    return [list(column) for column in zip(*rows, strict=True)]


def in_words(rows, bits, order=None):
    """Packs each row, the lowest bits first."""
    order = order or range(32 // bits)
    return [
        [
            sum(row[start + i] << bits * place for place, i in enumerate(order))
            for start in range(0, len(row), len(order))
        ]
        for row in rows
    ]


class Weight:
    """Unsigned values, and for each `block` outputs and `group` inputs a scale and a zero point."""

    def __init__(self, draw, shape, bits, group=GROUP, block=1, has_zeros=False, shuffles=False):
        outputs, inputs = shape
        self.bits, self.block, middle = bits, block, 1 << bits - 1
        self.groups = [k // (group or inputs) for k in range(inputs)]
        if shuffles:  # alike for all that share an input, as act-order leaves them
            random.Random(inputs).shuffle(self.groups)
        cells = [range(max(self.groups) + 1) for _ in range(0, outputs, block)]
        self.exponents = [[draw.randint(-1, 0) - bits for _ in row] for row in cells]
        self.scales = [[2.0**exponent for exponent in row] for row in self.exponents]
        self.zeros = [[middle + has_zeros * draw.randint(-2, 2) for _ in row] for row in cells]
        self.values = [[draw.randrange(1, 2 * middle) for _ in self.groups] for _ in range(outputs)]

    def floats(self):
        return [
            (value - self.zeros[n // self.block][group]) * self.scales[n // self.block][group]
            for n, row in enumerate(self.values)
            for value, group in zip(row, self.groups, strict=True)
        ]

    def index(self):
        return "I32", [len(self.groups)], tensor("I32", [self.groups])[2]

    def signed(self, rows):
        return tensor("I8", [[value - (1 << self.bits - 1) for value in row] for row in rows])

    def in_e4m3(self):
        """Of a weight of 4 bits, whose integers e4m3 has."""
        codes = [0x00, 0x38, 0x40, 0x44, 0x48, 0x4A, 0x4C, 0x4E]
        rows = [[codes[abs(value - 8)] | (value < 8) << 7 for value in row] for row in self.values]
        return tensor("F8_E4M3", rows)


def compressed(format, **weights):
    scheme = {"targets": ["Linear"], "weights": weights}
    return {
        "quant_method": "compressed-tensors",
        "format": format,
        "quantization_status": "compressed",
        "config_groups": {"group_0": scheme},
        "ignore": ["lm_head"],
    }


def pack_quantized(bits, has_zeros=False, shuffles=False):
    def write(draw, shape):
        w = Weight(draw, shape, bits, has_zeros=has_zeros, shuffles=shuffles)
        tensors = {
            "weight_packed": tensor("I32", in_words(w.values, bits)),
            "weight_scale": tensor("F16", w.scales),
            "weight_shape": ("I64", [2], struct.pack("<2q", *shape)),
        }
        if has_zeros:
            tensors["weight_zero_point"] = tensor("I32", flipped(in_words(flipped(w.zeros), bits)))
        return w, tensors | ({"weight_g_idx": w.index()} if shuffles else {})

    options = {"num_bits": bits, "type": "int", "strategy": "group", "group_size": GROUP}
    return compressed("pack-quantized", **options, symmetric=not has_zeros), write


def int8_rows(draw, shape):
    w = Weight(draw, shape, 8, group=0, has_zeros=True)
    tensors = {"weight": w.signed(w.values), "weight_scale": tensor("F16", w.scales)}
    return w, tensors | {"weight_zero_point": w.signed(w.zeros)}


def fp8_whole(draw, shape):
    w = Weight(draw, shape, 4, group=0, block=shape[0])
    return w, {
        "weight": w.in_e4m3(),
        "weight_scale": f32([1], *w.scales),
        "input_scale": f32([], [1]),
    }


def fp8_blocks(scale_dtype):
    def write(draw, shape):
        w = Weight(draw, shape, 4, group=64, block=64)
        powers = [[127 + exponent for exponent in row] for row in w.exponents]
        scale = tensor(scale_dtype, w.scales if scale_dtype == "F32" else powers)
        return w, {"weight": w.in_e4m3(), "weight_scale_inv": scale}

    return {"quant_method": "fp8", "weight_block_size": [64, 64]}, write


def gptq(bits, format="gptq", shuffles=False):
    def write(draw, shape):
        w = Weight(draw, shape, bits, has_zeros=True, shuffles=shuffles)
        zeros = [[zero - (format == "gptq") for zero in row] for row in flipped(w.zeros)]
        return w, {
            "qweight": tensor("I32", flipped(in_words(w.values, bits))),
            "qzeros": tensor("I32", in_words(zeros, bits)),
            "scales": tensor("F16", flipped(w.scales)),
            "g_idx": w.index(),
            "bias": f32(shape[:1]),  # as AutoGPTQ wrote, even where the model has none
        }

    config = {"quant_method": "gptq", "bits": bits, "group_size": GROUP, "desc_act": shuffles}
    return config | {"checkpoint_format": format}, write


def awq(draw, shape):
    w, order = Weight(draw, shape, 4, has_zeros=True), [0, 2, 4, 6, 1, 3, 5, 7]
    return w, {
        "qweight": tensor("I32", in_words(flipped(w.values), 4, order)),
        "qzeros": tensor("I32", in_words(flipped(w.zeros), 4, order)),
        "scales": tensor("F16", flipped(w.scales)),
    }


FORMATS = {
    "int4": pack_quantized(4),
    "int4 with zero points": pack_quantized(4, has_zeros=True),
    "int4 reordered": pack_quantized(4, shuffles=True),
    "int8 packed": pack_quantized(8, has_zeros=True),
    "int8 by rows": (compressed("int-quantized", num_bits=8, strategy="channel"), int8_rows),
    "fp8": (compressed("float-quantized", num_bits=8, type="float", strategy="tensor"), fp8_whole),
    "fp8 in blocks": fp8_blocks("F32"),
    "fp8 in blocks with exponents": fp8_blocks("F8_E8M0"),
    "gptq": gptq(4),
    "gptq reordered": gptq(4, shuffles=True),
    "gptq v2 of 8 bits": gptq(8, "gptq_v2"),
    "awq": ({"quant_method": "awq", "bits": 4, "group_size": GROUP, "version": "GEMM"}, awq),
}


def quantize(folder, format, spared=("embed_tokens", "lm_head", ".gate.")):
    """Gives the folder new weights, and gives a quantised folder that has the same."""
    config, write = FORMATS[format]
    draw, floats, quantized = random.Random(3), read_tensors(folder), {}
    for name, (_, shape, _) in floats.items():
        if len(shape) < 2 or any(part in name for part in spared):
            quantized[name] = floats[name]
            continue
        weight, tensors = write(draw, shape)
        floats[name] = f32(shape, weight.floats())
        quantized = {name.removesuffix("weight") + key: t for key, t in tensors.items()} | quantized
    write_tensors(folder / WEIGHTS, floats)
    out = folder.with_name(f"{folder.name}-quantized")
    out.mkdir()
    (out / "config.json").write_bytes((folder / "config.json").read_bytes())
    change_config(out, {"quantization_config": config, "dtype": "float16"})
    write_tensors(out / WEIGHTS, quantized)
    return out
