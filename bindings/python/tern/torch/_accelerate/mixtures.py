"""Mixtures of experts: their routers and experts, on their own and as parts of a layer."""

import copy
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._autocast import is_any_autocast, lowered
from .._checks import INDICES, is_ordinary, refuse
from .._experts import experts, packed_experts, route
from .._hooks import are_all_hooked, is_hooked
from .._quantized_weight import QuantizedWeight
from .children import ACTIVATIONS, activation_of, are_alike
from .probing import LENGTH, SAMPLES, WIDTH, arbitrary, are_same, noise, specimen, tokens
from .swapping import KINDS, Forward, Kind

_EXPERTS, _CHOSEN, _HIDDEN = 5, 2, 3  # in the probes

# Any other was chosen for a reason.
_REPLACEABLE = (None, "eager", "auto", "grouped_mm", "batched_mm")


class Routing(NamedTuple):
    chosen: int
    renormalizes: bool
    is_wide: bool
    """Whether the weights are f32, whatever the logits are."""


class Router(Kind):
    """The largest shares of a softmax."""

    def __init__(self, name: str, sources: str, switch: str | None, is_wide: bool) -> None:
        """`switch` is the attribute that says whether to renormalize, if it doesn't always."""
        super().__init__(name, sources)
        self.switch, self.is_wide = switch, is_wide

    def routing(self, module: Any) -> Routing:
        renormalizes = self.switch is None or bool(getattr(module, self.switch))
        return Routing(module.top_k, renormalizes, self.is_wide)

    def agrees(self, module: nn.Module) -> bool:
        subject, weight, x = specimen(module), noise(_EXPERTS, WIDTH, seed=1), tokens()
        vars(subject).update(weight=weight, hidden_dim=WIDTH, top_k=_CHOSEN, num_experts=_EXPERTS)
        logits = x.flatten(0, 1) @ weight.t()
        weights, indices = logits.softmax(-1).topk(_CHOSEN)
        if self.routing(subject).renormalizes:
            weights = weights / weights.sum(-1, keepdim=True)
        return are_same(subject.forward(x), (logits, weights, indices))

    def replace(self, original: Forward) -> Forward:
        def forward(module: Any, *args: Any, **kwargs: Any) -> Any:
            x: Any = args[0] if len(args) == 1 and not kwargs else None
            weight = module.weight
            if not (is_ordinary(x) and is_ordinary(weight) and are_alike(x, [weight])):
                return original(module, *args, **kwargs)
            if x.shape[-1:] != (module.hidden_dim,):
                return original(module, x)
            if is_any_autocast():
                x, weight = lowered(x, weight)
            return route(x, weight, *self.routing(module))

        return forward


class Experts(Kind):
    """The weighted sum of each token's gated MLPs, whose weights are stacked."""

    def read(self, module: Any) -> tuple[Tensor, Tensor, int] | None:
        """The weights of gate and up, those of down, and the activation."""
        gate_up, down = module.gate_up_proj, module.down_proj
        activation = activation_of(module._modules["act_fn"])
        if activation is None or not (is_ordinary(gate_up) and is_ordinary(down)):
            return None
        return None if self.obstacle(module) else (gate_up, down, activation)

    def absorbs(self, module: nn.Module) -> tuple[str, ...]:
        return ("act_fn",)

    def is_whole(self, module: nn.Module) -> bool:
        return type(module.down_proj) is QuantizedWeight or self.read(module) is not None

    def obstacle(self, module: Any) -> str | None:
        chosen = module.config._experts_implementation
        if chosen not in _REPLACEABLE:
            return f"the model has chosen {chosen}"
        is_spread = module.__dict__.get("_is_expert_parallel")
        return "its experts are spread over devices" if is_spread else None

    def agrees(self, module: Any) -> bool:
        """transformers' other implementations go by `_apply_gate`, so that must agree too."""
        act, x = arbitrary(0), tokens().flatten(0, 1)
        gate_up = noise(_EXPERTS, 2 * _HIDDEN, WIDTH, seed=1)
        down = noise(_EXPERTS, WIDTH, _HIDDEN, seed=2)
        weights, indices = noise(len(x), _EXPERTS, seed=3).topk(_CHOSEN)
        subject, config = specimen(module, act_fn=act), copy.copy(module.config)
        config._experts_implementation_internal = "eager"
        fields = dict(gate_up_proj=gate_up, down_proj=down, num_experts=_EXPERTS, config=config)
        vars(subject).update(fields)
        both = torch.einsum("tc,tkhc->tkh", x, gate_up[indices])
        hidden = act(both[..., :_HIDDEN]) * both[..., _HIDDEN:]
        out = torch.einsum("tk,tkh,tkch->tc", weights, hidden, down[indices])
        return (
            "act_fn" in module._modules
            and are_same(subject._apply_gate(both), hidden)
            and are_same(subject.forward(x, indices, weights), out)
        )

    def replace(self, original: Forward) -> Forward:
        def forward(module: Any, *args: Any, **kwargs: Any) -> Any:
            if type(module.down_proj) is QuantizedWeight:
                return _with_quantized_stacks(module, *args, **kwargs)
            parts = None if kwargs or len(args) != 3 or are_all_hooked() else self.read(module)
            if parts is None or not _are_usual(*args) or not are_alike(args[0], parts[:2]):
                return original(module, *args, **kwargs)
            weights = lowered(*parts[:2]) if is_any_autocast() else parts[:2]
            return experts(*args, *weights, None, parts[2])

        return forward


