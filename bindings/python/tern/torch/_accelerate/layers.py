"""A decoder layer as two ops, one on either side of attention."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor, nn

from .._attention_ops import draw_for
from .._autocast import is_any_autocast, lowered
from .._hooks import are_all_hooked, is_hooked
from .after_attention import after_attention
from .attentions import Attention, cache_name_in, take_inputs
from .before_attention import before_attention
from .children import are_alike, rate_of, uses_fp8
from .in_steps import Parts, after_attention_in_steps
from .mixtures import Mixture
from .mlps import Mlp
from .norms import read_norms
from .probing import arbitrary, are_same, specimen, tokens
from .rehearsal import is_new, rehearse
from .sources import parameters_of
from .steps import LAYER_NORM
from .swapping import KINDS, Forward, Kind


def _run(
    parts: Parts, x: Tensor, tables: Any, mix: Callable[[Any], Any], router: Any = None
) -> Tensor:
    products, norms, head_width, rates, activation, style, epsilon, is_fp8, routing = parts
    options = head_width, style, epsilon, is_fp8
    q, k, v, residual = before_attention(
        x, *norms[:2], *products[:6], norms[4], norms[6], *tables, *options
    )
    mixed = mix((q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)))
    mixed = mixed if mixed.dtype is q.dtype else mixed.to(q.dtype)
    residual = x if residual is None else residual
    if is_fp8 or routing is not None:
        return after_attention_in_steps(parts, mixed, residual, router)
    return after_attention(
        mixed,
        residual,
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
        if not (isinstance(of_attention, Attention) and isinstance(of_mlp, (Mlp, Mixture))):
            return None
        first = of_attention.read(attention)
        second: Any = of_mlp.read(mlp)
        if first is None or second is None or is_hooked(mlp) or are_all_hooked():
            return None
        modules = [children[self.norms[0]], children[self.norms[1]], None, None, None, None]
        if of_attention.norms:
            modules[2:4] = attention._modules["q_norm"], attention._modules["k_norm"]
        if self.last_norms:
            modules[4:] = children[self.last_norms[0]], children[self.last_norms[1]]
        if (norms := read_norms(modules)) is None:
            return None
        is_fp8, routing = uses_fp8(attention), second[2] if isinstance(of_mlp, Mixture) else None
        if routing is None and uses_fp8(mlp) != is_fp8:
            return None
        rates: Any = first[1], second[2] if routing is None else 0.0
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
        options = attention.head_dim, rates, second[1], norms[1], norms[2], is_fp8, routing
        return Parts(products, norms[0], *options)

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
        router = None if parts.routing is None else layer._modules["mlp"]._modules["gate"]
        is_called = router is not None and is_hooked(router)
        return _run(parts, x, tables, partial(mix, cache), router if is_called else None)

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
        " qwen3.Qwen3DecoderLayer mixtral.MixtralDecoderLayer qwen3_moe.Qwen3MoeDecoderLayer",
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
