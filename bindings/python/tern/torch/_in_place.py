"""Runs ops on GPU tensors where they lie, on PyTorch's current stream."""

import threading
from contextlib import ExitStack
from ctypes import c_bool

import torch
from torch import Tensor

from .. import _library as lib
from .._library import Handle
from .._structs import ARGS_OF_OP, ERROR_INVALID_ARGUMENT, Sized
from ._marshal import Fields, bytes_spanned, marshal


class InPlaceRunner:
    """Nothing here waits for the GPU or takes its memory but from PyTorch, so it can be captured.

    Streams are kept for good, since the kernels in a captured graph report bad data to theirs.
    """

    def __init__(self, device: torch.device) -> None:
        backend = "hip" if torch.version.hip else "cuda"
        self.device = device
        self.handle = lib.open_device(f"{backend}:{device.index}", torch.version.cuda)
        self.lock = threading.Lock()  # autograd's threads share streams with the caller's
        self.streams: dict[int, Handle] = {}
        self.sizers: dict[str, Handle] = {}

    def run(self, op: str, inputs: Fields, outputs: Fields) -> None:
        with self.lock, torch.cuda.device(self.device), ExitStack() as wrappers:

            def wrap(tensor: Tensor) -> Handle:
                buffer = lib.buffer_wrap(self.handle, tensor.data_ptr(), bytes_spanned(tensor))
                wrappers.callback(lib.buffer_destroy, buffer)  # which leaves the memory alone
                return buffer

            stream = self.current_stream()
            if not torch.cuda.is_current_stream_capturing():
                report_bad_data(stream)
            args = marshal(ARGS_OF_OP[op], {**inputs, **outputs}, self.device, wrap)
            if size := self.scratch_needed(op, args):
                # Once freed, it goes only to later work on this stream.
                scratch = torch.empty(size, dtype=torch.uint8, device=self.device)
                lib.stream_set_scratch(stream, wrap(scratch))
            lib.OPS[op](stream, args)

    def current_stream(self) -> Handle:
        native = torch.cuda.current_stream(self.device).cuda_stream
        if native not in self.streams:
            self.streams[native] = lib.stream_wrap(self.handle, native)
        return self.streams[native]

    def scratch_needed(self, op: str, args: Sized) -> int:
        """A stream knows only the most that it has ever needed, so each op is sized on its own."""
        if op not in self.sizers:
            self.sizers[op] = lib.stream_wrap(self.handle, None)
            nothing = lib.buffer_wrap(self.handle, None, 0)
            lib.stream_set_scratch(self.sizers[op], nothing)  # or it would allocate its own
            lib.buffer_destroy(nothing)
        sizer = self.sizers[op]
        lib.stream_set_preparing(sizer, True)
        lib.OPS[op](sizer, args)
        return int(lib.stream_scratch_needed(sizer))

    def synchronize(self) -> None:
        torch.cuda.synchronize(self.device)
        with self.lock:
            for stream in self.streams.values():
                report_bad_data(stream)


def report_bad_data(stream: Handle) -> None:
    try:
        lib.stream_poll(stream, c_bool())
    except lib.Error as error:
        if error.status != ERROR_INVALID_ARGUMENT:  # which means that another thread is capturing
            raise
