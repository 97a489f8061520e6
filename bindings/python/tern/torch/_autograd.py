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
Needed = tuple[bool, ...]
Saved = tuple[Sequence[Tensor | None], Sequence[Any]]


class Derivative:
    """An op's Functions. Each takes one argument before the op's own, which says how to run it."""

    backward: Callable[..., Gradients] | None = None
    saves: Callable[..., Saved] | None = None

    def __init__(
        self, op: Any, body: Callable[..., Any], results: int, pick: Any, is_told: bool
    ) -> None:
        self.op, self.name, self.results, self.is_told = op, op.name(), results, is_told
        self.is_mutable = op._schema.is_mutable

        def forward(ctx: Any, stream: object, *inputs: Any) -> Any:
            outputs = body(stream, *inputs)
            self._save(ctx, outputs, inputs)
            return outputs if pick is None else outputs[pick]

        # Without the Python of Function.apply, which is for torch.func.
        eager = vars(torch._C._FunctionBase)["apply"].__get__(
            None, self._function(Function, forward)
        )
        self.record = self._refuse_gradient if self.is_mutable else eager
        """Takes a stream and the inputs, and gives the results."""

        self._plain = self._function(Function, self._forward_below_autograd)
        # Under torch.func, the plain kind would start over from the outermost transform.
        self._single_level = self._function(_SingleLevelFunction, self._forward_below_autograd)

    def kernel(self, keys: Any, *inputs: Any) -> Any:
        """Like PyTorch's own, it serves one level of torch.func's transforms, then the next."""
        needs_gradient = torch.is_grad_enabled() and torch._C._any_requires_grad(*inputs)
        if not needs_gradient and forward_ad._current_level < 0:  # so there are no tangents
            return self._redispatch(keys, inputs)
        if self.is_mutable:
            flat = (x for one in inputs for x in (one if isinstance(one, list) else [one]))
            if any(unpack_dual(x).tangent is not None for x in flat if isinstance(x, Tensor)):
                self._refuse_tangents()
            return self._refuse_gradient() if needs_gradient else self._redispatch(keys, inputs)
        if self.is_told:
            inputs = (*inputs[:-1], True)
        how = keys, torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        if not torch._C._are_functorch_transforms_active():
            return self._plain.apply(how, *inputs)
        with enable_single_level_autograd_function():
            return self._single_level.apply(how, *inputs)

    def _redispatch(self, keys: Any, inputs: Sequence[Any]) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self.op.redispatch(keys & torch._C._after_autograd_keyset, *inputs)

    def _forward_below_autograd(self, ctx: Any, how: tuple[Any, bool, bool], *inputs: Any) -> Any:
        keys, in_reverse_mode, in_forward_mode = how
        # A Function turns both off, but the outer levels need them.
        with torch.set_grad_enabled(in_reverse_mode), _set_fwd_grad_enabled(in_forward_mode):
            outputs = self._redispatch(keys, inputs)
        if type(outputs) is tuple:
            ctx.mark_non_differentiable(*(x for x in outputs[self.results :] if x is not None))
        if any(ctx.needs_input_grad):
            self._save(ctx, outputs, inputs)
        return outputs

    def _save(self, ctx: Any, outputs: Any, inputs: Sequence[Any]) -> None:
        if self.saves:
            outputs = outputs if type(outputs) is tuple else (outputs,)
            tensors, ctx.options = self.saves(ctx.needs_input_grad[1:], *outputs, *inputs)
            ctx.save_for_backward(*tensors)
            ctx.set_materialize_grads(False)  # or each output that has none costs a kernel

    def _function(self, base: type, forward: Callable[..., Any]) -> Any:
        def backward(ctx: Any, *douts: Tensor | None) -> Gradients:
            if self.backward is None:
                refuse(True, f"second derivatives, which need the gradient of {self.name}")
            needed, douts = ctx.needs_input_grad[1:], douts[: self.results]
            gradients: Gradients = ()
            if self.backward and (douts[0] is not None or any(d is not None for d in douts)):
                gradients = self.backward(needed, *douts, *ctx.saved_tensors, *ctx.options)
            return (None, *gradients, *(None,) * (len(needed) - len(gradients)))

        methods = dict(forward=forward, backward=backward, jvp=self._refuse_tangents)
        return type(self.name, (base,), {name: staticmethod(m) for name, m in methods.items()})

    def _refuse_tangents(self, *_: object) -> None:
        refuse(True, f"forward-mode derivatives, as of {self.name}; use reverse mode")

    def _refuse_gradient(self, *_: object) -> None:
        refuse(True, f"gradients through {self.name}, which works in place; use torch.no_grad()")
