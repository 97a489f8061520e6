"""Quantises weights, and takes them to and from the form that suits the device."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import torch
from torch import Tensor

from .._library import lib
from ._checks import DTYPES, Floats, Indices
from ._ops import op
from ._stream import Stream

Bytes = Annotated[Tensor, (torch.uint8,)]


class Form(NamedTuple):
    """The fields of a tern_packed_weight that don't depend on its dtype. Ops take it as a list."""

    outputs: int
    inputs: int
    group: int
    kind: int
    has_zero_points: int
    is_reordered: int


def values_dtype(kind: int) -> torch.dtype:
    return torch.float8_e4m3fn if kind == lib.FP8_WEIGHT else torch.int8


def described(data: Tensor, form: Sequence[int], dtype: torch.dtype) -> dict[str, Any]:
    """A tern_packed_weight."""
    return dict(zip(Form._fields, form, strict=True), data=data, dtype=DTYPES[dtype])


@op("quantize_weight")
def quantize_weight(
    stream: Stream, weight: Floats, kind: int, group: int, has_zero_points: bool, dtype: torch.dtype
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The plain values, scales and zero points."""
    *leading, inputs = weight.shape
    shape = *leading, (inputs + group - 1) // group if group else 1
    values, scale = stream.dense_like(weight, values_dtype(kind)), stream.empty(shape, dtype)
    zero_point = stream.empty(shape, torch.int8) if has_zero_points else None
    fields = dict(values=values, scale=scale, zero_point=zero_point, group=group)
    stream.quantize(x=weight, quantized=fields | dict(is_int4=kind == lib.INT4_WEIGHT))
    return values, scale, zero_point


@op("pack_weight")
def pack_weight(
    stream: Stream,
    values: Tensor,
    scale: Floats,
    zero_point: Tensor | None,
    group_index: Indices | None,
    layout: int,
    form: list[int],
    dtype: torch.dtype,
) -> Tensor:
    size = lib.packed_bytes(*form, DTYPES[dtype])
    data = stream.empty((*tuple(values.shape)[:-2], size), torch.uint8)
    fields = dict(scale=scale, zero_point=zero_point, group_index=group_index, layout=layout)
    stream.pack_weight(packed=described(data, form, dtype), values=values, **fields)
    return data


@op("unpack_weight")
def unpack_weight(
    stream: Stream, data: Bytes, form: list[int], dtype: torch.dtype, out_dtype: torch.dtype
) -> Tensor:
    """The weight, or if `out_dtype` is that of its plain values, those."""
    out = stream.empty((*tuple(data.shape)[:-1], form[0], form[1]), out_dtype)
    stream.unpack_weight(packed=described(data, form, dtype), out=out)
    return out
