"""The suite `sampling`: the steps of transformers' processors, and a draw that needs no sync."""

from functools import partial

import torch
from torch import Tensor

from workload import Function, function, passes


def argmax(logits: Tensor) -> Tensor:
    return logits.argmax(-1)


def sample(logits: Tensor, top_k: int = 0, top_p: float = 1) -> Tensor:
    scores = logits.float() / 0.7
    if top_k:
        scores = scores.masked_fill(scores < scores.topk(top_k).values[:, -1:], -torch.inf)
    if top_p < 1:
        rising, order = scores.sort()
        is_out = rising.softmax(-1).cumsum(-1) <= 1 - top_p
        scores = scores.masked_fill(is_out.scatter(1, order, is_out), -torch.inf)
    return argmax(scores.softmax(-1) / torch.empty_like(scores).exponential_())


WAYS: dict[str, Function] = {
    "argmax": argmax,
    "greedy": argmax,
    "temperature": sample,
    "top_p": partial(sample, top_p=0.9),
    "top_k_p": partial(sample, top_k=50, top_p=0.9),
}

SAMPLING = [
    row
    for rows in (1, 32)
    for name, f in WAYS.items()
    for row in passes(f"sampling_{name}_{rows}", "fwd", partial(function, f, [(rows, 128256)]))
]
