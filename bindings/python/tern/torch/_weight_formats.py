"""Reads one layer's weight as compressed-tensors, GPTQ, AWQ or fine-grained fp8 stores it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._library import lib
from ._checks import FLOATS, refuse, require
from ._plain_weight import Plain
from ._quantized_weight import QuantizedWeight, Source, half_for

Tensors = Mapping[str, Tensor]
Config = Mapping[str, Any]
Read = tuple[Plain, Source | None]

MARKS = {"qweight", "weight_packed", "weight_scale", "weight_scale_inv"}
"""A layer with one of these tensors is quantised."""

UNUSED = {
    "input_scale",
    "input_zero_point",
    "activation_scale",
    "output_scale",
    "output_zero_point",
}
UNUSED |= {"k_scale", "v_scale", "q_scale"}
"""These are for quantised activations and caches. Tern keeps those in 16 bits."""

_KINDS = {4: "int4", 8: "int8"}
_WORDS = (torch.int32,)


def import_weight(
    tensors: Tensors, config: Config, dtype: torch.dtype | None = None
) -> QuantizedWeight:
    """From one layer's tensors by their last names, such as "qweight", on their device.

    `config` is the checkpoint's `quantization_config`. `dtype` is by default that of the scales, if
    they have 16 bits, and else bf16.
    """
    method = config.get("quant_method")
    if method not in _READERS:
        raise NotImplementedError(f"quant_method is {method!r}; Tern reads {', '.join(_READERS)}")
    reader, known = _READERS[method]
    if unknown := tensors.keys() - {*known.split(), "bias"} - UNUSED:
        raise NotImplementedError(f"Tern doesn't know {', '.join(sorted(unknown))} in {method}")
    plain, source = reader(tensors, config)
    return QuantizedWeight(plain, half_for(dtype, plain.scale.dtype), source)


def _matrix(tensors: Tensors, name: str, dtypes: tuple[torch.dtype, ...]) -> Tensor:
    if name not in tensors:
        raise ValueError(f"the layer has no {name}, only {', '.join(tensors) or 'nothing'}")
    require(dtypes, **{name: (x := tensors[name])})
    if x.ndim != 2 or not x.numel():
        raise ValueError(f"{name} has shape {list(x.shape)}; expected a matrix")
    return x


def _divide_up(size: int, unit: int) -> int:
    return -(-size // unit)


def _bits_of(name: str, words: int, count: int) -> int:
    """A checkpoint may mix them, so they are found from how many words hold `count` values."""
    for bits in _KINDS:
        if _divide_up(count * bits, 32) == words:
            return bits
    raise NotImplementedError(
        f"{name} has {count} values in {words} words; Tern reads 4 and 8 bits"
    )


def _group_of(name: str, scale: Tensor, count: int, inputs: int, sizes: list[Any]) -> int:
    """That of the config's `sizes` which makes `count` groups. None or -1 is a whole row."""
    groups = {size if size and 0 < size < inputs else 0 for size in sizes}
    fitting = [group for group in groups if _divide_up(inputs, group or inputs) == count]
    if len(fitting) != 1:
        raise ValueError(
            f"{name} has shape {list(scale.shape)}, which is {count} groups of {inputs} inputs,"
            f" but the config's group size is {' or '.join(map(str, sizes)) or 'missing'}"
        )
    return int(fitting[0])


def _fields(words: Tensor, bits: int) -> Tensor:
    """Along a new last axis, the lowest first, and counted from the middle of their range."""
    shifts = torch.arange(0, 32, bits, dtype=torch.int32, device=words.device)
    return ((words[..., None] >> shifts & 2**bits - 1) - 2 ** (bits - 1)).to(torch.int8)


def _shaped(outputs: int, inputs: int) -> Tensor:
    return torch.empty(outputs, inputs, device="meta")


