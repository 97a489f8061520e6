"""The AdamW optimizer."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from ._checks import FLOATS, Floats, Indices, refuse, require
from ._ops import op
from ._step_counts import States, StepCounts
from ._stream import Stream


class AdamW(torch.optim.Optimizer):
    """As torch.optim.AdamW, whose state_dict it reads and writes.

    It is fused and capturable whatever `foreach`, `fused` and `capturable` say. Parameters that
    have taken the same steps are updated by one call.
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
        self._counts = StepCounts()
        for group in self.param_groups:
            _check_options(group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = None if closure is None else closure()
        with torch.no_grad():
            for group in self.param_groups:
                self._step_group(group)
        return loss

    @torch.compiler.disable
    def _step_group(self, group: dict[str, Any]) -> None:
        _check_options(group)
        learners = [p for p in group["params"] if p.grad is not None]
        for p in learners:
            require(FLOATS, parameter=p, gradient=p.grad)
        new = [p for p in learners if not self.state.get(p)]
        for p in new:
            self.state[p].update(exp_avg=torch.zeros_like(p), exp_avg_sq=torch.zeros_like(p))
        self._counts.start(self._states(new))
        for cohort in self._counts.cohorts(self._states(learners)):
            self._update(cohort, group)
            self._counts.advance(cohort)

    def _states(self, parameters: list[Tensor]) -> States:
        return [(p, self.state[p]) for p in parameters if self.state.get(p)]

    def _update(self, cohort: States, group: dict[str, Any]) -> None:
        weights, states = zip(*cohort, strict=True)
        rate = group["lr"]
        is_on_device = isinstance(rate, Tensor) and rate.device.type != "cpu"
        _adamw(
            list(weights),
            [p.grad for p in weights],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            states[0]["step"].clone(),
            rate.to(weights[0].device, torch.float32) if is_on_device else None,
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
        """For load_state_dict too. The counts are read now, in case the next step is captured."""
        super().__setstate__(state)
        self._counts = StepCounts()
        for group in self.param_groups:
            self._counts.read(self._states(group["params"]))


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
    steps: Indices,
    device_rate: Floats | None,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float,
    maximize: bool,
) -> None:
    if not len(weights) == len(gradients) == len(first_moments) == len(second_moments):
        raise ValueError("each weight needs one gradient and two moments")
    stream.adamw(
        weights=weights,
        gradients=gradients,
        first_moments=first_moments,
        second_moments=second_moments,
        device_steps=steps,
        count=len(weights),
        device_learning_rate=device_rate,
        learning_rate=rate,
        beta1=beta1,
        beta2=beta2,
        epsilon=epsilon,
        weight_decay=decay,
        gradient_scale=-1.0 if maximize else 1.0,
    )
