"""Cross-entropy against class indices."""

from typing import Any

import torch
from torch import Tensor

from .._structs import REDUCE_MEAN, REDUCE_NONE, REDUCE_SUM
from ._autocast import result_dtype
from ._autograd import register_backward
from ._checks import FLOATS, INDICES, refuse, require
from ._ops import op
from ._run import run

REDUCTIONS = {"none": REDUCE_NONE, "sum": REDUCE_SUM, "mean": REDUCE_MEAN}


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
    require(FLOATS, input=input)
    require(INDICES, target=target)
    if reduction not in REDUCTIONS:
        raise ValueError(f"reduction is {reduction!r}; expected 'none', 'sum' or 'mean'")
    logits = input.movedim(1, -1) if input.ndim > 2 else input
    dtype = result_dtype("nll_loss", input)
    return _loss(logits, target, ignore_index, REDUCTIONS[reduction], label_smoothing, dtype)


def _fields(
    logits: Tensor, labels: Tensor, ignore_index: int, reduction: int, smoothing: float
) -> dict[str, Any]:
    return dict(
        logits=logits,
        labels=labels,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=smoothing,
    )


def _output(
    logits: Tensor,
    labels: Tensor,
    ignore_index: int,
    reduction: int,
    smoothing: float,
    dtype: torch.dtype,
) -> Tensor:
    return logits.new_empty(labels.shape if reduction == REDUCE_NONE else (), dtype=dtype)


@op("cross_entropy", fake=_output)
def _loss(
    logits: Tensor,
    labels: Tensor,
    ignore_index: int,
    reduction: int,
    smoothing: float,
    dtype: torch.dtype,
) -> Tensor:
    arguments = (logits, labels, ignore_index, reduction, smoothing)
    loss = _output(*arguments, dtype)
    run("cross_entropy", logits.device, _fields(*arguments), loss=loss)
    return loss


@op("cross_entropy_backward", fake=lambda dloss, logits, *_: torch.empty_like(logits))
def _loss_backward(
    dloss: Tensor,
    logits: Tensor,
    labels: Tensor,
    ignore_index: int,
    reduction: int,
    smoothing: float,
) -> Tensor:
    dlogits = torch.empty_like(logits)
    fields = _fields(logits, labels, ignore_index, reduction, smoothing) | dict(dloss=dloss)
    run("cross_entropy", logits.device, fields, dlogits=dlogits)
    return dlogits


register_backward(
    _loss,
    lambda needed, *arguments: [_loss_backward(*arguments)],
    saves=lambda loss, *inputs: inputs[:-1],
)
