"""What a layer does after attention, as several ops: for a mixture, and for products in fp8.

Nothing is made again in backward, since both save their inputs in another form.
"""

from typing import Any, NamedTuple

import torch.nn.functional as F
from torch import Tensor

from .._experts import experts, route
from .._fp8_layers import fp8_linear, fp8_mlp
from .._linear import _linear
from .._norm import _add_norm, _norm
from .mixtures import Routing
from .steps import LAYER_NORM, RMS_NORM_PLUS_ONE, Maybe


class Parts(NamedTuple):
    products: list[Any]
    """The weights and biases of q, k, v, the output, gate, up and down. In place of gate and up, a
    mixture has its router, and its experts' gate and up together."""
    norms: list[Any]
    """Those of the two branches' norms, q's and k's, and the two that finish the branches."""
    head_width: int
    rates: tuple[float, float]
    activation: int
    style: int
    epsilon: float
    is_fp8: bool
    routing: Routing | None


def _gain(parts: Parts, weight: Tensor) -> Tensor:
    return weight.float() + 1 if parts.style == RMS_NORM_PLUS_ONE else weight


def _finish(parts: Parts, branch: Tensor, weight: Maybe, rate: float) -> Tensor:
    if weight is None:
        return F.dropout(branch, rate) if rate else branch
    return _norm(branch, _gain(parts, weight), None, branch.shape[-1], parts.epsilon, False, None)


def after_attention_in_steps(parts: Parts, mixed: Tensor, residual: Tensor, router: Any) -> Tensor:
    """A mixture's `router` is given if it must be called: hooks are what collects its logits."""
    products, norms, rates = parts.products, parts.norms, parts.rates
    branch = (fp8_linear if parts.is_fp8 else _linear)(mixed.flatten(2), *products[6:8])
    branch = _finish(parts, branch, norms[8], rates[0])
    options = parts.epsilon, parts.style == LAYER_NORM, branch.dtype
    normed, middle = _add_norm(branch, residual, _gain(parts, norms[2]), norms[3], *options)
    is_direct = norms[10] is None and not rates[1]
    ending = middle if is_direct else None, parts.activation
    if parts.routing is None:
        out = fp8_mlp(normed, *products[8:], *ending)
    else:
        routed = (
            route(normed, products[8], *parts.routing)
            if router is None
            else router(normed.flatten(0, 1))
        )
        out = experts(normed, routed[2], routed[1], products[10], products[12], *ending)
    return out if is_direct else middle + _finish(parts, out, norms[10], rates[1])
