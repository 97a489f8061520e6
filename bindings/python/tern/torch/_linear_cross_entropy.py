"""A linear layer and its cross-entropy, with only a chunk of the logits in memory at a time."""

from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._library import lib
from ._autocast import is_any_autocast, lowered, widened
from ._autograd import Gradients, Needed, Saved
from ._checks import Floats, Indices, needs_gradient, refuse
from ._cross_entropy import reduction_of
from ._ops import op, register_backward
from ._products import rows_of
from ._stream import Stream, View

Maybe: TypeAlias = Tensor | None


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    softcap: float | None = None,
    z_loss: float = 0.0,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """cross_entropy(linear(input, linear_weight, linear_bias), target, weight), in `dtype`.

    input is [..., H], and target [...]. A softcap c first makes each logit c * tanh(logit / c).
    Each row's loss gains z_loss * logsumexp(logits)^2.
    """
    if is_any_autocast():
        dtype = dtype or widened("nll_loss", input)
        input, linear_weight, linear_bias = lowered(input, linear_weight, linear_bias)
    layer, how = (input, linear_weight, linear_bias), reduction_of(reduction)
    # Otherwise backward makes the logits again: it alone knows each row's factor, and f16 needs
    # its loss scale before anything is rounded.
    only_scales = how != lib.REDUCE_NONE and input.dtype is not torch.float16
    early = [only_scales and needs_gradient(x) for x in layer]
    ignored = -100 if ignore_index is None else ignore_index
    options = ignored, how, label_smoothing, softcap or 0.0, z_loss
    return _loss(*layer, weight, target, *options, dtype or input.dtype, early)


def _flat(stream: Stream, x: Tensor) -> View:
    return stream.reshaped(x, (x.numel(),))


def _run(
    stream: Stream, inputs: tuple[Any, ...], wanted: list[bool], **ends: View
) -> tuple[Maybe, Maybe, Maybe]:
    x, weight, bias, class_weights, target, ignored, reduction, smoothing, softcap, z_loss = inputs
    if not x.ndim or x.shape[:-1] != target.shape:
        raise ValueError(f"input is {x.shape} and target {target.shape}; expected [..., H], [...]")
    dx, dweight, dbias = (
        stream.dense_like(one) if is_wanted else None
        for one, is_wanted in zip((x, weight, bias), wanted, strict=True)
    )
    stream.linear_cross_entropy(
        x=stream.rows(x),
        weight=weight,
        bias=bias,
        class_weights=class_weights,
        labels=_flat(stream, target),
        dx=rows_of(stream, dx),
        dweight=dweight,
        dbias=dbias,
        ignore_index=ignored,
        reduction=reduction,
        label_smoothing=smoothing,
        softcap=softcap,
        z_loss=z_loss,
        **ends,
    )
    return dx, dweight, dbias


@op("linear_cross_entropy", results=1)
def _loss(
    stream: Stream,
    input: Floats,
    linear_weight: Floats,
    linear_bias: Floats | None,
    weight: Floats | None,
    target: Indices,
    ignore_index: int,
    reduction: int,
    smoothing: float,
    softcap: float,
    z_loss: float,
    dtype: torch.dtype,
    early: list[bool],
) -> tuple[Tensor, Maybe, Maybe, Maybe]:
    """Also gives those of the layer's gradients that `early` asks for, as of a dloss of 1."""
    loss = stream.empty(tuple(target.shape) if reduction == lib.REDUCE_NONE else (), dtype)
    tensors = input, linear_weight, linear_bias, weight, target
    inputs = (*tensors, ignore_index, reduction, smoothing, softcap, z_loss)
    return (loss, *_run(stream, inputs, early, loss=_flat(stream, loss)))


@op("linear_cross_entropy_backward")
def _loss_backward(
    stream: Stream,
    dloss: Floats,
    dx: Floats | None,
    dweight: Floats | None,
    dbias: Floats | None,
    x: Floats,
    weight: Floats,
    bias: Floats | None,
    class_weights: Floats | None,
    target: Indices,
    ignore_index: int,
    reduction: int,
    smoothing: float,
    softcap: float,
    z_loss: float,
    needed: list[bool],
) -> tuple[Maybe, Maybe, Maybe]:
    early = dx, dweight, dbias
    if any(is_needed and one is None for one, is_needed in zip(early, needed, strict=True)):
        tensors = x, weight, bias, class_weights, target
        inputs = (*tensors, ignore_index, reduction, smoothing, softcap, z_loss)
        return _run(stream, inputs, needed, dloss=_flat(stream, dloss))

    def scaled(gradient: Maybe) -> Maybe:
        out = None if gradient is None else stream.dense_like(gradient)
        if out is not None:
            stream.multiply(a=gradient, b=dloss, out=out)
        return out

    return scaled(dx), scaled(dweight), scaled(dbias)


def _saves(needed: Needed, loss: Tensor, *rest: Any) -> Saved:
    return rest[:8], rest[8:-2]


def _backward(needed: Needed, *saved: Any) -> Gradients:
    refuse(needed[3], "the gradient of class weights")
    return tuple(_loss_backward(*saved, list(needed[:3])))


register_backward(_loss, _backward, _saves)
