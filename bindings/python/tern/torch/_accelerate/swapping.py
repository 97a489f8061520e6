"""Gives one module another forward, by making it an instance of a subclass with the same name.

A forward kept on the instance would be a cycle that delays freeing the weights, and in
DataParallel's replicas it would go on running the first module.
"""

import functools
from collections.abc import Callable
from typing import Any

from torch import nn

Forward = Callable[..., Any]

FP8_MARK = "_tern_fp8"
"""The attribute of a module that has been asked for fp8. Pickles hold it."""


class Kind:
    """A computation that classes of modules share, and Tern's way to do it."""

    takes_fp8 = False

    def __init__(self, name: str, sources: str) -> None:
        self.name = name
        """Pickles hold it."""
        self.sources = sources.split()
        """The classes whose forward is known to be that computation, as sources.py names them."""

    def agrees(self, module: nn.Module) -> bool:
        """Whether the module's own forward gives the formula's result on a small example."""
        return True

    def replace(self, original: Forward) -> Forward:
        """The new forward, which leaves to `original` any call that it can't serve."""
        raise NotImplementedError

    def adopt(self, module: nn.Module) -> None:
        """Any other change that the module needs."""

    def absorbs(self, module: nn.Module) -> tuple[str, ...]:
        """The children whose work its ops do."""
        return ()

    def is_whole(self, module: nn.Module) -> bool:
        """Whether those now let it, so that it need not call them in turn."""
        return True

    def obstacle(self, module: nn.Module) -> str | None:
        """What keeps it from being whole, unless that is one of the children."""
        return None


KINDS: dict[type, Any] = {}
"""Of the subclasses."""


def kind_of(module: nn.Module) -> Kind | None:
    """Even if its class has been extended since, as by FSDP."""
    return next((KINDS[one] for one in type(module).__mro__ if one in KINDS), None)


def swap(module: nn.Module, kind: Kind) -> None:
    if kind_of(module) is None:
        base: Any = type(module)
        module.__class__ = subclass_of(base, kind)
        kind.adopt(module)


@functools.cache
def subclass_of(base: Any, kind: Kind) -> type:
    def reduce(module: nn.Module, protocol: int) -> Any:
        """Pickle would look the class up by its name, and find the base."""
        from .recognition import blank

        parts = base.__reduce_ex__(module, max(protocol, 2))
        return (blank, (base, kind.name), *parts[2:]) if type(module) is made else parts

    members = {name: getattr(base, name) for name in ("__module__", "__qualname__", "__doc__")}
    forward = functools.wraps(base.forward)(kind.replace(base.forward))
    made: type = type(base)(
        base.__name__, (base,), members | {"forward": forward, "__reduce_ex__": reduce}
    )
    KINDS[made] = kind
    return made


def stand_in(module: nn.Module, **children: Any) -> Any:
    """A shallow copy that has other children, which may be any functions."""
    copy = object.__new__(type(module))
    vars(copy).update(vars(module), _modules={**module._modules, **children})
    return copy
