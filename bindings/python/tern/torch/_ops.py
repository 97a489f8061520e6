"""Makes an op of a function that allocates its results and calls the library.

An op has two ways to that body. Plain tensors go straight there, through native/eager.c. Tracers,
transforms and subclasses go through the dispatcher, where the op is in torch.ops.tern.

torch.library.custom_op won't do: its ops drop forward-mode tangents, and fail under torch.func.
"""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.library import Library, register_fake, register_vmap

from .._library import lib
from ._autograd import Derivative
from ._batching import Batching
from ._checks import DTYPES, require
from ._devices import place_of
from ._signatures import Parameter, count_outputs, parameters_of, schema_of
from ._stream import FakeStream

Op = Callable[..., Any]

_library = Library("tern", "DEF")
_rules: dict[Op, tuple[Derivative, Batching]] = {}
bodies: dict[Any, Op] = {}
"""Of the ops in torch.ops.tern."""

# torch.compile's caches know a graph by its forward ops, and would go on giving it the backward and
# the layouts of an older Tern.
_sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
torch.compiler.config.cache_key_tag += f"tern-{zlib.crc32(_sources):08x}"
del _sources


def op(name: str, results: int | None = None, mutates: Sequence[str] = ()) -> Callable[[Op], Op]:
    """The body takes a Stream, and then the op's arguments, which callers give by position.

    Callers get only the first `results` outputs, and the others are for backward. A last parameter
    named `for_backward` is not given by callers, and says whether those will be needed.
    """

    def define(body: Op) -> Op:
        parameters, outputs = parameters_of(body), count_outputs(body)
        _library.define(schema_of(name, body, mutates), tags=[torch.Tag.pt2_compliant_tag])
        overload = getattr(torch.ops.tern, name).default
        is_told = parameters[-1].name == "for_backward"
        given = parameters[: len(parameters) - is_told]
        pick = None if results is None else 0 if results == 1 else slice(results)
        run = _counting_versions(body, parameters, mutates) if mutates else body
        derivative = Derivative(overload, run, results or outputs, pick, is_told)
        batching = Batching(overload)

        # After a graph break, torch.compile would try to trace the Python that the dispatcher runs.
        untraced = torch.compiler.disable
        _library.impl(name, untraced(_kernel(run)), "CompositeExplicitAutograd")
        _library.impl(name, untraced(derivative.kernel), "Autograd", with_keyset=True)
        register_fake(overload, _fake(body), lib=_library)
        if not mutates:
            register_vmap(overload, batching.rule, lib=_library)

        dispatch = _dispatching(overload, given, (False,) * is_told, results)
        dtypes = tuple(sum(1 << DTYPES[dtype] for dtype in p.dtypes) for p in given)
        extras = (False,) * is_told, (True,) * is_told
        made: Op = lib.make_op(
            name, dtypes, run, derivative.record, extras, pick, untraced(dispatch)
        )
        torch.compiler.substitute_in_graph(made, skip_signature_check=True)(dispatch)
        _rules[made], bodies[overload] = (derivative, batching), body
        return made

    return define


def register_backward(op: Op, backward: Op, saves: Op) -> None:
    """An op with no backward is itself part of one. `needed` has a bool for each input.

    `saves(needed, *outputs, *inputs)` gives the tensors, and the options, that backward needs.
    `backward(needed, *douts, *tensors, *options)` gives the gradients of the first few inputs. It
    gets a dout for each result, of which some but not all may be None.
    """
    derivative = _rules[op][0]
    derivative.backward, derivative.saves = backward, saves


def register_stacking(op: Op, names: str, form: Op | None = None) -> None:
    """For calls under vmap in which only the named arguments differ between samples.

    `form(op, *inputs)` gets those with a leading axis of samples, and gives all the outputs with
    one, or None if it can't. By default it calls `op`, which here gives all the outputs too.
    """
    _rules[op][1].stack(names.split(), form)


def _dispatching(
    overload: Op, parameters: list[Parameter], extras: tuple[bool, ...], results: int | None
) -> Op:
    checks = tuple((i, p.name, p.dtypes) for i, p in enumerate(parameters) if p.dtypes)

    def dispatch(*arguments: Any) -> Any:
        for i, name, dtypes in checks:
            for x in arguments[i] if isinstance(arguments[i], list) else [arguments[i]]:
                require(dtypes, **{name: x})
        outputs = overload(*arguments, *extras)
        return outputs[0] if results == 1 else outputs[:results] if results else outputs

    return dispatch


def device_of(arguments: Sequence[Any]) -> torch.device:
    flat = (x for one in arguments for x in (one if isinstance(one, list) else [one]))
    return next((x.device for x in flat if isinstance(x, Tensor)), torch.device("cpu"))


def _kernel(body: Op) -> Op:
    return lambda *arguments: lib.run_at(place_of(device_of(arguments)), body, arguments)


def _fake(body: Op) -> Op:
    return lambda *arguments: body(FakeStream(device_of(arguments)), *arguments)


def _counting_versions(body: Op, parameters: list[Parameter], mutates: Sequence[str]) -> Op:
    """So that autograd notices a change to a tensor that it has saved."""
    changed = [i for i, p in enumerate(parameters) if p.name in mutates]

    def run(stream: object, *arguments: Any) -> Any:
        outputs = body(stream, *arguments)
        for i in changed:
            if arguments[i] is not None:
                torch.autograd.graph.increment_version(arguments[i])
        return outputs

    return run
