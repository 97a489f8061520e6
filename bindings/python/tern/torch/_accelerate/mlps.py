"""MLPs, on their own and as parts of a layer."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from ..._library import lib
from .._activation import swiglu
from .._autocast import lowered
from .._checks import is_ordinary
from .._fp8_layers import fp8_mlp
from .._hooks import are_all_hooked
from .._mlp import call_mlp
from .children import activation_of, are_alike, call_product, product_of, rate_of, split, uses_fp8
from .probing import arbitrary, are_same, specimen, tokens
from .swapping import Forward, Kind


class Mlp(Kind):
    """dropout(down(activation(gate(x)) * up(x))), or with no gate, of activation(up(x))."""

    takes_fp8 = True

    def __init__(
        self,
        name: str,
        sources: str,
        inputs: tuple[str, ...],
        activation: str,
        down: str,
        dropout: str | None = None,
        is_gated: bool = True,
    ) -> None:
        """`inputs` are the gate and up, or one product for both."""
        super().__init__(name, sources)
        self.inputs, self.activation, self.down = inputs, activation, down
        self.dropout, self.is_gated = dropout, is_gated

    def read(self, module: nn.Module) -> tuple[list[Any], int, float] | None:
        """The weights and biases of gate, up and down, the activation, and the rate of dropout."""
        children = module._modules
        first, down = product_of(children[self.inputs[0]]), product_of(children[self.down])
        second = product_of(children[self.inputs[1]]) if len(self.inputs) > 1 else ()
        kind = activation_of(children[self.activation])
        rate = 0.0 if self.dropout is None else rate_of(children[self.dropout])
        if first is None or second is None or down is None or kind is None or rate is None:
            return None
        if not self.is_gated:
            return [None, None, *first, *down], kind, rate
        both = (*first, *second) if second else split(first, [first[0].shape[0] // 2] * 2)
        return [*both, *down], kind, rate

    def absorbs(self, module: nn.Module) -> tuple[str, ...]:
        return *self.inputs, self.activation, self.down, *filter(None, [self.dropout])

    def is_whole(self, module: nn.Module) -> bool:
        return self.read(module) is not None

    def _gate_and_up(self, module: nn.Module, x: Tensor) -> Any:
        products = [call_product(module, name, x) for name in self.inputs]
        return products if len(products) > 1 else products[0].chunk(2, -1)

    def agrees(self, module: nn.Module) -> bool:
        names = self.absorbs(module)
        children = {name: arbitrary(i) for i, name in enumerate(names)}
        copy, x = specimen(module, **children), tokens()
        gate, up = self._gate_and_up(copy, x) if self.is_gated else (children[names[0]](x), 1)
        out = children[self.down](children[self.activation](gate) * up)
        out = out if self.dropout is None else children[self.dropout](out)
        return set(names) <= module._modules.keys() and are_same(copy.forward(x), out)

    def replace(self, original: Forward) -> Forward:
        def forward(module: Any, *args: Any, **kwargs: Any) -> Any:
            if len(args) != 1 or kwargs or not is_ordinary(args[0]) or are_all_hooked():
                return original(module, *args, **kwargs)
            x, parts = args[0], self.read(module)
            if parts is not None and are_alike(x, parts[0]):
                if uses_fp8(module):
                    out = fp8_mlp(*lowered(x, *parts[0]), None, parts[1])
                else:
                    out = call_mlp((x, *parts[0]), None, parts[1])
                return F.dropout(out, parts[2]) if parts[2] else out
            if not self.is_gated or activation_of(module._modules[self.activation]) != lib.SILU:
                return original(module, x)
            gate, up = self._gate_and_up(module, x)
            is_ours = is_ordinary(gate) and is_ordinary(up)
            hidden = swiglu(gate, up) if is_ours else F.silu(gate) * up
            return call_product(module, self.down, hidden)

        return forward


ALL = (
    Mlp(
        "gated MLP",
        "llama.LlamaMLP mistral.MistralMLP qwen2.Qwen2MLP qwen3.Qwen3MLP"
        " gemma2.Gemma2MLP gemma3.Gemma3MLP",
        ("gate_proj", "up_proj"),
        "act_fn",
        "down_proj",
    ),
    Mlp("Phi-3's MLP", "phi3.Phi3MLP", ("gate_up_proj",), "activation_fn", "down_proj"),
    Mlp("GPT-2's MLP", "gpt2.GPT2MLP", ("c_fc",), "act", "c_proj", "dropout", is_gated=False),
)
