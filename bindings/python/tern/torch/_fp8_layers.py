"""A linear layer and an MLP whose products, forward and backward, are in fp8."""

import math
from typing import Any

from torch import Tensor

from . import _fp8_products as fp8
from ._autocast import promoted
from ._autograd import Gradients, Needed, Saved
from ._checks import Floats
from ._fp8_products import Maybe
from ._ops import op, register_backward
from ._products import bias_gradient, empty_output, rows_of
from ._stream import Stream


def _as_matrix(x: Tensor) -> tuple[int, int]:
    *leading, width = x.shape
    return math.prod(leading), width


def _quantized(stream: Stream, x: Tensor, for_backward: bool, **fields: object) -> Any:
    shape, rows = _as_matrix(x), stream.rows(x)
    return fp8.quantize_input(stream, shape, for_backward, stream.quantize, x=rows, **fields)


def _bias_gradient(stream: Stream, dout: Any, is_needed: bool) -> Maybe:
    return bias_gradient(stream, dout) if is_needed else None


@op("fp8_linear", results=1)
def fp8_linear(
    stream: Stream, input: Floats, weight: Floats, bias: Floats | None, for_backward: bool
) -> tuple[Tensor, Maybe, Maybe, Maybe, Maybe]:
    out = empty_output(stream, input, weight, input.dtype)
    x, of_x = _quantized(stream, input, for_backward)
    epilogue = dict(out=stream.rows(out), bias=bias)
    return out, *of_x, *fp8.forward(stream, x, [weight], [epilogue], for_backward)  # type: ignore[return-value]


@op("fp8_linear_backward")
def _fp8_linear_backward(
    stream: Stream, dout: Floats, kept: list[Tensor], weight: Floats, needed: list[bool]
) -> tuple[Maybe, Maybe, Maybe]:
    (*leading, _), tokens = dout.shape, _as_matrix(dout)[0]
    dx = stream.empty((*leading, weight.shape[1]), dout.dtype) if needed[0] else None
    douts = [dict(x=stream.rows(dout))]
    (dweight,) = fp8.backward(
        stream, douts, tokens, kept, [weight], needed[1:2], rows_of(stream, dx)
    )
    return dx, dweight, _bias_gradient(stream, dout, needed[2])


register_backward(
    fp8_linear,
    lambda needed, dout, *saved: _fp8_linear_backward(
        dout, list(saved[:4]), saved[4], list(needed[:3])
    ),
    lambda needed, out, *rest: ((*rest[:4], rest[5]), ()),
)


@op("fp8_mlp", results=1)
def fp8_mlp(
    stream: Stream,
    input: Floats,
    gate_weight: Floats | None,
    gate_bias: Floats | None,
    up_weight: Floats,
    up_bias: Floats | None,
    down_weight: Floats,
    down_bias: Floats | None,
    residual: Floats | None,
    kind: int,
    for_backward: bool,
) -> tuple[Tensor, Maybe, Tensor, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe]:
    x, of_x = _quantized(stream, input, for_backward)
    up, gate = empty_output(stream, input, up_weight, input.dtype), None
    if gate_weight is None:
        hidden = stream.dense_like(up)
        epilogue = dict(out=stream.rows(hidden), bias=up_bias, product_out=stream.rows(up))
        of_first = fp8.forward(
            stream, x, [up_weight], [epilogue | dict(activation=kind)], for_backward
        )
        x, of_hidden = _quantized(stream, hidden, for_backward)
    else:
        gate = stream.dense_like(up)
        both = dict(out=stream.rows(gate), bias=gate_bias), dict(out=stream.rows(up), bias=up_bias)
        of_first = fp8.forward(stream, x, [gate_weight, up_weight], both, for_backward)
        x, of_hidden = _quantized(stream, up, for_backward, gate=stream.rows(gate), activation=kind)
    out = empty_output(stream, input, down_weight, promoted(input, residual))
    epilogue = dict(out=stream.rows(out), bias=down_bias, residual=rows_of(stream, residual))
    of_down = fp8.forward(stream, x, [down_weight], [epilogue], for_backward)
    return out, gate, up, *of_x, *of_first, *of_hidden, *of_down  # type: ignore[return-value]


@op("fp8_mlp_backward")
def _fp8_mlp_backward(
    stream: Stream,
    dout: Floats,
    gate: Floats | None,
    up: Floats,
    kept: list[Tensor],
    gate_weight: Floats | None,
    up_weight: Floats,
    down_weight: Floats,
    kind: int,
    needed: list[bool],
) -> tuple[Maybe, Maybe, Maybe, Maybe, Maybe, Maybe, Maybe]:
    """`needed` goes with the gradients."""
    tokens, dup, dgate = _as_matrix(up)[0], stream.dense_like(up), None
    epilogue = dict(saved_product=stream.rows(up), gate=rows_of(stream, gate), activation=kind)
    douts = [dict(x=stream.rows(dup))]
    if gate is not None and not (needed[2] or needed[4]):
        # With no bias to sum them for, both gradients are made on their way to fp8. Then `dup`
        # only holds that of the hidden values.
        fields = dict(gate=stream.rows(gate), dout=stream.rows(dup), activation=kind)
        epilogue, douts = {}, [dict(x=stream.rows(up), **fields)]
    elif gate is not None:
        dgate = stream.dense_like(gate)
        epilogue["dgate"] = stream.rows(dgate)
        douts.insert(0, dict(x=stream.rows(dgate)))
    down = [dict(x=stream.rows(dout))], tokens, kept[4:], [down_weight], needed[5:6]
    (ddown,) = fp8.backward(stream, *down, stream.rows(dup), **epilogue)

    dx = stream.empty((*tuple(up.shape)[:-1], up_weight.shape[1]), up.dtype) if needed[0] else None
    weights = [up_weight] if gate_weight is None else [gate_weight, up_weight]
    wanted = needed[1:4:2][-len(weights) :]
    dweights = fp8.backward(stream, douts, tokens, kept[:4], weights, wanted, rows_of(stream, dx))
    return (
        dx,
        None if gate_weight is None else dweights[0],
        _bias_gradient(stream, dgate, needed[2]),
        dweights[-1],
        _bias_gradient(stream, dup, needed[4]),
        ddown,
        _bias_gradient(stream, dout, needed[6]),
    )


def _saves(needed: Needed, out: Tensor, *rest: Any) -> Saved:
    kept, inputs = rest[:10], rest[10:]
    return (*kept, *inputs[1:7:2]), [inputs[8]]


def _backward(needed: Needed, dout: Tensor, gate: Maybe, up: Tensor, *saved: Any) -> Gradients:
    gradients = _fp8_mlp_backward(dout, gate, up, list(saved[:8]), *saved[8:], list(needed[:7]))
    return *gradients, dout if needed[7] else None


register_backward(fp8_mlp, _backward, _saves)
