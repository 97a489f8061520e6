"""Attention with every option of the C API."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor

from .._library import lib
from ._attention_ops import (
    BLOCK,
    BOTTOM_RIGHT,
    BY_HEAD,
    BY_TOKEN,
    MASKS,
    TOP_LEFT,
    UNLIMITED,
    Options,
    append_and_attend,
    attend,
    draw_for,
    sort_blocks,
)
from ._autocast import is_any_autocast, lowered
from ._checks import FLOATS, require

MOST_TENSORS = 4
_CORNERS = {None: lib.CAUSAL_NONE, "top_left": TOP_LEFT, "bottom_right": BOTTOM_RIGHT}


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    layout: Literal["bhsd", "bshd", "thd"] = "bhsd",
    causal: Literal["top_left", "bottom_right"] | None = None,
    window: tuple[int, int] = (UNLIMITED, UNLIMITED),
    mask: Tensor | None = None,
    blocks: Tensor | None = None,
    block_size: tuple[int, int] = (BLOCK, BLOCK),
    query_starts: Tensor | None = None,
    key_starts: Tensor | None = None,
    key_counts: Tensor | None = None,
    page_table: Tensor | None = None,
    new_key: Tensor | None = None,
    new_value: Tensor | None = None,
    rotary: tuple[Tensor, Tensor] | None = None,
    interleaved: bool = False,
    scale: float | None = None,
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    sinks: Tensor | None = None,
    score: str | None = None,
    derivative: str | None = None,
    mask_function: str | None = None,
    tensors: Sequence[Tensor] = (),
    dropout_p: float = 0.0,
    batch_invariant: bool = False,
    deterministic: bool = False,
    return_lse: bool = False,
) -> Any:
    """tern_attention, whose header defines the options. Gives out, or out and lse."""
    if layout not in ("bhsd", "bshd", "thd"):
        raise ValueError(f"layout is {layout!r}; expected 'bhsd', 'bshd' or 'thd'")
    if causal not in _CORNERS:
        raise ValueError(f"causal is {causal!r}; expected 'top_left', 'bottom_right' or None")
    if (new_key is None) != (new_value is None) or (rotary is not None and new_key is None):
        raise ValueError("new_key and new_value go together, and rotary needs them")
    _check_tensors(tensors)
    check_layout(layout, query=query, new_key=new_key, new_value=new_value)
    check_layout(
        "bshd" if layout == "thd" and page_table is not None else layout, key=key, value=value
    )
    if is_any_autocast():
        query, new_key, new_value = lowered(query, new_key, new_value)
        if new_key is None:  # or what was written to a copy would be lost
            key, value = lowered(key, value)
    t0, t1, t2, t3 = (*tensors, None, None, None, None)[:MOST_TENSORS]
    (left, right), (block_queries, block_keys) = window, block_size
    options = Options(
        mask, blocks, query_starts, key_starts, key_counts, page_table, alibi_slopes,
        t0, t1, t2, t3, score, derivative, mask_function,
        _CORNERS[causal], left, right, block_queries, block_keys, batch_invariant, deterministic,
    )  # fmt: skip
    inputs = (
        *(query, key, value, sinks, draw_for(dropout_p, query), *options),
        *(dropout_p, scale, softcap, BY_HEAD if layout == "bhsd" else BY_TOKEN, return_lse),
    )
    if new_key is None:
        out, lse = attend(*inputs)
    else:
        out, lse = append_and_attend(
            new_key, new_value, *(rotary or (None, None)), interleaved, *inputs
        )
    return (out, lse) if return_lse else out


def attention_blocks(
    mask: Tensor | None = None,
    *,
    mask_function: str | None = None,
    tensors: Sequence[Tensor] = (),
    shape: Sequence[int] | None = None,
    device: torch.device | str | None = None,
) -> Tensor:
    """Sorts the blocks of a mask and a mask function, for any number of calls of `attention`.

    `shape` is [B, H, Sq, Sk], by default the mask's, with 1 for B or H if nothing depends on it.
    `device` is needed only if there is no tensor.
    """
    _check_tensors(tensors)
    require(MASKS, mask=mask)
    if shape is None and mask is not None and mask_function is None:
        shape = (*(1,) * (4 - mask.ndim), *mask.shape)
    if shape is None or len(shape) != 4:
        raise ValueError(
            "shape must be [B, H, Sq, Sk], unless there is only a mask of up to 4 axes"
        )
    mask, tensors = None if mask is None else mask.detach(), [x.detach() for x in tensors]
    place = mask if mask is not None else tensors[0] if tensors else torch.empty(0, device=device)
    blocks: Tensor = sort_blocks(place, mask, tensors, mask_function, *shape)
    return blocks


def check_layout(layout: str, **tensors: Tensor | None) -> None:
    for name, x in tensors.items():
        if x is not None and (not isinstance(x, Tensor) or x.ndim != len(layout)):
            require(FLOATS, **{name: x})
            raise ValueError(f"{name} has {x.ndim} axes; expected {len(layout)}, as in {layout!r}")


def _check_tensors(tensors: Sequence[Tensor]) -> None:
    is_list = isinstance(tensors, list | tuple) and all(isinstance(x, Tensor) for x in tensors)
    if not is_list or len(tensors) > MOST_TENSORS:
        raise ValueError(f"tensors must be a list of up to {MOST_TENSORS} tensors")
