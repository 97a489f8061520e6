"""A decoder layer as two ops, one on either side of attention."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn

from .._attention_ops import draw_for
from .._autocast import is_any_autocast, lowered
from .._hooks import are_all_hooked, is_hooked
from .after_attention import after_attention
from .attentions import Attention, cache_name_in, take_inputs
from .before_attention import before_attention
from .children import are_alike, rate_of
from .mlps import Mlp
from .norms import read_norms
from .probing import arbitrary, are_same, specimen, tokens
from .rehearsal import is_new, rehearse
from .sources import parameters_of
from .steps import LAYER_NORM
from .swapping import KINDS, Forward, Kind


class Parts(NamedTuple):
    products: list[Any]
    """The weights and biases of q, k, v, the output, gate, up and down."""
    norms: list[Any]
    """Those of the two branches' norms, q's and k's, and the two that finish the branches."""
    head_width: int
    rates: tuple[float, float]
    activation: int
    style: int
    epsilon: float


def _run(parts: Parts, x: Tensor, tables: Any, mix: Callable[[Any], Any]) -> Tensor:
    products, norms, head_width, rates, activation, style, epsilon = parts
    q, k, v, residual = before_attention(
        x, *norms[:2], *products[:6], norms[4], norms[6], *tables, head_width, style, epsilon
    )
    mixed = mix((q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)))
    return after_attention(
        mixed if mixed.dtype is q.dtype else mixed.to(q.dtype),
        x if residual is None else residual,
        *products[6:8],
        *norms[2:4],
        *products[8:],
        norms[8],
        norms[10],
        draw_for(rates[0] or rates[1], x),
        *rates,
        activation,
        style,
        epsilon,
    )


class Layer(Kind):
    """x + finish(attention(norm(x))), and then the same with the MLP."""

    def __init__(
        self,
        name: str,
        sources: str,
        norms: tuple[str, str],
        attention: str = "self_attn",
        last_norms: tuple[str, ...] = (),
        dropouts: tuple[str, ...] = (),
    ) -> None:
        """The branches finish with `last_norms`, or `dropouts`, or neither."""
        super().__init__(name, sources)
        self.norms, self.attention = norms, attention
        self.last_norms, self.dropouts = last_norms, dropouts

    def read(self, layer: nn.Module) -> Parts | None:
        children = layer._modules
        attention, mlp = children[self.attention], children["mlp"]
        of_attention, of_mlp = KINDS.get(type(attention)), KINDS.get(type(mlp))
        if not (isinstance(of_attention, Attention) and isinstance(of_mlp, Mlp)):
            return None
        first, second = of_attention.read(attention), of_mlp.read(mlp)
        if first is None or second is None or is_hooked(mlp) or are_all_hooked():
            return None
        modules = [children[self.norms[0]], children[self.norms[1]], None, None, None, None]
        if of_attention.norms:
            modules[2:4] = attention._modules["q_norm"], attention._modules["k_norm"]
        if self.last_norms:
            modules[4:] = children[self.last_norms[0]], children[self.last_norms[1]]
        if (norms := read_norms(modules)) is None:
            return None
        rates: Any = first[1], second[2]
        is_doubly_finished = (rates[0] or rates[1]) and (self.last_norms or self.dropouts)
        if is_doubly_finished or (
            norms[1] == LAYER_NORM and (of_attention.norms or self.last_norms)
        ):
            return None
        if self.dropouts:
            rates = rate_of(children[self.dropouts[0]]), rate_of(children[self.dropouts[1]])
            if rates[0] is None or rates[1] is None:
                return None
        products = first[0] + second[0]
        return Parts(products, norms[0], attention.head_dim, rates, second[1], norms[1], norms[2])

    def absorbs(self, module: nn.Module) -> tuple[str, ...]:
        return self.attention, "mlp", *self.norms, *self.last_norms, *self.dropouts

    def is_whole(self, module: nn.Module) -> bool:
        return self.read(module) is not None

    def _fused(self, layer: nn.Module, inputs: Any, rest: dict[str, Any]) -> Tensor | None:
        x, tables, mask, cache = inputs
        parts = None if rest.get("output_attentions") else self.read(layer)
        if parts is None or not are_alike(x, parts.products + parts.norms):
            return None
        attention = layer._modules[self.attention]
        kind = KINDS[type(attention)]
        if (function := kind.function_for(attention, tables)) is None:
            return None
        if is_any_autocast():
            parts = Parts(lowered(*parts.products), *parts[1:])
        tables = tables if kind.rotates else (None, None)

        def mix(cache: Any, qkv: Any) -> Any:
            return kind.mix(attention, function, qkv, mask, cache, rest)[0]

        if is_new(x, parts):
            rehearse(_run, parts, x, tables, partial(mix, None), function, mask)
        return _run(parts, x, tables, partial(mix, cache))

    def replace(self, original: Forward) -> Forward:
        names = parameters_of(original)
        cache_name = cache_name_in(names)

        def forward(layer: Any, *args: Any, **kwargs: Any) -> Any:
            rest = dict(zip(names, args, strict=False), **kwargs)
            inputs = take_inputs(rest, cache_name)
            out = None if inputs is None else self._fused(layer, inputs, rest)
            return original(layer, *args, **kwargs) if out is None else out

        return forward

    def agrees(self, module: nn.Module) -> bool:
        finishes = self.last_norms or self.dropouts
        names = self.absorbs(module)
        f = {name: arbitrary(i) for i, name in enumerate(names)}
        parameters = parameters_of(type(module).forward)
        passed = {"attention_mask", "position_embeddings", cache_name_in(parameters)}
        given = {name: name for name in passed.intersection(parameters) | {"other"}}

        def attention(hidden_states: Tensor, **keywords: Any) -> Any:
            has_all = all(keywords.get(name) == name for name in given)
            return f[self.attention](hidden_states) if has_all else None, None

        expected = x = tokens()
        for i, branch in enumerate((self.attention, "mlp")):
            result = f[branch](f[self.norms[i]](expected))
            expected = expected + (f[finishes[i]](result) if finishes else result)
        actual = specimen(module, **f | {self.attention: attention}).forward(x, **given)
        return set(names) <= module._modules.keys() and are_same(expected, actual)


_NORMS = "input_layernorm", "post_attention_layernorm"

ALL = (
    Layer(
        "Llama's layer",
        "llama.LlamaDecoderLayer mistral.MistralDecoderLayer qwen2.Qwen2DecoderLayer"
        " qwen3.Qwen3DecoderLayer",
        _NORMS,
    ),
    Layer(
        "Gemma's layer",
        "gemma2.Gemma2DecoderLayer gemma3.Gemma3DecoderLayer",
        ("input_layernorm", "pre_feedforward_layernorm"),
        last_norms=("post_attention_layernorm", "post_feedforward_layernorm"),
    ),
    Layer(
        "Phi-3's layer",
        "phi3.Phi3DecoderLayer",
        _NORMS,
        dropouts=("resid_attn_dropout", "resid_mlp_dropout"),
    ),
    Layer("GPT-2's layer", "gpt2.GPT2Block", ("ln_1", "ln_2"), "attn"),
)
