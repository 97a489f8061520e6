"""Logits that are computed only if something other than their cross-entropy asks for them.

So a model's own forward and loss function run as they are, and mean what they always do.
"""

import warnings
import weakref
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .._checks import INDICES
from .._linear import _linear, _linear_backward
from .._linear_cross_entropy import linear_cross_entropy

aten = torch.ops.aten

_COPIES = (aten.clone.default, aten.detach.default)
_OF_ELEMENTS = _DIVIDE, _TANH, _MULTIPLY = aten.div.Tensor, aten.tanh.default, aten.mul.Tensor
_OF_MEMORY = {
    *(getattr(Tensor, name) for name in ("tolist", "numpy", "data_ptr", "untyped_storage")),
    *(
        getattr(Tensor, f"__{name}__")
        for name in ("array", "dlpack", "reduce_ex", "repr", "format")
    ),
    Tensor.__cuda_array_interface__.__get__,
}


class Head:
    """One call of a linear layer, and the tensors that stand for its result."""

    def __init__(self, layer: Any, tokens: Tensor | None) -> None:
        self.layer: Any = layer
        """Its input, weight and bias. None once the logits have been computed."""
        self.tokens = tokens
        """If padding was skipped, the numbers of the other rows."""
        self.is_open = True
        """Whether the model's forward is still running."""
        self.members: list[weakref.ref[LazyLogits]] = []

    def logits(self) -> Tensor:
        return _Product.apply(self, *self.layer)

    def close(self, parameter: Tensor) -> None:
        """An optimizer or FSDP may change the parameters before anything asks for the logits, and
        the caller the input, which is among the hidden states.
        """
        self.is_open = False
        if self.layer is not None:
            x, weight, bias = tree_map_only(Tensor, torch.detach, self.layer)
            weight = weight.clone() if self.layer[1] is parameter else weight
            self.layer = x.clone(), weight, None if bias is None else bias.clone()

    def compute(self) -> None:
        """All at once, since a write to one must not reach a copy that was taken before it."""
        if self.layer is None:
            return
        if self.tokens is not None:
            message = "this step skipped its padding, whose logits are those of hidden states of 0"
            warnings.warn(message, stacklevel=1)
        # They outlive the mode of whatever asks first.
        with torch.inference_mode(False), torch.no_grad():
            for member in self.members:
                if (lazy := member()) is not None and lazy.elements is None:
                    lazy.elements = lazy.make()
                    del lazy.make
        self.layer = None


class _Product(torch.autograd.Function):
    """Any gradient but the fused loss's comes this way."""

    @staticmethod
    def forward(ctx: Any, head: Head, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.set_materialize_grads(False)
        shape = *x.shape[:-1], weight.shape[0]
        return LazyLogits.of(head, lambda: _linear(*head.layer), shape, x.dtype, ())

    @staticmethod
    def backward(ctx: Any, dlogits: Tensor | None) -> tuple[Tensor | None, ...]:
        if dlogits is None:
            return None, None, None, None
        (x, weight), (_, of_x, of_weight, of_bias) = ctx.saved_tensors, ctx.needs_input_grad
        factors = x if of_weight else None, weight if of_x else None
        return None, *_linear_backward(dlogits, *factors, of_bias)


class LazyLogits(Tensor):
    """Its rows are the head's, in their order."""

    head: Head
    make: Callable[[], Tensor]
    elements: Tensor | None
    steps: tuple[Any, ...]
    """What has been done to each logit."""

    @staticmethod
    def of(head: Head, make: Any, shape: Any, dtype: torch.dtype, steps: Any) -> "LazyLogits":
        device = head.layer[0].device
        lazy = Tensor._make_wrapper_subclass(LazyLogits, shape, dtype=dtype, device=device)
        lazy.head, lazy.make, lazy.elements, lazy.steps = head, make, None, steps
        head.members.append(weakref.ref(lazy))
        return lazy  # type: ignore[no-any-return]

    def _then(self, op: Any, args: Any, kwargs: Any) -> "LazyLogits | None":
        """For what a loss function, DDP and mixed precision do to logits."""
        shape, dtype, steps = self.shape, self.dtype, self.steps
        if op is aten.view.default and args[0][-1:] == [shape[-1]]:
            shape = torch.empty(shape, device="meta").view(args[0]).shape
        elif _is_widening(op, args, kwargs):
            dtype = torch.float32
        elif op in _OF_ELEMENTS and all(isinstance(x, int | float) for x in args):
            steps = *steps, (op, *args)
        elif op not in _COPIES or kwargs:
            return None

        def make() -> Tensor:
            return op(self.elements, *args, **kwargs)

        # A view is an inference tensor if its base is, whatever the mode.
        with torch.inference_mode(self.is_inference()) if op.is_view else nullcontext():
            return self.of(self.head, make, shape, dtype, steps)

    def _loss(self, target: Any, weight: Any = None, **options: Any) -> Tensor | None:
        """Takes what F.cross_entropy passes on."""
        head, steps = self.head, self.steps
        cap = steps[0][-1] if steps else 0.0
        is_cap = steps == ((_DIVIDE, cap), (_TANH,), (_MULTIPLY, cap))
        deprecated = options.pop("size_average", None), options.pop("reduce", None)
        if (
            head.layer is None
            or not head.is_open
            or weight is not None
            or deprecated != (None, None)
        ):
            return None
        if self.ndim != 2 or target.dtype not in INDICES or (steps and not (is_cap and cap > 0)):
            return None
        x, weight, bias = head.layer
        x = x.flatten(0, -2)
        if head.tokens is not None:
            x, target = x.index_select(0, head.tokens), target.index_select(0, head.tokens)
        options.update(linear_bias=bias, softcap=cap, dtype=self.dtype)
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.requires_grad):
            return linear_cross_entropy(x, weight, target, **options)

    def __deepcopy__(self, memo: Any) -> Tensor:
        return _plain(self).detach().clone()

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunctionSubclass():
            is_loss = func is F.cross_entropy and isinstance(args[0], cls)
            if is_loss and (loss := args[0]._loss(*args[1:], **kwargs)) is not None:
                return loss
            if func in _OF_MEMORY:
                args = _plain(args[0]), *args[1:]
            return func(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(cls, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, first = kwargs or {}, args[0]
        is_waiting = isinstance(first, cls) and first.head.layer is not None
        if is_waiting and (lazy := first._then(op, args[1:], kwargs)) is not None:
            return lazy
        if torch.Tag.inplace_view in op.tags and op is not aten.detach_.default:
            raise NotImplementedError(f"Tern doesn't support {op} of these logits; use a new view")
        args, kwargs = tree_map_only(cls, _elements, (args, kwargs))
        return op(*args, **kwargs)


def _is_widening(op: Any, args: Any, kwargs: Any) -> bool:
    """In inference mode it comes as the second op."""
    if op is aten._to_copy.default:
        return bool(kwargs == {"dtype": torch.float32})
    return op is aten.to.dtype and tuple(args) == (torch.float32,) and not kwargs


def _elements(lazy: LazyLogits) -> Tensor | None:
    lazy.head.compute()
    return lazy.elements


def _plain(lazy: LazyLogits) -> Tensor:
    """An ordinary tensor, with the same memory and history."""
    return aten.alias(lazy)
