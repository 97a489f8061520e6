"""Reads an op's schema, and the dtypes that it takes, from the annotations of its body."""

import inspect
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

import torch
from torch import Tensor

from ._checks import DTYPES

_TYPES = {
    Tensor: "Tensor",
    bool: "bool",
    int: "SymInt",
    float: "float",
    str: "str",
    torch.dtype: "ScalarType",
}


class Parameter(NamedTuple):
    name: str
    type: str
    dtypes: tuple[torch.dtype, ...]
    """Empty unless it takes tensors."""


def _read(annotation: Any) -> tuple[str, tuple[torch.dtype, ...]]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is None:
        return _TYPES[annotation], tuple(DTYPES) if annotation is Tensor else ()
    if origin is Annotated:
        return "Tensor", parts[1]
    inner, dtypes = _read(next(part for part in parts if part is not NoneType))
    return inner + ("?" if origin in (Union, UnionType) else "[]"), dtypes


def parameters_of(body: Callable[..., Any]) -> list[Parameter]:
    """But for the stream."""
    _, *parameters = inspect.signature(body).parameters.values()
    return [Parameter(p.name, *_read(p.annotation)) for p in parameters]


def count_outputs(body: Callable[..., Any]) -> int:
    returned = inspect.signature(body).return_annotation
    return len(get_args(returned)) if get_origin(returned) is tuple else int(returned is not None)


def schema_of(name: str, body: Callable[..., Any], mutates: Sequence[str]) -> str:
    """An output that is None is an undefined tensor, as those of PyTorch's own ops may be."""
    parameters = (
        f"{p.type.replace('Tensor', f'Tensor(a{i}!)') if p.name in mutates else p.type} {p.name}"
        for i, p in enumerate(parameters_of(body))
    )
    return f"{name}({', '.join(parameters)}) -> ({', '.join(['Tensor'] * count_outputs(body))})"
