"""Differentiates an op in reverse mode, once, and refuses every other derivative."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import Function, forward_ad
from torch.autograd.forward_ad import _set_fwd_grad_enabled, unpack_dual
from torch.autograd.function import _SingleLevelFunction

from ._checks import refuse

Gradients = Sequence[Tensor | None]

_formulas: dict[Any, tuple[Callable[..., Gradients], Callable[..., Sequence[Any]]]] = {}


def register_backward(
    op: Any, backward: Callable[..., Gradients], saves: Callable[..., Sequence[Any]]
) -> None:
    """Only an op's first output has a gradient. An op with no backward is itself part of one.

    `saves(*outputs, *inputs)` picks the tensors and options that backward needs, and
    `backward(needed, dout, *saved)` gives the gradients of the first few inputs.
    """
    _formulas[op] = backward, saves


def autograd_kernel(op: Any) -> Callable[..., Any]:
    """Like PyTorch's own, it serves one level of torch.func's transforms and calls on the next."""

    def redispatch(keys: Any, *inputs: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(keys & torch._C._after_autograd_keyset, *inputs)

    def refuse_tangents(*_: object, are_any: bool = True) -> None:
        refuse(are_any, f"forward-mode derivatives, as of {op.name()}; use reverse mode")

    def mutate(keys: Any, *inputs: Any) -> None:
        flat = (x for one in inputs for x in (one if isinstance(one, list) else [one]))
        tangents = (unpack_dual(x).tangent for x in flat if isinstance(x, Tensor))
        refuse_tangents(are_any=any(tangent is not None for tangent in tangents))
        redispatch(keys, *inputs)

    def forward(ctx: Any, *arguments: Any) -> Any:
        *inputs, (keys, in_reverse_mode, in_forward_mode) = arguments
        # A Function turns both off, but the outer levels need them.
        with torch.set_grad_enabled(in_reverse_mode), _set_fwd_grad_enabled(in_forward_mode):
            output = redispatch(keys, *inputs)
        if op in _formulas and any(ctx.needs_input_grad):
            outputs = output if isinstance(output, tuple) else (output,)
            _save(ctx, outputs, _formulas[op][1](*outputs, *inputs))
        return output

    def backward(ctx: Any, dout: Tensor | None, *_: object) -> tuple[Tensor | None, ...]:
        refuse(op not in _formulas, f"second derivatives, which need the gradient of {op.name()}")
        needed = ctx.needs_input_grad
        saved = (o if t is None else t for t, o in zip(ctx.saved_tensors, ctx.options, strict=True))
        gradients = () if dout is None else _formulas[op][0](needed, dout, *saved)
        return tuple(
            gradients[i] if is_needed and gradients else None for i, is_needed in enumerate(needed)
        )

    methods = dict(
        forward=staticmethod(forward),
        backward=staticmethod(backward),
        jvp=staticmethod(refuse_tangents),
    )
    plain: Any = type(op.name(), (Function,), methods)
    # Under torch.func, the plain kind would start over from the outermost transform.
    single_level: Any = type(op.name(), (_SingleLevelFunction,), methods)

    def record(keys: Any, *inputs: Any) -> Any:
        needs_gradient = torch.is_grad_enabled() and torch._C._any_requires_grad(*inputs)
        if not needs_gradient and forward_ad._current_level < 0:  # so there are no tangents
            return redispatch(keys, *inputs)
        modes = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        if not torch._C._are_functorch_transforms_active():
            return plain.apply(*inputs, (keys, *modes))
        with enable_single_level_autograd_function():
            return single_level.apply(*inputs, (keys, *modes))

    return mutate if op._schema.is_mutable else record


def _save(ctx: Any, outputs: tuple[Tensor, ...], saved: Sequence[Any]) -> None:
    ctx.mark_non_differentiable(*outputs[1:])
    ctx.set_materialize_grads(False)  # or each of those costs a kernel that makes zeros
    ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in saved))
    ctx.options = [None if isinstance(x, Tensor) else x for x in saved]
