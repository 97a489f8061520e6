"""Runs ops on CPU tensors, by copying them to the device that TERN_BACKEND chooses and back."""

import threading
from contextlib import ExitStack

import torch
from torch import Tensor

from .. import _library as lib
from .._library import Handle
from .._structs import ARGS_OF_OP
from ._marshal import Fields, bytes_spanned, marshal

CPU = torch.device("cpu")


class CopyingRunner:
    def __init__(self) -> None:
        self.handle = lib.open_device(None, torch.version.cuda)
        self.stream = lib.stream_create(self.handle)
        self.lock = threading.Lock()

    def run(self, op: str, inputs: Fields, outputs: Fields) -> None:
        buffers: dict[int, Handle] = {}
        with self.lock, ExitStack() as cleanup:

            def upload(tensor: Tensor) -> Handle:
                if id(tensor) not in buffers:
                    size = bytes_spanned(tensor)
                    buffer = buffers[id(tensor)] = lib.buffer_create(self.handle, size)
                    cleanup.callback(lib.buffer_destroy, buffer)
                    lib.upload(self.stream, buffer, 0, tensor.data_ptr(), size)
                return buffers[id(tensor)]

            try:
                args = marshal(ARGS_OF_OP[op], {**inputs, **outputs}, CPU, upload)
                lib.OPS[op](self.stream, args)
            finally:
                lib.stream_wait(self.stream)  # uploads read the tensors until then
            for output in outputs.values():
                for tensor in output if isinstance(output, list) else [output]:
                    if id(tensor) in buffers:
                        self.download(buffers[id(tensor)], tensor)

    def download(self, buffer: Handle, tensor: Tensor) -> None:
        """By way of a copy, as the gaps between the elements may belong to another tensor."""
        copy = tensor.new_empty_strided(tensor.shape, tensor.stride())
        lib.download(self.stream, copy.data_ptr(), buffer, 0, bytes_spanned(copy))
        lib.stream_wait(self.stream)
        tensor.detach().copy_(copy)
