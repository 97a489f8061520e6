"""Joins a custom op to its backward."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

Gradients = Sequence[Tensor | None]


def register_backward(
    op: Any, backward: Callable[..., Gradients], saves: Callable[..., Sequence[Any]]
) -> None:
    """Only an op's first output has a gradient.

    `saves(*outputs, *inputs)` picks the tensors and options that backward needs, and
    `backward(needed, dout, *saved)` gives the gradients of the first few inputs.
    """

    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        outputs = output if isinstance(output, tuple) else (output,)
        ctx.mark_non_differentiable(*outputs[1:])
        ctx.set_materialize_grads(False)  # or each of those costs a kernel that makes zeros
        saved = saves(*outputs, *inputs)
        ctx.save_for_backward(*(x if isinstance(x, Tensor) else None for x in saved))
        ctx.options = [None if isinstance(x, Tensor) else x for x in saved]

    def differentiate(ctx: Any, dout: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad
        saved = (o if t is None else t for t, o in zip(ctx.saved_tensors, ctx.options, strict=True))
        gradients = () if dout is None else backward(needed, dout, *saved)
        return tuple(
            gradients[i] if is_needed and gradients else None for i, is_needed in enumerate(needed)
        )

    op.register_autograd(differentiate, setup_context=setup_context)
