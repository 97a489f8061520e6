"""One op for all that a decoder layer does before attention: its norm, q, k and v, their norms and
RoPE. Backward makes the norm's result again, which is quicker than any other way to save as much.
In fp8 the norm gives its result quantised, and that is saved.
"""

from typing import Any

import torch
from torch import Tensor

from .. import _fp8_products as fp8
from .._autograd import Gradients, Needed, Saved
from .._checks import Floats
from .._ops import op, register_backward
from .._products import rows_of
from .._stream import Stream, View
from .steps import Maybe, Norms


def _joined(stream: Stream, heads: Tensor) -> View:
    """[B, S, H, D] as a matrix with a row for each token."""
    samples, length, count, width = heads.shape
    return stream.reshaped(heads, (samples * length, count * width))


def _by_head(stream: Stream, x: Tensor) -> View:
    return stream.transposed(x, 1, 2)


@op("before_attention", results=4)
def before_attention(
    stream: Stream,
    x: Floats,
    norm_weight: Floats,
    norm_bias: Floats | None,
    q_weight: Floats,
    q_bias: Floats | None,
    k_weight: Floats,
    k_bias: Floats | None,
    v_weight: Floats,
    v_bias: Floats | None,
    q_norm_weight: Floats | None,
    k_norm_weight: Floats | None,
    cos: Floats | None,
    sin: Floats | None,
    head_width: int,
    style: int,
    epsilon: float,
    is_fp8: bool,
    for_backward: bool,
) -> tuple[
    Tensor,
    Tensor,
    Tensor,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
    Maybe,
]:
    """Gives q, k and v by token. For backward it gives x again, as the residual: the gradient of
    that then joins x's other one in the norm's kernel, where autograd would add the two.
    """
    norms, dtype, (samples, length, _) = Norms(stream, style, epsilon), q_weight.dtype, x.shape
    residual = stream.dense_like(x) if for_backward else None
    mean, rstd = norms.statistics(x, for_backward)
    weights, products, epilogues = (q_weight, k_weight, v_weight), [], []
    for weight, bias in (q_weight, q_bias), (k_weight, k_bias), (v_weight, v_bias):
        width = weight.shape[0]
        products.append(stream.empty((samples, length, width // head_width, head_width), dtype))
        out = stream.reshaped(products[-1], (samples * length, width))
        epilogues.append({"out": out, "bias": bias})
    gain, factors = norms.gain(norm_weight), (*fp8.NOTHING, *fp8.NOTHING)
    if is_fp8:
        tokens = samples * length
        fields = dict(x=stream.rows(x), residual_out=rows_of(stream, residual), bias=norm_bias)
        for name, statistic in ("mean", mean), ("rstd", rstd):
            fields[name] = None if statistic is None else stream.reshaped(statistic, (tokens,))
        shape, make = (tokens, x.shape[2]), norms.normalize
        quantized, of_x = fp8.quantize_input(
            stream, shape, for_backward, make, weight=gain, **fields
        )
        factors = *of_x, *fp8.forward(stream, quantized, weights, epilogues, for_backward)
    else:
        fields = dict(bias=norm_bias, mean=mean, rstd=rstd, residual_out=residual)
        rows = stream.rows(norms.forward(x, gain, dtype, **fields))
        for weight, epilogue in zip(weights, epilogues, strict=True):
            stream.gemm(a=rows, b=stream.transposed(weight), **epilogue)
    q, k, v = products
    kept: Any = None, None, None, None
    if q_norm_weight is not None:
        q_rstd, k_rstd = norms.statistics(q, for_backward)[1], norms.statistics(k, for_backward)[1]
        kept = (q, k, q_rstd, k_rstd) if for_backward else kept
        q = norms.forward(q, norms.gain(q_norm_weight), dtype, rstd=q_rstd)
        k = norms.forward(k, norms.gain(k_norm_weight), dtype, rstd=k_rstd)
    if cos is not None:
        of_q, of_k = _by_head(stream, q), _by_head(stream, k)
        stream.rope(q=of_q, k=of_k, q_out=of_q, k_out=of_k, cos=cos, sin=sin, rotated=cos.shape[-1])
    return q, k, v, residual, mean, rstd, *kept, *factors  # type: ignore[return-value]


def _through_products(
    stream: Stream, douts: list[View], x: Maybe, weights: Any, needed: list[bool], dx: Maybe
) -> list[Maybe]:
    """Writes dx, unless it is None, and gives those gradients of the weights that are needed."""
    dweights: list[Maybe] = [None] * len(weights)
    for i, (dout, weight) in enumerate(zip(douts, weights, strict=True)):
        if dx is not None:
            stream.gemm(a=dout, b=weight, out=stream.rows(dx), beta=float(i > 0))
        if needed[i]:
            dweights[i] = stream.dense_like(weight)
            stream.gemm(a=stream.transposed(dout), b=stream.rows(x), out=dweights[i])
    return dweights


@op("before_attention_backward")
def _before_attention_backward(
    stream: Stream,
    dq: Floats,
    dk: Floats,
    dv: Floats,
    dresidual: Floats | None,
    x: Floats,
    mean: Floats | None,
    rstd: Floats,
    q: Floats | None,
    k: Floats | None,
    q_rstd: Floats | None,
    k_rstd: Floats | None,
    fp8_x: Tensor | None,
    fp8_x_scale: Floats | None,
    fp8_weights: Tensor | None,
    fp8_weights_scale: Floats | None,
    norm_weight: Floats,
    norm_bias: Floats | None,
    q_weight: Floats,
    k_weight: Floats,
    v_weight: Floats,
    q_norm_weight: Floats | None,
    k_norm_weight: Floats | None,
    cos: Floats | None,
    sin: Floats | None,
    style: int,
    epsilon: float,
    needed: list[bool],
) -> tuple[Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe]:
    """q and k are from before their norms. `needed` goes with the gradients."""
    norms, dtype = Norms(stream, style, epsilon), q_weight.dtype
    if cos is not None:
        rotated = dict(dq_out=_by_head(stream, dq), dk_out=_by_head(stream, dk))
        dq, dk = stream.dense_like(dq), stream.dense_like(dk)
        forward = dict(cos=cos, sin=sin, rotated=cos.shape[-1])
        stream.rope_backward(
            forward=forward, dq=_by_head(stream, dq), dk=_by_head(stream, dk), **rotated
        )
    dq_norm, dk_norm = norms.room(q_norm_weight, needed[9]), norms.room(k_norm_weight, needed[10])
    if q is not None:
        q_gain, k_gain = norms.gain(q_norm_weight), norms.gain(k_norm_weight)
        dq = norms.backward(q, q_gain, dtype, rstd=q_rstd, dout=dq, dweight=dq_norm)
        dk = norms.backward(k, k_gain, dtype, rstd=k_rstd, dout=dk, dweight=dk_norm)

    gain, weights = norms.gain(norm_weight), (q_weight, k_weight, v_weight)
    douts, wanted = [_joined(stream, heads) for heads in (dq, dk, dv)], needed[3:9:2]
    dnormed = stream.dense_like(x, dtype) if any(needed[:3]) else None
    if fp8_x is None:
        normed = norms.forward(x, gain, dtype, bias=norm_bias) if any(wanted) else None
        dweights = _through_products(stream, douts, normed, weights, wanted, dnormed)
    else:
        kept, tokens = (fp8_x, fp8_x_scale, fp8_weights, fp8_weights_scale), x.shape[0] * x.shape[1]
        sources, rows = [dict(x=dout) for dout in douts], rows_of(stream, dnormed)
        dweights = fp8.backward(stream, sources, tokens, kept, weights, wanted, rows)
    of_products: list[Maybe] = []
    for i, dout in enumerate(douts):
        dbias = stream.empty((weights[i].shape[0],), dtype) if needed[4 + 2 * i] else None
        if dbias is not None:
            stream.sum(x=dout, out=dbias)
        of_products += dweights[i], dbias

    dx, dweight, dbias = None, norms.room(norm_weight, needed[1]), norms.room(norm_bias, needed[2])
    if dnormed is not None:
        fields = dict(mean=mean, rstd=rstd, dout=dnormed, dresidual_out=dresidual)
        dx = norms.backward(x, gain, x.dtype, dweight=dweight, dbias=dbias, **fields)
    return dx, dweight, dbias, *of_products, dq_norm, dk_norm  # type: ignore[return-value]


def _saves(needed: Needed, *everything: Any) -> Saved:
    kept, inputs = everything[3:14], everything[14:]
    return (*kept, *inputs[1:3], *inputs[3:9:2], *inputs[9:13]), inputs[13:16]


def _backward(needed: Needed, *arguments: Any) -> Gradients:
    *tensors, head_width, style, epsilon = arguments
    x, weights = tensors[4], tensors[17:20]
    for i, weight in enumerate(weights):
        if tensors[i] is None:
            shape = *x.shape[:2], weight.shape[0] // head_width, head_width
            tensors[i] = torch.zeros(shape, dtype=weight.dtype, device=x.device)
    return tuple(_before_attention_backward(*tensors, style, epsilon, list(needed[:11])))


register_backward(before_attention, _backward, _saves)
