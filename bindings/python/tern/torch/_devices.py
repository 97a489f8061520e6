"""Finds the stream for an op's tensors, and starts the binding.

GPU tensors are used where they lie. Nothing waits for a GPU or takes its memory but from PyTorch,
so ops can be captured. CPU tensors are copied to the device that TERN_BACKEND chooses, and back.
"""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor
from torch._C._dynamo import eval_frame, guards
from torch.autograd import forward_ad

from .._library import lib, open_device
from ._checks import DTYPES
from ._keys import find_keys
from ._notice import note_compiling
from ._stream import Stream

CPU = -1
"""A tensor's place is its `get_device()`: this, or a GPU's index."""

PREPARING = "preparing"
"""Among a device's native streams, stands for the one that only prepares."""


class _Table(dict[Any, Any]):
    """Makes each entry once, when it is first asked for."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self.make, self.lock = make, threading.Lock()

    def __missing__(self, key: Any) -> Any:
        with self.lock:
            return self[key] if key in self else self.setdefault(key, self.make(key))

    def forget(self) -> None:
        """The lock may be held by a thread that a forked child lacks."""
        self.lock = threading.Lock()
        self.clear()


class Device(NamedTuple):
    """native/eager.c reads these in order."""

    current_place: Callable[[], int]
    current_stream: Callable[[int], int | None]
    streams: dict[int | str | None, Stream]
    run_selected: Callable[..., Any]
    """Takes a function of a stream, and its other arguments, while another device is current."""


def _streams(backend: str | None, place: int, empty_strided: Callable[..., Tensor]) -> _Table:
    open_stream = partial(
        lib.open_stream, open_device(backend, torch.version.cuda), place, empty_strided
    )

    def make(native: int | str | None) -> Any:
        if native != PREPARING:
            return open_stream(native)
        stream = open_stream(None if place == CPU else 0)
        stream.prepare()
        return stream

    return _Table(make)


def _open_gpu(place: int) -> Device:
    """PyTorch's calls here are those of the code that Inductor writes."""
    backend = "hip" if torch.version.hip else "cuda"
    streams = _streams(f"{backend}:{place}", place, guards._empty_strided_cuda)

    def run_selected(function: Callable[..., Any], *arguments: object) -> Any:
        with torch.cuda.device(place):
            return lib.run_at(place, function, arguments)

    return Device(
        torch._C._cuda_getDevice, torch._C._cuda_getCurrentRawStream, streams, run_selected
    )


def _open(place: int) -> Device:
    if place != CPU:
        return _open_gpu(place)
    streams = _streams(None, CPU, guards._empty_strided_cpu)
    return Device(lambda: CPU, lambda place: None, streams, lambda: None)


devices = _Table(_open)
os.register_at_fork(after_in_child=devices.forget)  # the library refuses a child new ones


def place_of(device: torch.device) -> int:
    if device.type not in ("cpu", "cuda"):
        raise NotImplementedError(f"Tern takes tensors on cpu or cuda, not on {device}")
    return CPU if device.type == "cpu" else device.index


def synchronize() -> None:
    """Waits for the GPUs that Tern has used, and raises DeviceDataError if an op met bad data."""
    for place, device in list(devices.items()):
        if streams := [s for native, s in list(device.streams.items()) if isinstance(native, int)]:
            torch.cuda.synchronize(place)
            for stream in streams:
                stream.report_bad_data()


def _refuse_tensor(x: object, place: int) -> NoReturn:
    if not isinstance(x, Tensor):
        raise TypeError(f"expected a tensor, but got {type(x).__name__}")
    if place_of(x.device) != place:
        device = "cpu" if place == CPU else f"cuda:{place}"
        raise RuntimeError(f"expected all tensors on {device}, but one is on {x.device}")
    if x.dtype not in DTYPES:
        raise NotImplementedError(f"Tern has no {x.dtype}")
    if x.ndim > lib.MAX_RANK:
        raise NotImplementedError(f"a tensor has {x.ndim} axes; Tern takes up to {lib.MAX_RANK}")
    raise NotImplementedError("Tern doesn't support a tensor with no strided memory of its own")


if not hasattr(Tensor, "__dlpack_c_exchange_api__"):
    raise ImportError(f"Tern needs PyTorch 2.11 or later, and this is {torch.__version__}")

lib.use_torch(
    torch,
    devices,
    {ours: theirs for theirs, ours in DTYPES.items()},
    find_keys(),
    _refuse_tensor,
    note_compiling,
    eval_frame.get_eval_frame_callback,
    vars(forward_ad),
)
