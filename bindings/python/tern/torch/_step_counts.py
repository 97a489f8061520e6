"""Knows which of an optimizer's parameters have taken the same steps, with no wait for a GPU."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

States = list[tuple[Tensor, dict[str, Any]]]
"""Parameters, each with its state."""


class _Seen(NamedTuple):
    step: Tensor
    version: int
    cohort: object


class StepCounts:
    """Each state has a `step` of its own on the parameter's device, which its owner may change.

    The replays of a graph advance them unseen, so what is kept is not their values but which are
    equal. That holds until one is replaced or written to, and then they are read again.
    """

    def __init__(self) -> None:
        self.seen: dict[Tensor, _Seen] = {}

    def start(self, states: States) -> None:
        cohort = object()
        for p, state in states:
            self._note(p, state, _new_step(p, 0), cohort)

    def read(self, states: States) -> None:
        cohorts: dict[int, object] = {}
        for p, state in states:
            step, count = state["step"], int(state["step"])
            is_ours = p in self.seen and self.seen[p].step is step and step.device == p.device
            cohort = cohorts.setdefault(count, object())
            self._note(p, state, step if is_ours else _new_step(p, count), cohort)

    def cohorts(self, states: States) -> list[States]:
        """Those of each list have one device and one count."""
        if not all(self._is_known(p, state["step"]) for p, state in states):
            self.read(states)
        found: dict[object, States] = {}
        for p, state in states:
            found.setdefault((p.device, self.seen[p].cohort), []).append((p, state))
        return list(found.values())

    def advance(self, states: States) -> None:
        """For a cohort, which thereby leaves behind any members that had no gradient."""
        torch._foreach_add_([state["step"] for _, state in states], 1)
        cohort = object()
        for p, state in states:
            self._note(p, state, state["step"], cohort)

    def _note(self, p: Tensor, state: dict[str, Any], step: Tensor, cohort: object) -> None:
        state["step"] = step
        self.seen[p] = _Seen(step, step._version, cohort)

    def _is_known(self, p: Tensor, step: Tensor) -> bool:
        seen = self.seen.get(p)
        is_same = seen is not None and seen.step is step and seen.version == step._version
        return is_same and not _is_free_to_read(step)


def _is_free_to_read(step: Tensor) -> bool:
    """Reading also finds a write through `.data` or NumPy, which leaves the version as it was."""
    return bool(step.is_cpu)


def _new_step(p: Tensor, count: int) -> Tensor:
    with torch.inference_mode(False):  # whose tensors have no version
        return torch.full((), count, dtype=torch.int64, device=p.device)
