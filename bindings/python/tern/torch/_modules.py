"""The functions as modules. One that has a twin in torch.nn is a subclass of it."""

from typing import Any

from torch import Tensor, nn

from ._activation import activate, gelu, kind_of, silu, swiglu
from ._checks import refuse
from ._cross_entropy import cross_entropy, reduction_of
from ._hooks import are_all_hooked, is_hooked
from ._linear import linear
from ._linear_cross_entropy import linear_cross_entropy
from ._mlp import gated_mlp, mlp
from ._norm import add_layer_norm, add_rms_norm, layer_norm, rms_norm
from ._softmax import softmax


class Linear(nn.Linear):
    """Takes `linear`'s activation, and its gate and residual."""

    def __init__(self, *arguments: Any, activation: str | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        kind_of(activation)
        self.activation = activation

    def forward(
        self, input: Tensor, *, gate: Tensor | None = None, residual: Tensor | None = None
    ) -> Tensor:
        return linear(
            input, self.weight, self.bias, activation=self.activation, gate=gate, residual=residual
        )

    def extra_repr(self) -> str:
        own = "" if self.activation is None else f", activation={self.activation!r}"
        return f"{super().extra_repr()}{own}"


class QuantizedLinear(nn.Linear):
    """What a linear layer becomes once its weight is a QuantizedWeight."""

    __module__ = "tern.torch"  # as pickles name it

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class LayerNorm(nn.LayerNorm):
    """With a residual, it normalizes the sum, and gives that too."""

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Any:
        if residual is not None and _is_over_last_axis(self, input, residual):
            return add_layer_norm(input, residual, self.weight, self.bias, self.eps)
        total = input if residual is None else input + residual
        out = layer_norm(total, self.normalized_shape, self.weight, self.bias, self.eps)
        return out if residual is None else (out, total)


class RMSNorm(nn.RMSNorm):
    """With a residual, it normalizes the sum, and gives that too."""

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Any:
        if residual is not None and _is_over_last_axis(self, x, residual):
            return add_rms_norm(x, residual, self.weight, self.eps)
        total = x if residual is None else x + residual
        out = rms_norm(total, self.normalized_shape, self.weight, self.eps)
        return out if residual is None else (out, total)


def _is_over_last_axis(norm: nn.Module, x: Tensor, residual: Tensor) -> bool:
    shape = x.shape
    return bool(shape == residual.shape and norm.normalized_shape == tuple(shape)[-1:])


class GELU(nn.GELU):
    def forward(self, input: Tensor) -> Tensor:
        return gelu(input, self.approximate)


class SiLU(nn.SiLU):
    def forward(self, input: Tensor) -> Tensor:
        return silu(input, self.inplace)


class SwiGLU(nn.Module):
    def forward(self, gate: Tensor, up: Tensor) -> Tensor:
        return swiglu(gate, up)


class Softmax(nn.Softmax):
    def forward(self, input: Tensor) -> Tensor:
        return softmax(input, self.dim)


class CrossEntropyLoss(nn.CrossEntropyLoss):
    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class LinearCrossEntropyLoss(nn.Module):
    """Its layer is `linear`, as in PyTorch's module of this name."""

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        bias: bool = False,
        device: Any = None,
        dtype: Any = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        softcap: float | None = None,
        z_loss: float = 0.0,
    ) -> None:
        super().__init__()
        reduction_of(reduction)
        self.register_buffer("weight", weight)
        self.linear = Linear(in_features, num_classes, bias, device, dtype)
        self.reduction, self.ignore_index = reduction, ignore_index
        self.label_smoothing, self.softcap, self.z_loss = label_smoothing, softcap, z_loss

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        refuse(not is_bare(self.linear), "a hook or an adapter on LinearCrossEntropyLoss.linear")
        return linear_cross_entropy(
            input,
            self.linear.weight,
            target,
            linear_bias=self.linear.bias,
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
            softcap=self.softcap,
            z_loss=self.z_loss,
        )


class _Layers(nn.Module):
    """What the MLPs share. `options` are those of each Linear, such as its device and dtype."""

    def __init__(
        self, activation: str | None, sizes: dict[str, tuple[int, int]], **options: Any
    ) -> None:
        super().__init__()
        kind_of(activation)
        self.activation = activation
        for name, size in sizes.items():
            self.add_module(name, Linear(*size, **options))

    def extra_repr(self) -> str:
        return f"activation={self.activation!r}"


class MLP(_Layers):
    """down_proj(activation(up_proj(input))) + residual"""

    def __init__(
        self,
        features: int,
        hidden_features: int,
        activation: str | None = "gelu",
        bias: bool = True,
        **options: Any,
    ) -> None:
        up, down = (features, hidden_features), (hidden_features, features)
        super().__init__(activation, dict(up_proj=up, down_proj=down), bias=bias, **options)

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        up, down = self.up_proj, self.down_proj
        if not (is_bare(up) and is_bare(down)):
            return _plus(down(activate(up(input), self.activation)), residual)
        return mlp(
            input,
            up.weight,
            down.weight,
            self.activation,
            up_bias=up.bias,
            down_bias=down.bias,
            residual=residual,
        )


class GatedMLP(_Layers):
    """down_proj(activation(gate_proj(input)) * up_proj(input)) + residual, with Llama's names."""

    def __init__(
        self,
        features: int,
        hidden_features: int,
        activation: str | None = "silu",
        bias: bool = False,
        **options: Any,
    ) -> None:
        up, down = (features, hidden_features), (hidden_features, features)
        sizes = dict(gate_proj=up, up_proj=up, down_proj=down)
        super().__init__(activation, sizes, bias=bias, **options)

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        gate, up, down = self.gate_proj, self.up_proj, self.down_proj
        if not (is_bare(gate) and is_bare(up) and is_bare(down)):
            return _plus(down(activate(gate(input), self.activation) * up(input)), residual)
        return gated_mlp(
            input,
            gate.weight,
            up.weight,
            down.weight,
            self.activation,
            gate_bias=gate.bias,
            up_bias=up.bias,
            down_bias=down.bias,
            residual=residual,
        )


def is_bare(layer: nn.Module) -> bool:
    """Whether calling it would do nothing but its product. An adapter or a hook must be called."""
    is_linear = type(layer) is nn.Linear or (type(layer) is Linear and layer.activation is None)
    return is_linear and not (is_hooked(layer) or are_all_hooked())


def _plus(x: Tensor, residual: Tensor | None) -> Tensor:
    return x if residual is None else x + residual
