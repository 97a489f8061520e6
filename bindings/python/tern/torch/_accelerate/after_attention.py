"""One op for all that a decoder layer does after attention:

    middle = residual + finish(output(mixed))
    out    = middle + finish(mlp(norm(middle)))

where a branch's finish is a norm, dropout, or nothing. With nothing, its last product adds the
residual. Backward makes norm(middle) again.
"""

from typing import Any

from torch import Tensor

from .._autocast import promoted
from .._autograd import Gradients, Needed, Saved
from .._checks import Floats, Indices
from .._mlp import run_mlp, run_mlp_backward
from .._ops import op, register_backward
from .._products import bias_gradient, in_dtype
from .._stream import Stream
from .steps import Maybe, Norms


def _drop(stream: Stream, x: Tensor, out: Tensor, rate: float, draw: Maybe, site: int) -> Tensor:
    stream.dropout(x=x, out=out, rate=rate, randomness={"device_counter": draw, "site": site})
    return out


def _finish(
    norms: Norms, branch: Tensor, weight: Maybe, dropout: Any, for_backward: bool
) -> tuple[Tensor, Maybe, Maybe]:
    """Also gives what a norm's backward needs."""
    if weight is None:
        return _drop(norms.stream, branch, branch, *dropout), None, None
    rstd = norms.statistics(branch, for_backward)[1]
    out = norms.forward(branch, norms.gain(weight), branch.dtype, rstd=rstd)
    return out, branch if for_backward else None, rstd


def _finish_backward(
    norms: Norms, dout: Tensor, kept: Any, dropout: Any, dtype: Any, dweight: Maybe
) -> Tensor:
    (branch, rstd, weight), stream = kept, norms.stream
    if weight is not None:
        fields = dict(rstd=rstd, dout=dout, dweight=dweight)
        return norms.backward(branch, norms.gain(weight), dtype, **fields)
    if dropout[0]:
        return _drop(stream, dout, stream.dense_like(dout, dtype), *dropout)
    return in_dtype(stream, dout, dtype)


@op("after_attention", results=1)
def after_attention(
    stream: Stream,
    mixed: Floats,
    residual: Floats,
    output_weight: Floats,
    output_bias: Floats | None,
    norm_weight: Floats,
    norm_bias: Floats | None,
    gate_weight: Floats | None,
    gate_bias: Floats | None,
    up_weight: Floats,
    up_bias: Floats | None,
    down_weight: Floats,
    down_bias: Floats | None,
    first_finish_weight: Floats | None,
    second_finish_weight: Floats | None,
    draw: Indices | None,
    first_rate: float,
    second_rate: float,
    activation: int,
    style: int,
    epsilon: float,
    for_backward: bool,
) -> tuple[Tensor, Tensor, Maybe, Maybe, Maybe, Maybe, Tensor, Maybe, Maybe, Maybe, Maybe]:
    """`mixed` is attention's result, [B, S, H, D]."""
    norms, dtype = Norms(stream, style, epsilon), output_weight.dtype
    samples, length, heads, width = mixed.shape
    joined = stream.reshaped(mixed, (samples * length, heads * width))
    product = dict(a=joined, b=stream.transposed(output_weight), bias=output_bias)
    middle = stream.dense_like(residual, promoted(residual, output_weight))
    mean, rstd = norms.statistics(middle, for_backward)
    gain, fields = norms.gain(norm_weight), dict(bias=norm_bias, mean=mean, rstd=rstd)
    first: Any = None, None
    if first_finish_weight is None and not first_rate:
        stream.gemm(out=stream.rows(middle), residual=stream.rows(residual), **product)
        normed = norms.forward(middle, gain, dtype, **fields)
    else:
        branch = stream.dense_like(residual, dtype)
        stream.gemm(out=stream.rows(branch), **product)
        dropout = first_rate, draw, 0
        branch, *first = _finish(norms, branch, first_finish_weight, dropout, for_backward)
        fields.update(residual=residual, residual_out=middle)
        normed = norms.forward(branch, gain, dtype, **fields)

    is_direct = second_finish_weight is None and not second_rate
    layers = gate_weight, gate_bias, up_weight, up_bias, down_weight, down_bias
    out, gate, up, hidden = run_mlp(
        stream, normed, *layers, middle if is_direct else None, activation, for_backward
    )
    second: Any = None, None
    if not is_direct:
        dropout = second_rate, draw, 1
        branch, *second = _finish(norms, out, second_finish_weight, dropout, for_backward)
        out = stream.dense_like(middle)
        stream.add(a=middle, b=branch, out=out)
    return out, middle, mean, rstd, gate, up, hidden, first[0], first[1], second[0], second[1]


