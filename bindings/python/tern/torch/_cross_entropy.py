"""Cross-entropy against class indices."""

import torch
from torch import Tensor

from .._library import lib
from ._autocast import is_any_autocast, widened
from ._checks import FLOATS, Floats, Indices, refuse, require
from ._ops import op, register_backward
from ._stream import Stream

REDUCTIONS = {"none": lib.REDUCE_NONE, "sum": lib.REDUCE_SUM, "mean": lib.REDUCE_MEAN}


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
    """As torch.nn.functional's, for class indices. The mean of no labels is 0."""
    refuse(weight is not None, "cross_entropy with class weights")
    refuse(size_average is not None or reduce is not None, "size_average and reduce; use reduction")
    refuse(target.is_floating_point(), "class probabilities as target")
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction is {reduction!r}; expected 'none', 'sum' or 'mean'")
    logits = input
    if input.ndim > 2:
        require(FLOATS, input=input)
        logits = input.movedim(1, -1)
    dtype = widened("nll_loss", input) if is_any_autocast() else None
    return _loss(logits, target, ignore_index, REDUCTIONS[reduction], label_smoothing, dtype)


@op("cross_entropy")
def _loss(
    stream: Stream,
    input: Floats,
    target: Indices,
    ignore_index: int,
    reduction: int,
    smoothing: float,
    dtype: torch.dtype | None,
) -> Tensor:
    loss = stream.empty(target.shape if reduction == lib.REDUCE_NONE else (), dtype or input.dtype)
    stream.cross_entropy(
        logits=input,
        labels=target,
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
    labels: Indices,
    ignore_index: int,
    reduction: int,
    smoothing: float,
) -> Tensor:
    dlogits = stream.empty_like(logits)
    stream.cross_entropy(
        logits=logits,
        labels=labels,
        dlogits=dlogits,
        dloss=dloss,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=smoothing,
    )
    return dlogits


register_backward(
    _loss,
    lambda needed, *arguments: [_loss_backward(*arguments)],
    saves=lambda needed, loss, *inputs: (inputs[:2], inputs[2:-1]),
)
