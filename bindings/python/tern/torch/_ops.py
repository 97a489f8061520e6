"""Defines the ops of torch.ops.tern.

torch.library.custom_op won't do: its ops drop forward-mode tangents, and fail under torch.func.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.library import Library, infer_schema, register_fake, register_vmap

from ._autograd import autograd_kernel
from ._batching import batching_rule

_library = Library("tern", "DEF")


def op(
    name: str, fake: Callable[..., Any], mutates: Sequence[str] = ()
) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function an op. `fake` takes the same arguments, and only allocates the results."""

    def define(function: Callable[..., Any]) -> Any:
        schema = infer_schema(function, op_name=name, mutates_args=mutates)
        _library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
        made = getattr(torch.ops.tern, name).default
        # After a graph break, torch.compile would try to trace the Python that the dispatcher runs.
        untraced = torch.compiler.disable
        _library.impl(name, untraced(function), "CompositeExplicitAutograd")
        _library.impl(name, untraced(autograd_kernel(made)), "Autograd", with_keyset=True)
        register_fake(made, fake, lib=_library)
        if not mutates:
            register_vmap(made, batching_rule(made), lib=_library)
        return made

    return define
