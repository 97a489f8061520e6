"""Finds where PyTorch keeps the dispatch keys of a tensor and of a thread.

Asking for them through Python would be a fifth of a small call. No header gives the places, so each
is found by looking for a value that PyTorch reports, and a change of layout can't be misread.
"""

import ctypes
import warnings
from typing import NamedTuple

import torch
from torch._C import DispatchKey, DispatchKeySet

THREADS_KEYS = "_ZN3c104impl26raw_local_dispatch_key_setE"


class Keys(NamedTuple):
    """native/keys.c reads these in order."""

    impl_offset: int
    """Of the pointer to a tensor's TensorImpl, in its Python object."""
    keys_offset: int
    lazy_keys: int
    """Those of a tensor whose memory isn't its values."""
    library: int
    symbol: str
    """Of a thread's included keys."""
    idle_keys: int
    """Those that it may have while nothing traces or transforms its ops."""


def _bits(key: DispatchKey) -> int:
    return int(DispatchKeySet(key).raw_repr())


def _offset_of(what: str, values: dict[int, int], size: int) -> int:
    """The first at which each address has its value."""
    for at in range(0, size, 8):
        if all(ctypes.c_uint64.from_address(start + at).value == v for start, v in values.items()):
            return at
    raise ValueError(f"a tensor's {what} can't be found")


def _find() -> Keys:
    both = [torch._C._dynamo.guards._empty_strided_cpu((1,), (1,), torch.float32) for _ in range(2)]
    torch._C._set_neg(both[1], True)
    impl = _offset_of("pointer", {id(x): x._cdata for x in both}, torch._C.TensorBase.__basicsize__)
    keys = _offset_of("keys", {x._cdata: torch._C._dispatch_keys(x).raw_repr() for x in both}, 256)

    library = ctypes.CDLL(torch._C.__file__)
    included = ctypes.c_uint64.in_dll(library, THREADS_KEYS)
    before = included.value
    with torch._C._IncludeDispatchKeyGuard(DispatchKey.Negative):
        if included.value ^ before != _bits(DispatchKey.Negative):
            raise ValueError(f"{THREADS_KEYS} doesn't start with the included keys")
    idle = _bits(DispatchKey.BackendSelect) | _bits(DispatchKey.ADInplaceOrView)
    return Keys(impl, keys, _bits(DispatchKey.Negative), library._handle, THREADS_KEYS, idle)


def find_keys() -> Keys | None:
    """With None, every op goes through the dispatcher."""
    try:
        return _find()
    except (AttributeError, ValueError) as error:
        message = f"Tern doesn't know PyTorch {torch.__version__}, so its calls cost more: {error}"
        warnings.warn(message, stacklevel=1)
        return None