def _order_of(index: Tensor | None, inputs: int, group: int) -> Tensor | None:
    """None where the groups lie in order, since any other costs each product a gather."""
    if index is None or not group:
        return None
    in_order = torch.arange(inputs, device=index.device) // group
    return None if index.shape == in_order.shape and (index == in_order).all() else index


def _gptq(tensors: Tensors, config: Config) -> Read:
    version = config.get("checkpoint_format") or config.get("format") or "gptq"
    refuse(version not in ("gptq", "gptq_v2"), f"GPTQ in the format {version!r}")
    refuse(bool(config.get("is_marlin_format")), "GPTQ in Marlin's format")
    values, zeros = _matrix(tensors, "qweight", _WORDS), _matrix(tensors, "qzeros", _WORDS)
    scale, index = _matrix(tensors, "scales", FLOATS), tensors.get("g_idx")
    outputs = values.shape[1]
    bits = _bits_of("qzeros", zeros.shape[1], outputs)
    if index is None and config.get("desc_act"):
        raise ValueError("the layer has no g_idx, and the config has desc_act")
    inputs = len(values) * 32 // bits if index is None else index.numel()
    # GPTQModel lets layers differ from the config.
    sizes = [config.get("group_size") if index is None else int((index == 0).sum())]
    group = _group_of("scales", scale, len(scale), inputs, sizes)
    # Version 1 takes 1 from each field of a whole word, so a zero point of 0 has borrowed.
    layout, ones = (
        (lib.GPTQ, (2**32 - 1) // (2**bits - 1)) if version == "gptq" else (lib.GPTQ_V2, 0)
    )
    plain_zeros = _fields(zeros + ones, bits).flatten(1)[:, :outputs]
    index = _order_of(index, inputs, group)
    plain = Plain(_KINDS[bits], group, _shaped(outputs, inputs), scale.t(), plain_zeros.t(), index)
    if not plain_zeros.any():  # a symmetric weight is quicker without them
        return plain._replace(zero_point=None), Source(values, scale, None, layout)
    return plain, Source(values, scale, zeros, layout)


def _awq(tensors: Tensors, config: Config) -> Read:
    version = str(config.get("version") or config.get("format") or "gemm").lower()
    refuse(version != "gemm", f"AWQ in the version {version!r}")
    refuse(config.get("bits", 4) != 4, f"AWQ of {config.get('bits')} bits")
    values, zeros = _matrix(tensors, "qweight", _WORDS), _matrix(tensors, "qzeros", _WORDS)
    scale = _matrix(tensors, "scales", FLOATS)
    outputs, inputs = values.shape[1] * 8, len(values)
    group = _group_of("scales", scale, len(scale), inputs, [config.get("group_size")])
    plain_zeros = _fields(zeros, 4).unflatten(-1, (2, 4)).mT.flatten(1)  # even outputs come first
    plain = Plain("int4", group, _shaped(outputs, inputs), scale.t(), plain_zeros.t())
    return plain, Source(values, scale, zeros, lib.AWQ)


def _in_blocks(values: Tensor, name: str, scale: Tensor, blocks: list[Any]) -> Read:
    """`blocks` are the sizes that the config allows: rows and columns, with None for all."""
    if scale.dtype in (torch.float8_e8m0fnu, torch.uint8):
        scale = scale.view(torch.float8_e8m0fnu).float()
    require(FLOATS, **{name: scale})
    (outputs, inputs), given = values.shape, scale
    scale = scale.reshape(-1, 1) if scale.ndim < 2 else scale
    fitting = [one for one in blocks if _divide_up(outputs, one[0] or outputs) == len(scale)]
    if scale.ndim != 2 or not fitting:
        counts = " or ".join(str(_divide_up(outputs, rows or outputs)) for rows, _ in blocks)
        raise ValueError(
            f"{name} has shape {list(given.shape)}; for {outputs} outputs, the config asks for"
            f" {counts or 'no'} rows"
        )
    group = _group_of(name, given, scale.shape[1], inputs, [columns for _, columns in fitting])
    if (height := fitting[0][0]) not in (None, 1, 128):
        scale = scale.repeat_interleave(height, 0)[:outputs]
    return Plain("int8" if values.dtype is torch.int8 else "fp8", group, values, scale), None


def _fine_grained(tensors: Tensors, config: Config) -> Read:
    values = _matrix(tensors, "weight", (torch.float8_e4m3fn,))
    name = "weight_scale" if "weight_scale" in tensors else "weight_scale_inv"  # both multiply
    if name not in tensors:
        raise ValueError(f"the layer has no {name}")
    # Without the key, transformers means blocks, and other writers one scale in all.
    block = config.get("weight_block_size", (128, 128) if tensors[name].ndim == 2 else None)
    return _in_blocks(values, name, tensors[name], [block or (None, None)])


def _compressed_tensors(tensors: Tensors, config: Config) -> Read:
    sparsity = (config.get("sparsity_config") or {}).get("format", "dense")
    refuse(sparsity != "dense", f"compressed-tensors' sparse format {sparsity!r}")
    refuse(bool(config.get("transform_config")), "compressed-tensors' transforms")
    schemes = [one.get("weights") for one in (config.get("config_groups") or {}).values()]
    schemes = [one for one in schemes if one]
    blocks = [_block_of(one) for one in schemes]
    zeros, index = tensors.get("weight_zero_point"), tensors.get("weight_g_idx")
    if "weight_scale" not in tensors:
        raise ValueError("the layer has no weight_scale")
    if zeros is None and schemes and not any(one.get("symmetric", True) for one in schemes):
        raise ValueError("the layer has no weight_zero_point, and the config is not symmetric")
    scale, source = tensors["weight_scale"], None
    if "weight_packed" in tensors:
        plain, source = _in_words(tensors, scale, zeros, blocks)
    else:
        values = _matrix(tensors, "weight", (torch.int8, torch.float8_e4m3fn))
        plain, _ = _in_blocks(values, "weight_scale", scale, blocks)
        if zeros is not None and zeros.float().any():
            plain = plain._replace(zero_point=zeros.reshape(-1, 1) if zeros.ndim < 2 else zeros)
    return plain._replace(group_index=_order_of(index, plain.values.shape[1], plain.group)), source


def _block_of(scheme: Config) -> Any:
    rows = None if scheme.get("strategy") == "tensor" else 1
    return scheme.get("block_structure") or (rows, scheme.get("group_size"))


def _in_words(tensors: Tensors, scale: Tensor, zeros: Tensor | None, blocks: list[Any]) -> Read:
    values, shape = _matrix(tensors, "weight_packed", _WORDS), tensors.get("weight_shape")
    if shape is None or shape.shape != (2,):
        raise ValueError("the layer has no weight_shape of two elements")
    outputs, inputs = shape.tolist()
    bits = _bits_of("weight_packed", values.shape[1], inputs)
    plain, _ = _in_blocks(_shaped(outputs, inputs), "weight_scale", scale, blocks)
    refuse(len(plain.scale) not in (1, outputs), "packed integers with scales for blocks")
    plain = plain._replace(kind=_KINDS[bits], scale=plain.scale.expand(outputs, -1))
    if zeros is not None:
        fields = _fields(_matrix(tensors, "weight_zero_point", _WORDS).t(), bits)
        plain = plain._replace(zero_point=fields.flatten(1).t()[:outputs])
    return plain, Source(values, plain.scale, zeros, lib.COMPRESSED_TENSORS)


_READERS = {
    "compressed-tensors": (
        _compressed_tensors,
        "weight weight_packed weight_shape weight_scale weight_zero_point weight_g_idx",
    ),
    "gptq": (_gptq, "qweight qzeros scales g_idx"),
    "awq": (_awq, "qweight qzeros scales"),
    "fp8": (_fine_grained, "weight weight_scale weight_scale_inv"),
}
