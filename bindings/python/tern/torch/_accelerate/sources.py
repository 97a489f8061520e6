"""Compares a function's code with that of a class in the installed PyTorch or transformers.

transformers copies one model's classes into the next, so the few that are named cover many.
"""

import dis
import functools
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any

import torch


def has_transformers() -> bool:
    """Whether the program uses it, in a release whose layout is known."""
    version = getattr(sys.modules.get("transformers"), "__version__", "0")
    return int(version.split(".")[0]) >= 5


def is_from(package: str, function: Any) -> bool:
    """By its file, since a wrapper takes the names of what it wraps."""
    path = getattr(getattr(function, "__code__", None), "co_filename", "")
    folders = getattr(sys.modules.get(package), "__path__", ())
    return any(path.startswith(os.path.join(folder, "")) for folder in folders)


def _layers_of(function: Any) -> list[Any]:
    """Its wrappers and then itself, but for transformers' decorators and those of its `kernels`."""
    if not hasattr(function, "__wrapped__"):
        return [function]
    is_theirs = is_from("transformers", function) or is_from("kernels", function)
    return [function] * (not is_theirs) + _layers_of(function.__wrapped__)


@functools.cache
def _instructions(code: CodeType) -> tuple[Any, ...]:
    def operand(one: dis.Instruction) -> Any:
        value = code.co_consts[one.arg or 0] if one.opcode in dis.hasconst else one.argval
        return _instructions(value) if isinstance(value, CodeType) else repr(value)

    steps = ((one.opname, operand(one)) for one in dis.get_instructions(code))
    return code.co_varnames[: code.co_argcount], *steps


def class_named(name: str) -> Any:
    """nn.LayerNorm is PyTorch's, and llama.LlamaMLP or activations.GELUTanh is transformers'."""
    home, name = name.split(".")
    if home == "nn":
        return getattr(torch.nn, name)
    if not has_transformers():
        return None
    path = home if home in ("activations", "pytorch_utils") else f"models.{home}.modeling_{home}"
    return getattr(importlib.import_module(f"transformers.{path}"), name, None)


def _is_forward_of(name: str, forward: Any) -> bool:
    if name.startswith("nn."):
        return forward is class_named(name).forward and is_from("torch", forward)
    known, found = _layers_of(getattr(class_named(name), "forward", None)), _layers_of(forward)
    if not is_from("transformers", known[-1]) or not all(is_from("torch", f) for f in known[:-1]):
        return False  # it is gone, or something has patched it
    if not all(map(inspect.isfunction, found)):
        return False
    return [_instructions(f.__code__) for f in known] == [_instructions(f.__code__) for f in found]


def has_source(kind: Any, names: Sequence[str]) -> bool:
    """Whether the class's forward is that of one of these."""
    return any(_is_forward_of(name, kind.forward) for name in names)


def parameters_of(forward: Callable[..., Any]) -> tuple[str, ...]:
    """Those that can be given by position, but for self."""
    code = inspect.unwrap(forward).__code__
    return tuple(code.co_varnames[1 : code.co_argcount])
