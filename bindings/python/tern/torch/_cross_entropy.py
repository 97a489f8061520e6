"""Cross-entropy against class indices or probabilities."""

from typing import Annotated, Any

import torch
from torch import Tensor

from .._library import lib
from ._autocast import is_any_autocast, promoted, widened
from ._autograd import Gradients, Needed
from ._checks import FLOATS, INDICES, Floats, refuse, require
from ._ops import op, register_backward
from ._stream import Stream

_REDUCTIONS = {"none": lib.REDUCE_NONE, "sum": lib.REDUCE_SUM, "mean": lib.REDUCE_MEAN}
Target = Annotated[Tensor, INDICES + FLOATS]


def reduction_of(name: str) -> int:
    if name not in _REDUCTIONS:
        raise ValueError(f"reduction is {name!r}; expected 'none', 'sum' or 'mean'")
    return int(_REDUCTIONS[name])


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """As torch.nn.functional's. The mean of no labels is 0."""
    refuse(size_average is not None or reduce is not None, "size_average and reduce; use reduction")
    dtype = widened("nll_loss", input) if is_any_autocast() else None
    is_soft = target.is_floating_point()
    if is_soft:
        require(FLOATS, input=input, target=target)
        if target.shape != input.shape or ignore_index >= 0:
            raise ValueError("probabilities must have the input's shape, and take no ignore_index")
        dtype = dtype or promoted(input, target, weight)
    if input.ndim > 2:
        require(FLOATS, input=input)
        input, target = input.movedim(1, -1), target.movedim(1, -1) if is_soft else target
    how = reduction_of(reduction)
    return _loss(input, target, weight, ignore_index, how, label_smoothing, dtype)


@op("cross_entropy")
def _loss(
    stream: Stream,
    input: Floats,
    target: Target,
    weight: Floats | None,
    ignore_index: int,
    reduction: int,
    smoothing: float,
    dtype: torch.dtype | None,
) -> Tensor:
    shape = tuple(input.shape)[:-1] if reduction == lib.REDUCE_NONE else ()
    loss, is_soft = stream.empty(shape, dtype or input.dtype), target.is_floating_point()
    stream.cross_entropy(
        logits=input,
        labels=None if is_soft else target,
        probabilities=target if is_soft else None,
        class_weights=weight,
        loss=loss,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=smoothing,
    )
    return loss


@op("cross_entropy_backward")
def _loss_backward(
    stream: Stream,
    dloss: Floats,
    logits: Floats,
    target: Target,
    weight: Floats | None,
    ignore_index: int,
    reduction: int,
    smoothing: float,
) -> Tensor:
    dlogits, is_soft = stream.empty_like(logits), target.is_floating_point()
    stream.cross_entropy(
        logits=logits,
        labels=None if is_soft else target,
        probabilities=target if is_soft else None,
        class_weights=weight,
        dlogits=dlogits,
        dloss=dloss,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=smoothing,
    )
    return dlogits


def _of_probabilities(dloss: Tensor, logits: Tensor, *saved: Any) -> Tensor:
    """Few targets are learned, so PyTorch's ops will do."""
    target, weight, _, reduction, smoothing = saved
    rows = logits.numel() // logits.shape[-1] if reduction == lib.REDUCE_MEAN else 1
    scale = dloss.float()[..., None] * (smoothing - 1) / rows
    dtarget = scale * logits.log_softmax(-1, torch.float32)
    return (dtarget if weight is None else dtarget * weight).to(target.dtype)


def _backward(needed: Needed, *saved: Any) -> Gradients:
    refuse(needed[2], "the gradient of class weights")
    dlogits = _loss_backward(*saved) if needed[0] else None
    return dlogits, _of_probabilities(*saved) if needed[1] else None


register_backward(_loss, _backward, saves=lambda needed, loss, *inputs: (inputs[:3], inputs[3:-1]))
