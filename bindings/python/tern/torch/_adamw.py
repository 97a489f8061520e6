"""The AdamW optimizer."""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from ._checks import FLOATS, Floats, Indices, refuse, require
from ._ops import op
from ._stream import Stream

_COUNT = torch.int64


class AdamW(torch.optim.Optimizer):
    """As torch.optim.AdamW, whose state_dict it reads and writes.

    It is fused and capturable whatever `foreach`, `fused` and `capturable` say. A group's
    parameters on one device are updated by one call.
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if not (lr >= 0 and eps >= 0 and weight_decay >= 0 and all(0 <= b < 1 for b in betas)):
            raise ValueError("lr, eps and weight_decay must be 0 or more, and betas in [0, 1)")
        defaults = dict(
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            foreach=foreach,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
        )
        super().__init__(params, defaults)
        for group in self.param_groups:
            _check_options(group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                self._step_group(group)
        return loss

    def _step_group(self, group: dict[str, Any]) -> None:
        _check_options(group)
        # Importing it takes a second, and with no DTensors nobody has.
        distributed = sys.modules.get("torch.distributed.tensor")
        calls: dict[int, list[Tensor]] = {}
        states = self.state
        for p in group["params"]:
            if (gradient := p.grad) is None:
                continue
            state, place = states[p], p.get_device()
            if not state:
                require(FLOATS, parameter=p, gradient=gradient)
                state.update(step=0, exp_avg=torch.zeros_like(p), exp_avg_sq=torch.zeros_like(p))
            step = state["step"]
            if type(step) is not Tensor or step.dtype is not _COUNT or step.get_device() != place:
                step = state["step"] = _step_count(step, p.device)
            tensors = p, gradient, state["exp_avg"], state["exp_avg_sq"], step
            if distributed and isinstance(p, distributed.DTensor):
                tensors = (*_shards(*tensors[:4]), step)
                if not torch.compiler.is_compiling():
                    torch.autograd.graph.increment_version(p)  # which its shard's doesn't reach
            if place not in calls:
                calls[place] = []
            calls[place].extend(tensors)

        rate = group["lr"]
        is_on_device = isinstance(rate, Tensor) and rate.device.type != "cpu"
        for flat in calls.values():
            _adamw(
                *(flat[i::5] for i in range(5)),
                rate.to(flat[0].device, torch.float32) if is_on_device else None,
                0.0 if is_on_device else float(rate),
                *map(float, (*group["betas"], group["eps"], group["weight_decay"])),
                group["maximize"],
            )

    def state_dict(self) -> dict[str, Any]:
        """With the counts of steps as PyTorch keeps them."""
        saved: dict[str, Any] = super().state_dict()
        saved["state"] = {
            index: state | {"step": torch.as_tensor(state["step"]).to("cpu", torch.float32)}
            for index, state in saved["state"].items()
            if state
        }
        return saved

    def __setstate__(self, state: dict[str, Any]) -> None:
        """For load_state_dict too. The counts move now, in case the next step is captured."""
        super().__setstate__(state)
        for p in (p for group in self.param_groups for p in group["params"] if self.state.get(p)):
            self.state[p]["step"] = _step_count(self.state[p]["step"], p.device)


def _step_count(count: Tensor | float, device: torch.device) -> Tensor:
    """A new one, which shares no memory."""
    if isinstance(count, Tensor):
        return count.to(device, _COUNT, copy=True)
    return torch.full((), count, dtype=_COUNT, device=device)


@torch.compiler.disable  # whose guards fail on the sizes of a gradient that it moves
def _redistributed(gradient: Any, placements: Any) -> Any:
    return gradient.redistribute(placements=placements)


def _shards(weight: Any, *others: Any) -> tuple[Tensor, ...]:
    """This rank's parts of a DTensor and of what goes with it. Only a gradient can need moving."""
    placements = weight.placements
    refuse(any(p.is_partial() for p in placements), "a parameter that is a partial sum")
    gradient, *moments = others
    if any(moment.placements != placements for moment in moments):
        raise ValueError("a parameter's moments must have its placements")
    if gradient.placements != placements:
        gradient = _redistributed(gradient, placements)
    return tuple(x.to_local() for x in (weight, gradient, *moments))


def _check_options(group: dict[str, Any]) -> None:
    refuse(group["amsgrad"], "amsgrad")
    refuse(group["differentiable"], "a differentiable optimizer")
    refuse(not group.get("decoupled_weight_decay", True), "Adam's coupled weight decay")


@op("adamw", mutates=("weights", "first_moments", "second_moments", "steps"))
def _adamw(
    stream: Stream,
    weights: list[Floats],
    gradients: list[Floats],
    first_moments: list[Floats],
    second_moments: list[Floats],
    steps: list[Indices],
    device_rate: Floats | None,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float,
    maximize: bool,
) -> None:
    if (
        not len(weights)
        == len(gradients)
        == len(first_moments)
        == len(second_moments)
        == len(steps)
    ):
        raise ValueError("each weight needs a gradient, two moments and a count of steps")
    stream.adamw(
        weights=weights,
        gradients=gradients,
        first_moments=first_moments,
        second_moments=second_moments,
        device_step_counts=steps,
        count=len(weights),
        device_learning_rate=device_rate,
        learning_rate=rate,
        beta1=beta1,
        beta2=beta2,
        epsilon=epsilon,
        weight_decay=decay,
        gradient_scale=-1.0 if maximize else 1.0,
    )
