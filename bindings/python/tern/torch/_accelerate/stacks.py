"""The models without a head that are known to do nothing but embed, mask and call their layers."""

import functools
from typing import Any

from torch import nn

from .sources import has_source

_SOURCES = """llama.LlamaModel mistral.MistralModel qwen2.Qwen2Model qwen3.Qwen3Model phi3.Phi3Model
    gemma2.Gemma2Model gemma3.Gemma3TextModel gpt2.GPT2Model mixtral.MixtralModel
    qwen3_moe.Qwen3MoeModel"""


@functools.cache
def _is_known(kind: Any) -> bool:
    return has_source(kind, _SOURCES.split())


def is_known_stack(module: nn.Module) -> bool:
    kind: Any = type(module)
    return _is_known(kind)
