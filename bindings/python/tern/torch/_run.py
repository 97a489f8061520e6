"""Sends a call of the C API to the runner for its tensors' device."""

import os
import threading

import torch

from ._copying import CopyingRunner
from ._in_place import InPlaceRunner
from ._marshal import Fields

_runners: dict[torch.device, CopyingRunner | InPlaceRunner] = {}
_opening = threading.Lock()


def _forget_runners() -> None:
    """Their locks may be held by threads that a child lacks. The library refuses it new ones."""
    global _opening
    _opening = threading.Lock()
    _runners.clear()


os.register_at_fork(after_in_child=_forget_runners)


def run(op: str, device: torch.device, inputs: Fields, **outputs: object) -> None:
    """Calls tern_`op`. `inputs` and `outputs` are the fields of its arguments."""
    if device.type not in ("cpu", "cuda"):
        raise NotImplementedError(f"Tern takes tensors on cpu or cuda, not on {device}")
    with _opening:
        if device not in _runners:
            _runners[device] = CopyingRunner() if device.type == "cpu" else InPlaceRunner(device)
    _runners[device].run(op, inputs, outputs)


def synchronize() -> None:
    """Waits for the GPUs that Tern has used, and raises DeviceDataError if an op met bad data."""
    for runner in list(_runners.values()):
        if isinstance(runner, InPlaceRunner):
            runner.synchronize()
