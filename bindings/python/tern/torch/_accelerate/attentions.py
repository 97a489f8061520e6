"""Attention modules: their products, norms and RoPE, on their own and as parts of a layer."""

import copy
import inspect
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS
from transformers.models.llama.modeling_llama import LlamaAttention

from .._checks import is_ordinary
from .._hooks import are_all_hooked, hooks_of, is_hooked
from .._rope import rope
from .children import call_product, product_of, rate_of, split
from .interface import CAPTURING, NAME, are_weights_wanted, attend
from .probing import LENGTH, SAMPLES, WIDTH, arbitrary, are_same, noise, specimen, tokens
from .sources import parameters_of
from .swapping import Forward, Kind

Keywords = dict[str, Any]
Options = Callable[[Any], Keywords]

_SEPARATE = ("q_proj", "k_proj", "v_proj")
_CACHES = ("cache", "past_key_values")  # as transformers has named it
# Whether this release hands a layer's keywords to the cache. Each module's probe checks that.
_TELLS_CACHE = ("kwargs",) in inspect.unwrap(LlamaAttention.forward).__code__.co_consts


def cache_name_in(names: tuple[str, ...]) -> str:
    return _CACHES[_CACHES[0] not in names]


def take_inputs(given: Keywords, cache_name: str) -> tuple[Any, Any, Any, Any] | None:
    """Pops the hidden states, RoPE's tables, the mask and the cache, if they are the usual sort."""
    x, cache = given.pop("hidden_states", None), given.pop(cache_name, None)
    tables, mask = given.pop("position_embeddings", None), given.pop("attention_mask", None)
    given.pop("encoder_attention_mask", None)
    is_usual = (
        is_ordinary(x)
        and x.ndim == 3
        and given.pop("encoder_hidden_states", None) is None
        and not hasattr(cache, "cross_attention_cache")
        and not (_CACHES[0] in given or _CACHES[1] in given)
    )
    return (x, tables, mask, cache) if is_usual else None