def _with_quantized_stacks(
    module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    """The module's own forward can't take them, so this has no other to fall back on."""
    gate_up, down = module.gate_up_proj, module.down_proj
    activation = ACTIVATIONS.get(type(module.act_fn))
    refuse(activation is None, f"quantised experts with {type(module.act_fn).__name__}")
    stacks = gate_up.packed, down.packed, gate_up.form, down.form, down.dtype
    return packed_experts(hidden_states, top_k_index, top_k_weights, *stacks, activation)


def _are_usual(x: Any, indices: Any, weights: Any) -> bool:
    if not (is_ordinary(x) and is_ordinary(weights) and type(indices) is Tensor):
        return False
    return bool(x.ndim == 2 and indices.dtype in INDICES and indices.shape == weights.shape)


class Mixture(Kind):
    """experts(x, gate(x)). Its forward stays as it is: being known lets a layer take its place."""

    def read(self, module: Any) -> tuple[list[Any], int, Routing] | None:
        """As an MLP's weights and biases, the router's, gate and up's, and down's."""
        router, stack = module._modules["gate"], module._modules["experts"]
        of_router, of_stack = KINDS.get(type(router)), KINDS.get(type(stack))
        if not (isinstance(of_router, Router) and isinstance(of_stack, Experts)):
            return None
        parts = None if is_hooked(stack) or self.obstacle(module) else of_stack.read(stack)
        if parts is None or not is_ordinary(router.weight):
            return None
        weights = [router.weight, None, parts[0], None, parts[1], None]
        return weights, parts[2], of_router.routing(router)

    def absorbs(self, module: nn.Module) -> tuple[str, ...]:
        return "gate", "experts"

    def is_whole(self, module: nn.Module) -> bool:
        return self.read(module) is not None

    def obstacle(self, module: nn.Module) -> str | None:
        has_jitter = module.training and module.__dict__.get("jitter_noise", 0) > 0
        return "it jitters its input" if has_jitter else None

    def agrees(self, module: nn.Module) -> bool:
        f, g, x = arbitrary(0), arbitrary(1), tokens()
        children = dict(
            gate=lambda x: (None, f(x), g(x)),
            experts=lambda x, indices, weights: x + F.softplus(indices) * weights,
        )
        rows = x.view(SAMPLES * LENGTH, WIDTH)
        expected = (rows + F.softplus(g(rows)) * f(rows)).view(x.shape)
        actual = specimen(module, **children).forward(x)
        return children.keys() <= module._modules.keys() and are_same(actual, expected)

    def replace(self, original: Forward) -> Forward:
        return lambda module, *args, **kwargs: original(module, *args, **kwargs)


ALL = (
    Router("Mixtral's router", "mixtral.MixtralTopKRouter", None, is_wide=True),
    Router("Qwen 3's router", "qwen3_moe.Qwen3MoeTopKRouter", "norm_topk_prob", is_wide=False),
    Experts("experts", "mixtral.MixtralExperts qwen3_moe.Qwen3MoeExperts"),
    Mixture("mixture", "mixtral.MixtralSparseMoeBlock qwen3_moe.Qwen3MoeSparseMoeBlock"),
)
