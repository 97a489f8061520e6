"""The AdamW optimizer."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.library import custom_op

from ._checks import FLOATS, refuse, require
from ._run import run


class AdamW(torch.optim.Optimizer):
    """As torch.optim.AdamW, whose state_dict it reads and writes.

    It is fused and capturable whatever `foreach`, `fused` and `capturable` say. Parameters that
    have taken the same steps share one counter on their device, and are updated by one call.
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
                _check_options(group)
                for cohort in self._cohorts(group["params"]):
                    self._update(cohort, group)
        return loss

    def _cohorts(self, parameters: list[Tensor]) -> list[list[Tensor]]:
        """Those with gradients, in lists that each have a counter to themselves."""
        by_counter: dict[object, list[Tensor]] = {}
        for p in parameters:
            require(FLOATS, parameter=p if p.grad is not None else None, gradient=p.grad)
            state = self.state.get(p)
            by_counter.setdefault(id(state["step"]) if state else p.device, []).append(p)

        cohorts = []
        for members in by_counter.values():
            cohort = [p for p in members if p.grad is not None]
            if not cohort:
                continue
            if not self.state.get(cohort[0]):
                steps = cohort[0].new_zeros((), dtype=torch.int64)
                for p in cohort:
                    self.state[p] = dict(
                        step=steps, exp_avg=torch.zeros_like(p), exp_avg_sq=torch.zeros_like(p)
                    )
            elif len(cohort) < len(members):
                steps = self.state[cohort[0]]["step"].clone()
                for p in cohort:
                    self.state[p]["step"] = steps
            cohorts.append(cohort)
        return cohorts

    def _update(self, cohort: list[Tensor], group: dict[str, Any]) -> None:
        states, rate = [self.state[p] for p in cohort], group["lr"]
        is_on_device = isinstance(rate, Tensor) and rate.device.type != "cpu"
        _adamw(
            cohort,
            [p.grad for p in cohort],
            [state["exp_avg"] for state in states],
            [state["exp_avg_sq"] for state in states],
            states[0]["step"],
            rate.to(cohort[0].device, torch.float32) if is_on_device else None,
            0.0 if is_on_device else float(rate),
            *map(float, (*group["betas"], group["eps"], group["weight_decay"])),
            group["maximize"],
        )

    def state_dict(self) -> dict[str, Any]:
        """With a counter for each parameter, as PyTorch has."""
        saved: dict[str, Any] = super().state_dict()
        saved["state"] = {
            index: state | {"step": state["step"].to("cpu", torch.float32)}
            for index, state in saved["state"].items()
            if state
        }
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        for group in self.param_groups:
            counters: dict[tuple[torch.device, int], Tensor] = {}
            for p in group["params"]:
                if state := self.state.get(p):
                    steps = int(state["step"])
                    counter = torch.tensor(steps, device=p.device)
                    state["step"] = counters.setdefault((p.device, steps), counter)


def _check_options(group: dict[str, Any]) -> None:
    refuse(group["amsgrad"], "amsgrad")
    refuse(group["differentiable"], "a differentiable optimizer")
    refuse(not group.get("decoupled_weight_decay", True), "Adam's coupled weight decay")


@custom_op("tern::adamw", mutates_args=("weights", "first_moments", "second_moments", "steps"))
def _adamw(
    weights: list[Tensor],
    gradients: list[Tensor],
    first_moments: list[Tensor],
    second_moments: list[Tensor],
    steps: Tensor,
    device_rate: Tensor | None,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float,
    maximize: bool,
) -> None:
    if not len(weights) == len(gradients) == len(first_moments) == len(second_moments):
        raise ValueError("each weight needs one gradient and two moments")
    fields = dict(
        gradients=gradients,
        count=len(weights),
        device_learning_rate=device_rate,
        learning_rate=rate,
        beta1=beta1,
        beta2=beta2,
        epsilon=epsilon,
        weight_decay=decay,
        gradient_scale=-1.0 if maximize else 1.0,
    )
    run(
        "adamw",
        steps.device,
        fields,
        weights=weights,
        first_moments=first_moments,
        second_moments=second_moments,
        device_steps=steps,
    )


_adamw.register_fake(lambda *_: None)