class Attention(Kind):
    takes_fp8 = True

    def __init__(
        self,
        name: str,
        sources: str,
        options: Options = lambda module: {},
        inputs: tuple[str, ...] = _SEPARATE,
        norms: str | None = None,
        output: str = "o_proj",
        dropout: str | None = None,
        rotates: bool = True,
    ) -> None:
        """`options` gives the attention function's keywords. `norms` is the layout, "by token" or
        "by head", in which q_norm and k_norm get their inputs.
        """
        super().__init__(name, sources)
        self.options, self.inputs = options, inputs
        self.norms, self.output, self.dropout, self.rotates = norms, output, dropout, rotates

    def _widths(self, module: Any) -> list[int]:
        if not self.rotates:
            return [module.split_size] * 3
        heads = module.config.num_attention_heads, *[module.num_key_value_heads] * 2
        return [count * module.head_dim for count in heads]

    def read(self, module: Any) -> tuple[list[Any], float] | None:
        """The weights and biases of q, k, v and the output, and the rate of dropout after that."""
        if is_hooked(module) and not _only_captures(module):
            return None
        children = module._modules
        tensors: list[Any] = []
        for name in (*self.inputs, self.output):
            if (product := product_of(children[name])) is None:
                return None
            is_joint = len(self.inputs) == 1 and not tensors
            tensors += split(product, self._widths(module)) if is_joint else product
        rate = 0.0 if self.dropout is None else rate_of(children[self.dropout])
        return None if rate is None else (tensors, rate)

    def function_for(self, module: Any, tables: Any) -> Any:
        """The attention function that its config names, unless the call is not for Tern."""
        if self.rotates and not _are_usual(tables):
            return None
        name = module.config._attn_implementation
        if name == NAME:
            return attend
        return None if name is None else ALL_ATTENTION_FUNCTIONS.get_interface(name, None)

    def mix(self, module: Any, function: Any, qkv: Any, mask: Any, cache: Any, rest: Any) -> Any:
        """From q, k and v by head, to the result by token and its weights."""
        q, k, v = qkv
        if cache is not None and _TELLS_CACHE:
            k, v = cache.update(k, v, module.layer_idx, kwargs=rest)
        elif cache is not None:
            k, v = cache.update(k, v, module.layer_idx)
        rate = 0.0
        if module.training:
            rate = module.attention_dropout if self.rotates else module.attn_dropout.p
        options = self.options(module)
        return function(
            module, q, k, v, mask, dropout=rate, scaling=module.scaling, **options, **rest
        )

    def _in_turn(self, module: Any, function: Any, rotate: Any, inputs: Any, rest: Any) -> Any:
        x, tables, mask, cache = inputs
        products = [call_product(module, name, x) for name in self.inputs]
        if len(products) == 1:
            products = products[0].split(self._widths(module), -1)
        q, k, v = (one.unflatten(-1, (-1, module.head_dim)) for one in products)
        if self.norms == "by token":
            q, k = module.q_norm(q), module.k_norm(k)
        q, k, v = (one.transpose(1, 2) for one in (q, k, v))
        if self.norms == "by head":
            q, k = module.q_norm(q), module.k_norm(k)
        if self.rotates:
            cos, sin = (table.unsqueeze(1) for table in tables)
            q, k = rotate(q, cos, sin), rotate(k, cos, sin)
        mixed, weights = self.mix(module, function, (q, k, v), mask, cache, rest)
        out = call_product(module, self.output, mixed.flatten(2).contiguous())
        return out if self.dropout is None else getattr(module, self.dropout)(out), weights

    def replace(self, original: Forward) -> Forward:
        names = parameters_of(original)
        cache_name = cache_name_in(names)

        def forward(module: Any, *args: Any, **kwargs: Any) -> Any:
            rest = dict(zip(names, args, strict=False), **kwargs)
            inputs = take_inputs(rest, cache_name)
            function = None if inputs is None else self.function_for(module, inputs[1])
            if function is None or are_all_hooked():
                return original(module, *args, **kwargs)
            return self._in_turn(module, function, _rotate, inputs, rest)

        return forward

    def agrees(self, module: Any) -> bool:
        """Tables narrower than a head must rotate its first channels, or be an error."""
        if getattr(module, "is_cross_attention", False):
            return False
        with suppress(RuntimeError):
            if not self._agrees_with(module, module.head_dim // 4 * 2):
                return False
        return self._agrees_with(module, module.head_dim)

    def _agrees_with(self, module: Any, rotated: int) -> bool:
        is_joint = len(self.inputs) == 1
        width = sum(self._widths(module)) if is_joint else 2 * module.head_dim
        widths = dict.fromkeys(self.inputs, width) | {self.output: WIDTH}
        names = [*widths, *["q_norm", "k_norm"] * bool(self.norms), *filter(None, [self.dropout])]
        children = {name: arbitrary(i, widths.get(name)) for i, name in enumerate(names)}
        subject, calls = specimen(module, **children), []
        vars(subject)["config"] = copy.copy(module.config)
        subject.config._attn_implementation_internal = name = f"tern_probe_{id(subject)}"

        def function(_: object, q: Tensor, *args: Any, **options: Any) -> Any:
            calls.append((q, *args, options))
            return q.transpose(1, 2).contiguous(), "weights"

        def update(k: Tensor, v: Tensor, *args: Any, **options: Any) -> Any:
            calls.append((k, v, *args, options))
            return v, k

        tables = tuple(noise(2, SAMPLES, LENGTH, rotated))
        inputs = x, _, mask, cache = tokens(), tables, "mask", SimpleNamespace(update=update)
        given = {cache_name_in(parameters_of(type(module).forward)): cache, "attention_mask": mask}
        given |= {"position_embeddings": tables} if self.rotates else {}
        ALL_ATTENTION_FUNCTIONS[name] = function
        try:
            theirs = subject.forward(x, **given, other=1)
        finally:
            del ALL_ATTENTION_FUNCTIONS[name]
        ours = self._in_turn(subject, function, _rotate_plainly, inputs, {"other": 1})
        is_complete = set(names) <= module._modules.keys()
        return is_complete and are_same((theirs, calls[:2]), (ours, calls[2:]))


def _only_captures(module: nn.Module) -> bool:
    """transformers leaves such hooks behind once it has been asked for any hidden states."""
    if "forward" in module.__dict__ or are_weights_wanted(module):
        return False
    return all(getattr(hook, "__module__", None) == CAPTURING for hook in hooks_of(module))


def _are_usual(tables: Any) -> bool:
    if type(tables) is not tuple or len(tables) != 2:
        return False
    cos, sin = tables
    is_constant = is_ordinary(cos) and is_ordinary(sin)
    is_constant = is_constant and not (cos.requires_grad or sin.requires_grad)
    return is_constant and cos.ndim == 3 and cos.dtype is sin.dtype


def _rotate_plainly(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    head, rest = x[..., : cos.shape[-1]], x[..., cos.shape[-1] :]
    first, second = head.chunk(2, -1)
    return torch.cat([head * cos + torch.cat([-second, first], -1) * sin, rest], -1)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return rope(x, cos, sin) if is_ordinary(x) else _rotate_plainly(x, cos, sin)


def _own_window(module: Any) -> Keywords:
    return {"sliding_window": module.sliding_window}


def _models_window(module: Any) -> Keywords:
    return {"sliding_window": getattr(module.config, "sliding_window", None)}


def _window_and_cap(module: Any) -> Keywords:
    return {"sliding_window": module.sliding_window, "softcap": module.attn_logit_softcapping}


_GPT2: Keywords = dict(inputs=("c_attn",), output="c_proj", dropout="resid_dropout", rotates=False)

ALL = (
    Attention("Llama's attention", "llama.LlamaAttention"),
    Attention("Mistral's attention", "mistral.MistralAttention", _models_window),
    Attention("Qwen 2's attention", "qwen2.Qwen2Attention", _own_window),
    Attention("Qwen 3's attention", "qwen3.Qwen3Attention", _own_window, norms="by token"),
    Attention("Gemma 2's attention", "gemma2.Gemma2Attention", _window_and_cap),
    Attention("Gemma 3's attention", "gemma3.Gemma3Attention", _own_window, norms="by head"),
    Attention("Phi-3's attention", "phi3.Phi3Attention", _models_window, ("qkv_proj",)),
    Attention("GPT-2's attention", "gpt2.GPT2Attention", **_GPT2),
)
