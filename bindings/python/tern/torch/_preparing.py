"""A dry run, in which all the kernels of some work compile at once."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from .._library import lib
from . import _notice
from ._devices import PREPARING, devices, place_of
from ._ops import bodies, device_of
from ._stream import Stream


class _DryRun(TorchDispatchMode):
    """As a mode, it follows backward into autograd's threads, and reaches no other thread."""

    def __init__(self) -> None:
        super().__init__()
        self.streams: dict[int, Stream] = {}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op not in bodies or device_of(args).type == "meta":
            return op(*args, **(kwargs or {}))
        if types:  # a subclass first turns the op into one on plain tensors
            return NotImplemented
        place = place_of(device_of(args))
        stream = self.streams.setdefault(place, devices[place].streams[PREPARING])
        outputs = lib.run_at(place, lambda current: bodies[op](stream, *args), ())
        for x in outputs if isinstance(outputs, tuple) else [outputs]:
            if x is not None:
                x.zero_()
        return outputs


@contextmanager
def preparing() -> Iterator[None]:
    """Within this, Tern's ops check their arguments and start compiling, but only give zeros.

    Leaving it waits until the kernels are ready. PyTorch's own ops run as ever.
    """
    dry_run = _DryRun()
    notice = threading.Timer(_notice.PATIENCE_SECONDS, _notice.note_compiling, [float("inf")])
    try:
        with dry_run:
            yield
    finally:
        notice.start()
        with ExitStack() as endings:
            endings.callback(notice.cancel)
            for stream in dry_run.streams.values():
                endings.callback(stream.prepare)
