"""A frozen weight of 4 or 8 bits, which `linear` and `grouped_mm` take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._library import Error, lib
from ._checks import FLOATS, require
from ._devices import synchronize
from ._packed import Form, pack_weight, quantize_weight, unpack_weight, values_dtype
from ._plain_weight import NAMES, Plain, restored, stored

KINDS = {"int4": lib.INT4_WEIGHT, "int8": lib.INT8_WEIGHT, "fp8": lib.FP8_WEIGHT}
HALVES = (torch.float16, torch.bfloat16)


def quantize(
    weight: Tensor, kind: str, group: int | None = None, *, zero_points: bool | None = None
) -> "QuantizedWeight":
    """Rounds a weight [N, K], or a stack [G, N, K], to the nearest "int4", "int8" or "fp8".

    Each `group` inputs of an output share a scale, or with 0 all do. By default int4 has groups of
    128 with zero points, and the others have one scale for each output.
    """
    require(FLOATS, weight=weight)
    if kind not in KINDS:
        raise ValueError(f"kind is {kind!r}; expected 'int4', 'int8' or 'fp8'")
    if weight.ndim not in (2, 3) or not weight.numel():
        raise ValueError(f"weight has shape {list(weight.shape)}; expected [N, K] or [G, N, K]")
    group = 128 * (kind == "int4") if group is None else group
    if type(group) is not int or group < 0 or (group % 32 and group != weight.shape[-1]):
        raise ValueError(f"group is {group!r}; expected a multiple of 32, or 0 for a whole row")
    zero_points = kind == "int4" if zero_points is None else zero_points
    if zero_points and kind == "fp8":
        raise ValueError("zero_points is set, and the kind is fp8, which has none")
    group, dtype = group if group < weight.shape[-1] else 0, half_for(weight.dtype)
    values, scale, zero_point = quantize_weight(
        weight.detach(), KINDS[kind], group, zero_points, dtype
    )
    if not scale.isfinite().all():
        raise ValueError("weight has an infinity or a NaN")
    return QuantizedWeight(Plain(kind, group, values, scale, zero_point), dtype)


def half_for(*wishes: torch.dtype | None) -> torch.dtype:
    """The first that a weight can have."""
    return next((dtype for dtype in wishes if dtype in HALVES), torch.bfloat16)


class Source(NamedTuple):
    """A weight's tensors in one of the layouts that tern_pack_weight reads."""

    values: Tensor
    scale: Tensor
    zero_point: Tensor | None
    layout: int


class Transposed(NamedTuple):
    """A stack's `mT`, which is all that grouped_mm needs of a view."""

    weight: "QuantizedWeight"


class QuantizedWeight(nn.Module):
    """It has a weight's `shape`, `dtype` and `device`, and its `kind` and `group`.

    Its packed bytes suit one device and dtype, so they are no buffer: whatever saves, copies or
    moves it goes through the plain tensors, and packs them again.
    """

    __module__ = "tern.torch"  # as pickles name it

    requires_grad = False

    def __init__(self, plain: Plain, dtype: torch.dtype, source: Source | None = None) -> None:
        """With a `source`, plain's values only give the shape."""
        super().__init__()
        self._hold(plain, dtype, source)

    def _hold(self, plain: Plain, dtype: torch.dtype, source: Source | None = None) -> None:
        """Changes nothing unless all is well."""
        kind, group, values, scale, zero_point, index = plain
        if values.ndim not in (2, 3):
            raise ValueError(f"values has shape {list(values.shape)}; expected two or three axes")
        flags = int(zero_point is not None), int(index is not None)
        form = list(Form(*values.shape[-2:], group, KINDS[kind], *flags))  # type: ignore[call-arg]
        source = source or Source(values, scale, zero_point, lib.PLAIN_WEIGHT)
        with torch.inference_mode(False), torch.no_grad():  # backward saves the packed bytes
            packed = pack_weight(*source[:3], index, source.layout, form, dtype)
        if packed.is_cuda:
            synchronize()  # which reports bad values
        self.kind, self.group, self.dtype = kind, group, dtype
        self.shape, self.ndim, self.packed, self.form = values.shape, values.ndim, packed, form
        self._beside_values = _copies(plain[3:])

    @property
    def device(self) -> torch.device:
        return self.packed.device

    @property
    def mT(self) -> Transposed:
        return Transposed(self)

    @property
    def data(self) -> Tensor:
        raise NotImplementedError("a quantised weight can't be changed in place; dequantize() it")

    def dequantize(self, dtype: torch.dtype | None = None) -> Tensor:
        """The very weight that products use."""
        if dtype is not None and dtype not in FLOATS:
            raise ValueError(f"dtype is {dtype}; expected float32, float16 or bfloat16")
        return unpack_weight(self.packed, self.form, self.dtype, dtype or self.dtype)

    def plain(self) -> Plain:
        values = unpack_weight(self.packed, self.form, self.dtype, values_dtype(KINDS[self.kind]))
        return Plain(self.kind, self.group, values, *_copies(self._beside_values))

    def extra_repr(self) -> str:
        return f"{self.kind}, {list(self.shape)}, group={self.group}, dtype={self.dtype}"

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """For code that reads a layer's weight instead of calling the layer."""
        if func is not F.linear:
            name = getattr(func, "__name__", func)
            raise NotImplementedError(f"{name} doesn't take a quantised weight; dequantize() it")
        from ._linear import linear

        return linear(*args, **(kwargs or {}))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "QuantizedWeight":
        """What `to`, `cuda`, `half` and the like call. It stays in 16 bits under `float`."""
        example = fn(self.packed.new_empty(0, dtype=self.dtype))
        dtype = half_for(example.dtype, self.dtype)
        if self.packed.is_meta:
            self.packed, self.dtype = fn(self.packed), dtype
            self._beside_values = [
                x if x is None else fn(x).to(x.dtype) for x in self._beside_values
            ]
        elif example.device != self.device or dtype is not self.dtype:
            self._hold(self.plain().to(example.device), dtype)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return dict(stored(self.plain()), dtype=self.dtype, training=self.training)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__init__()
        self._hold(restored(state), state["dtype"])
        self.training = state["training"]

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: x for name, x in stored(self.plain()).items()})

    def _load_from_state_dict(
        self,
        state_dict: Any,
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        own = {k.removeprefix(prefix): x for k, x in state_dict.items() if k.startswith(prefix)}
        unexpected_keys += (prefix + name for name in own if name not in NAMES)
        if not own:
            missing_keys += (prefix + name for name in NAMES[:3])
            return
        try:
            self._load(restored(own), local_metadata.get("assign_to_params_buffers", False))
        except (ValueError, NotImplementedError, Error) as error:
            error_msgs.append(f"{prefix.removesuffix('.') or 'the weight'}: {error}")

    def _load(self, plain: Plain, takes_device: bool) -> None:
        if plain.values.shape != self.shape:
            raise ValueError(
                f"its shape is {list(plain.values.shape)}; expected {list(self.shape)}"
            )
        before = self.packed
        self._hold(plain if takes_device else plain.to(self.device), self.dtype)
        if not takes_device and before.shape == self.packed.shape:
            self.packed = before.copy_(self.packed)  # where a captured graph will read it


def _copies(tensors: Any) -> list[Any]:
    return [
        x if x is None else x.detach().clone(memory_format=torch.contiguous_format) for x in tensors
    ]


torch.serialization.add_safe_globals([QuantizedWeight])
