"""The suite `routing`: the steps around a mixture's grouped products, with no sync."""

from functools import partial

import torch
from torch import Tensor

from workload import Problem, Wrap, function, leaf, passes

EXPERTS, CHOICES, WIDTH = 128, 8, 2048


def route(logits: Tensor) -> tuple[Tensor, Tensor]:
    weights, indices = logits.softmax(-1, torch.float32).topk(CHOICES)
    return indices, (weights / weights.sum(-1, keepdim=True)).to(logits.dtype)


def sort(indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    experts, order = indices.flatten().sort(stable=True)
    ends = torch.searchsorted(experts, torch.arange(EXPERTS), right=True, out_int32=True)
    places = torch.empty_like(order).scatter_(0, order, torch.arange(len(order)))
    return order, ends, places.view_as(indices)


def gather(indices: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    order, ends, places = sort(indices)
    return x[order // CHOICES], ends, places


def weighted_sum(rows: Tensor, places: Tensor, weights: Tensor) -> Tensor:
    return (rows[places] * weights[..., None]).sum(1)


def dispatch(tokens: int, wrap: Wrap) -> Problem:
    return Problem(wrap(gather), [torch.randint(EXPERTS, (tokens, CHOICES)), leaf(tokens, WIDTH)])


def combine(tokens: int, wrap: Wrap) -> Problem:
    places = sort(torch.randint(EXPERTS, (tokens, CHOICES)))[2]
    rows = leaf(tokens * CHOICES, WIDTH)
    return Problem(wrap(weighted_sum), [rows, places, leaf(tokens, CHOICES)])


ROUTING = [
    *passes("routing_route_1", "fwd", partial(function, route, [(1, EXPERTS)])),
    *passes("routing_route_16384", "fwd", partial(function, route, [(16384, EXPERTS)])),
    *passes("routing_dispatch_1", "fwd", partial(dispatch, 1)),
    *passes("routing_dispatch_256", "fwd", partial(dispatch, 256)),
    *passes("routing_dispatch_16384", "fwd", partial(dispatch, 16384)),
    *passes("routing_combine_1", "fwd", partial(combine, 1)),
    *passes("routing_combine_16384", "fwd bwd", partial(combine, 16384)),
]
