"""Finds a module's kind. Its forward must have a known source, and give the formula's result."""

from typing import Any

from torch import nn

from . import norms
from .probing import passes
from .sources import has_source, has_transformers
from .swapping import Kind, kind_of, subclass_of


class Unknown(str):
    """Why a module has no kind."""


NO_SOURCE = Unknown("Tern doesn't know its forward")


def _kinds() -> tuple[Kind, ...]:
    if not has_transformers():
        return norms.ALL
    from . import attentions, heads, layers, mixtures, mlps

    return *norms.ALL, *mlps.ALL, *mixtures.ALL, *attentions.ALL, *layers.ALL, *heads.ALL


def recognise(module: nn.Module) -> Kind | Unknown:
    if kind := kind_of(module):
        return kind
    candidates = [kind for kind in _kinds() if has_source(type(module), kind.sources)]
    if not candidates:
        return NO_SOURCE
    if "forward" in vars(module):
        return Unknown("something has replaced its forward")
    if nn.utils.parametrize.is_parametrized(module):
        return Unknown("it is parametrized")
    agreeing = (kind for kind in candidates if passes(kind.agrees, module))
    return next(agreeing, Unknown("its result differs from Tern's formula"))


def blank(base: Any, name: str) -> Any:
    """For copies and pickles, which hold this function's name. The source may have changed."""
    kinds = (kind for kind in _kinds() if kind.name == name and has_source(base, kind.sources))
    kind = next(kinds, None)
    return object.__new__(base if kind is None else subclass_of(base, kind))
