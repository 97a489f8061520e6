"""What an op's body works through."""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor

View = Any
"""A tensor, or a view of one that only a stream can read. It costs a tenth of one of PyTorch's."""

Shape = tuple[int, ...]


class Stream(Protocol):
    """PyTorch's current stream, on the device of an op's tensors.

    `stream.gemm(a=a, b=b, out=out)` is tern_gemm, and so on for every op of the headers. Keywords
    are the fields of its args. None is a field's default, a list an array, and a dict a struct.
    """

    def __getattr__(self, op: str) -> Callable[..., None]: ...

    def empty(self, shape: Shape, dtype: torch.dtype, /) -> Tensor: ...

    def empty_like(self, x: Tensor, dtype: torch.dtype | None = None, /) -> Tensor:
        """With its axes in memory in x's order."""

    def dense_like(self, x: Tensor, dtype: torch.dtype | None = None, /) -> Tensor:
        """Contiguous."""

    def reshaped(self, x: View, shape: Shape, /) -> View:
        """Where strides can't express it, a tensor is copied, and the copy is read-only."""

    def rows(self, x: View, /) -> View:
        """Reshaped to a matrix that keeps the last axis."""

    def transposed(self, x: View, axis: int = -2, other: int = -1, /) -> View: ...

    def sliced(self, x: View, axis: int, start: int, stop: int, /) -> View: ...


class FakeStream:
    """Only allocates, so that a body also tells PyTorch's tracers what its results look like."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments, **fields: None

    def empty(self, shape: Shape, dtype: torch.dtype) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def empty_like(self, x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        return torch.empty_like(x, dtype=dtype)

    def dense_like(self, x: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        return x.new_empty(x.shape, dtype=dtype)
