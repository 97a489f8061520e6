"""A quantised weight as plain tensors, and how those are stored. Later releases must read this."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

VERSION = 1
_KINDS = {"int4": 1, "int8": 2, "fp8": 3}
NAMES = "format", "values", "scale", "zero_point", "group_index"
"""Of the stored tensors. The last two are optional."""


class Plain(NamedTuple):
    """As tern/packed.h's TERN_PLAIN_WEIGHT."""

    kind: str
    group: int
    values: Tensor
    scale: Tensor
    zero_point: Tensor | None = None
    group_index: Tensor | None = None

    def to(self, device: torch.device) -> "Plain":
        return Plain._make(x.to(device) if isinstance(x, Tensor) else x for x in self)


def stored(plain: Plain) -> dict[str, Tensor]:
    """`format` is the version, kind, group and number of inputs. `values` is uint8: a byte holds
    two int4 in two's complement, the first in its low bits, or one int8, or one e4m3, which pickle
    can't load in its own dtype.
    """
    values, inputs = plain.values.view(torch.uint8), plain.values.shape[-1]
    if plain.kind == "int4":
        fields = F.pad(values, (0, inputs % 2)) & 15
        values = fields[..., ::2] | fields[..., 1::2] << 4
    header = torch.tensor([VERSION, _KINDS[plain.kind], plain.group, inputs], device="cpu")
    tensors = zip(NAMES, (header, values, *plain[3:]), strict=True)
    return {name: x for name, x in tensors if x is not None}


def restored(tensors: Mapping[str, Tensor]) -> Plain:
    if missing := [name for name in NAMES[:3] if name not in tensors]:
        raise ValueError(f"the stored weight has no {' or '.join(missing)}")
    header, values = tensors["format"].flatten().tolist(), tensors["values"]
    if header[:1] != [VERSION]:
        raise ValueError(f"format is {header}; this Tern reads version {VERSION}, the first number")
    kind = (
        {code: name for name, code in _KINDS.items()}.get(header[1]) if len(header) == 4 else None
    )
    if kind is None or tensors["format"].dtype is not torch.int64:
        raise ValueError(f"format is {header}; expected a version, kind, group and size, in int64")
    group, inputs = header[2:]
    width = (inputs + 1) // 2 if kind == "int4" else inputs
    if values.shape[-1:] != (width,) or values.dtype is not torch.uint8:
        raise ValueError(
            f"values is {values.dtype} of shape {list(values.shape)}; expected rows of {width}"
            f" bytes, for {inputs} inputs of {kind}"
        )
    values = values.view(torch.float8_e4m3fn if kind == "fp8" else torch.int8)
    if kind == "int4":
        values = torch.stack([values << 4 >> 4, values >> 4], -1).flatten(-2)[..., :inputs]
    return Plain(kind, group, values, tensors["scale"], *map(tensors.get, NAMES[3:]))
