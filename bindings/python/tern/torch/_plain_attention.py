"""Attention with no option but the causal corner.

Autograd takes time for each argument, used or not, and a small call is all host time.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ._attention_ops import BY_TOKEN, empty_results
from ._autograd import Gradients, Needed, Saved
from ._checks import Floats
from ._ops import Op, op, register_backward, register_stacking
from ._stream import Stream, View


def _fields(
    stream: Stream,
    out: View,
    lse: Tensor | None,
    q: View,
    k: View,
    v: View,
    causal: int,
    scale: float | None,
    layout: int,
) -> dict[str, Any]:
    if layout:
        out = stream.transposed(out, 1, 2)
        if layout == BY_TOKEN:
            q, k, v = (stream.transposed(x, 1, 2) for x in (q, k, v))
    return {"q": q, "k": k, "v": v, "out": out, "lse": lse, "causal": causal, "scale": scale}


@op("plain_attention", results=1)
def attend_plainly(
    stream: Stream,
    query: Floats,
    key: Floats,
    value: Floats,
    causal: int,
    scale: float | None,
    layout: int,
    for_backward: bool,
) -> tuple[Tensor, Tensor | None]:
    out, lse = empty_results(stream, query, value, layout, for_backward)
    stream.attention(**_fields(stream, out, lse, query, key, value, causal, scale, layout))
    return out, lse


@op("plain_attention_backward")
def _attend_plainly_backward(
    stream: Stream,
    dout: Floats,
    out: Floats,
    lse: Floats,
    q: Floats,
    k: Floats,
    v: Floats,
    causal: int,
    scale: float | None,
    layout: int,
) -> tuple[Tensor, Tensor, Tensor]:
    dq, dk, dv = stream.empty_like(q), stream.empty_like(k), stream.empty_like(v)
    views = _fields(stream, dout, None, dq, dk, dv, causal, scale, layout)
    stream.attention_backward(
        forward=_fields(stream, out, lse, q, k, v, causal, scale, layout),
        dout=views["out"],
        dq=views["q"],
        dk=views["k"],
        dv=views["v"],
        deterministic=torch.are_deterministic_algorithms_enabled(),
    )
    return dq, dk, dv


def _saves(needed: Needed, *everything: Any) -> Saved:
    return everything[:5], everything[5:-1]


def _backward(needed: Needed, *arguments: Any) -> Gradients:
    return _attend_plainly_backward(*arguments)  # type: ignore[no-any-return]


def _as_one_batch(count: int, op: Op, *arguments: Any) -> tuple[Tensor | None, ...]:
    """Joins vmap's samples to the batch of the first `count` arguments."""
    batch = arguments[0].shape[:2]
    outputs = op(*(x.flatten(0, 1) for x in arguments[:count]), *arguments[count:])
    return tuple(None if x is None else x.unflatten(0, batch) for x in outputs)


register_backward(attend_plainly, _backward, _saves)
register_stacking(attend_plainly, "query key value", partial(_as_one_batch, 3))
register_stacking(_attend_plainly_backward, "dout out lse q k v", partial(_as_one_batch, 6))