@op("after_attention_backward")
def _after_attention_backward(
    stream: Stream,
    dout: Floats,
    middle: Floats,
    mean: Floats | None,
    rstd: Floats,
    gate: Floats | None,
    up: Floats,
    hidden: Floats | None,
    first_branch: Floats | None,
    first_rstd: Floats | None,
    second_branch: Floats | None,
    second_rstd: Floats | None,
    mixed: Floats,
    output_weight: Floats,
    norm_weight: Floats,
    norm_bias: Floats | None,
    gate_weight: Floats | None,
    up_weight: Floats,
    down_weight: Floats,
    first_finish_weight: Floats | None,
    second_finish_weight: Floats | None,
    draw: Indices | None,
    first_rate: float,
    second_rate: float,
    activation: int,
    style: int,
    epsilon: float,
    needed: list[bool],
) -> tuple[
    Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe
]:
    """`needed` goes with the gradients."""
    norms, dtype = Norms(stream, style, epsilon), output_weight.dtype
    dfirst = norms.room(first_finish_weight, needed[12])
    dsecond = norms.room(second_finish_weight, needed[13])
    kept = second_branch, second_rstd, second_finish_weight
    dbranch = _finish_backward(norms, dout, kept, (second_rate, draw, 1), dtype, dsecond)
    gain, normed = norms.gain(norm_weight), None
    if needed[6] or needed[8]:
        normed = norms.forward(middle, gain, dtype, bias=norm_bias)
    factors = normed, gate_weight, up_weight, down_weight, gate, up, hidden
    dnormed, *of_mlp = run_mlp_backward(
        stream, dbranch, *factors, activation, [True, *needed[6:12]]
    )
    dweight, dbias = norms.room(norm_weight, needed[4]), norms.room(norm_bias, needed[5])
    fields = dict(mean=mean, rstd=rstd, dout=dnormed, dresidual_out=dout)
    dmiddle = norms.backward(middle, gain, middle.dtype, dweight=dweight, dbias=dbias, **fields)

    kept = first_branch, first_rstd, first_finish_weight
    dbranch = _finish_backward(norms, dmiddle, kept, (first_rate, draw, 0), dtype, dfirst)
    samples, length, heads, width = mixed.shape
    rows, shape, dmixed, doutput = (
        stream.rows(dbranch),
        (samples * length, heads * width),
        None,
        None,
    )
    if needed[0]:
        dmixed = stream.dense_like(mixed)
        stream.gemm(a=rows, b=output_weight, out=stream.reshaped(dmixed, shape))
    if needed[2]:
        doutput = stream.dense_like(output_weight)
        stream.gemm(a=stream.transposed(rows), b=stream.reshaped(mixed, shape), out=doutput)
    of_output = doutput, bias_gradient(stream, dbranch) if needed[3] else None
    return dmixed, dmiddle, *of_output, dweight, dbias, *of_mlp, dfirst, dsecond  # type: ignore[return-value]


def _saves(needed: Needed, out: Tensor, *rest: Any) -> Saved:
    kept, inputs = list(rest[:10]), rest[10:]
    kept[5] = kept[5] if needed[10] else None  # only the gradient of down's weight needs `hidden`
    tensors = inputs[0], inputs[2], *inputs[4:6], *inputs[6:12:2], *inputs[12:15]
    return (*kept, *tensors), inputs[15:20]


def _backward(needed: Needed, *arguments: Any) -> Gradients:
    return tuple(_after_attention_backward(*arguments, list(needed[:14])))


register_backward(after_attention, _backward, _saves)
