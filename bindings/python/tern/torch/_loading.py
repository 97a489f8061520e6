"""Loads a quantised checkpoint into a model of transformers, which needs none of its libraries."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .._library import Error
from ._checks import FLOATS, refuse
from ._plain_weight import Plain, restored
from ._quantized_models import OWN_CONFIG, install, mark, names_of_weights, weight_of
from ._quantized_weight import QuantizedWeight, half_for
from ._weight_formats import MARKS, UNUSED, import_weight

Weights = dict[str, Any]
"""Tensors and quantised weights, by their names in the model."""

_MIXTRAL = {"block_sparse_moe": "mlp", "w1": "gate_proj", "w3": "up_proj", "w2": "down_proj"}
_NEVER_READ = r"rotary_emb\.inv_freq$|\.attn\.(masked_)?bias$"  # buffers of older releases
_MOST_NAMED = 4


def load_quantized(
    name: str | os.PathLike[str],
    *,
    device: torch.device | str | int | None = None,
    dtype: torch.dtype | None = None,
) -> Any:
    """A causal language model, from a folder or the hub, whose quantised weights are Tern's.

    It reads what `import_weight` does, and what save_pretrained writes of a model that has Tern's.
    """
    import transformers
    from huggingface_hub import snapshot_download

    if not os.path.isdir(name) and isinstance(name, str) and not name.startswith((".", "/", "~")):
        name = snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])
    folder = Path(name).expanduser()
    if not (folder / "config.json").is_file():
        raise FileNotFoundError(f"{folder} has no config.json")
    config = transformers.AutoConfig.from_pretrained(folder)
    scheme = vars(config).pop("quantization_config", None) or OWN_CONFIG
    dtype = dtype or config.dtype or torch.bfloat16
    refuse(dtype not in FLOATS, f"a model of {dtype}")
    device = torch.empty(0, device=device).device
    weights = _imported(_tensors_in(folder), scheme, device, dtype)
    if not any(isinstance(weight, QuantizedWeight) for weight in weights.values()):
        raise ValueError(
            f"{folder} has no quantised weight that Tern reads, and its quant_method is"
            f" {scheme.get('quant_method')!r}; see from_pretrained and quantize_model"
        )
    if "lm_head.weight" in weights:
        config.tie_word_embeddings = False
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
    _fill(model, _renamed(weights, model), device)
    if (folder / "generation_config.json").is_file():
        model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    mark(model)
    return model.eval()


@contextmanager
def _naming(what: object) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except (ValueError, NotImplementedError, Error, SafetensorError) as error:
        error.args = (f"{what}: {error}",)
        raise


def _tensors_in(folder: Path) -> dict[str, Tensor]:
    from safetensors.torch import load_file

    index, files = folder / "model.safetensors.index.json", ["model.safetensors"]
    tensors: dict[str, Tensor] = {}
    if not (folder / files[0]).is_file() and index.is_file():
        with _naming(index):
            files = sorted(set(json.loads(index.read_bytes()).get("weight_map", {}).values()))
    for file in files:
        with _naming(folder / file):
            tensors |= load_file(folder / file)
    return tensors


def _imported(tensors: Weights, scheme: Any, device: torch.device, dtype: torch.dtype) -> Weights:
    layers: dict[str, Weights] = defaultdict(dict)
    for key, tensor in tensors.items():
        layer, _, name = key.rpartition(".")
        if name not in UNUSED and not re.search(_NEVER_READ, key):
            layers[layer][name] = tensor
    weights: Weights = {}
    for layer, own in layers.items():
        with _naming(layer):
            if scheme == OWN_CONFIG and "format" in own:
                plain = restored(own).to(device)
                weights[layer] = QuantizedWeight(plain, half_for(dtype, plain.scale.dtype))
                continue
            if MARKS & own.keys():
                moved = {name: x.to(device) for name, x in own.items()}
                weight = import_weight(moved, scheme, dtype)
                own = {"weight": weight} | ({"bias": own["bias"]} if "bias" in own else {})
        weights |= {f"{layer}.{name}": x for name, x in own.items()}
    return weights


def _renamed(weights: Weights, model: nn.Module) -> Weights:
    """Checkpoints hold each expert's layers apart, and transformers stacks them."""
    if any(".block_sparse_moe." in key for key in weights):
        for key in list(weights):
            weights[".".join(_MIXTRAL.get(part, part) for part in key.split("."))] = weights.pop(
                key
            )
    for path, module in model.named_modules():
        if len(names_of_weights(module)) < 2 or f"{path}.0.down_proj.weight" not in weights:
            continue
        for name, layers in (
            ("gate_up_proj", ("gate_proj", "up_proj")),
            ("down_proj", ("down_proj",)),
        ):
            count = len(getattr(module, name))
            keys = [f"{path}.{i}.{layer}" for i in range(count) for layer in layers]
            _refuse_names("lacks", [key for key in keys if f"{key}.weight" not in weights])
            with _naming(f"{path}.{name}"):
                weights[f"{path}.{name}"] = _stacked(
                    [weights.pop(f"{k}.weight") for k in keys], count
                )
    return weights


def _stacked(parts: list[Any], count: int) -> Any:
    """Their outputs, end to end, as those of `count` weights."""
    if all(isinstance(part, Tensor) for part in parts):
        return torch.cat(parts).unflatten(0, (count, -1))
    forms = {None if isinstance(p, Tensor) else (p.kind, p.group, p.shape) for p in parts}
    refuse(len(forms) > 1, "experts that are not all quantised alike")
    plains: list[Plain] = [part.plain() for part in parts]
    refuse(
        any(p.group_index is not None for p in plains), "experts with reordered inputs (desc_act)"
    )
    outputs = parts[0].shape[0]

    def joined(tensors: list[Tensor]) -> Tensor:
        """Gate's last block of outputs mustn't take in any of up's."""
        rows = len(tensors[0])
        if rows != outputs and len(parts) > count and rows * 128 != outputs:
            tensors = [
                x.repeat_interleave(outputs if rows == 1 else 128, 0)[:outputs] for x in tensors
            ]
        return torch.cat(tensors).unflatten(0, (count, -1))

    zero_point = None
    if any(p.zero_point is not None for p in plains):
        zeros = torch.zeros_like(plains[0].scale, dtype=torch.int8)
        zero_point = joined([zeros if p.zero_point is None else p.zero_point for p in plains])
    values, scale = joined([p.values for p in plains]), joined([p.scale for p in plains])
    return QuantizedWeight(Plain(*plains[0][:2], values, scale, zero_point), parts[0].dtype)


def _refuse_names(what: str, names: list[str]) -> None:
    if names:
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        raise ValueError(f"the checkpoint {what} {', '.join(names[:_MOST_NAMED])}{more}")


def _fill(model: Any, weights: Weights, device: torch.device) -> None:
    """The model is on meta, and never gets room for the weights that are quantised."""
    expected = model.state_dict(keep_vars=True)
    for key in [key for key in weights if key not in expected]:
        is_unused = any(re.search(p, key) for p in model._keys_to_ignore_on_load_unexpected or ())
        # GPTQ's writers give every layer a bias, of zeros if it had none.
        if is_unused or (key.endswith(".bias") and not weights[key].any()):
            del weights[key]
    given = {id(expected[key]) for key in weights if key in expected}  # a tied head counts too
    _refuse_names("has, but the model lacks,", [key for key in weights if key not in expected])
    _refuse_names("lacks", [key for key, x in expected.items() if id(x) not in given])
    installs = []
    for key, weight in list(weights.items()):
        path, _, name = key.rpartition(".")
        module = model.get_submodule(path)
        if isinstance(weight, Tensor):
            if weight.dtype.itemsize == 1 and weight.dtype is not expected[key].dtype:
                raise ValueError(f"{key} is {weight.dtype}, but has no scale")
        elif name not in names_of_weights(module):  # as a router
            weights[key] = weight.dequantize()
        elif weight.shape != (shape := weight_of(module, name).shape):
            raise ValueError(f"{key} has shape {list(weight.shape)}; expected {list(shape)}")
        else:
            setattr(module, name, nn.Parameter(expected[key].new_empty([1] * weight.ndim)))
            installs.append((module, name, weights.pop(key)))
    model.to_empty(device=device)
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        model.init_weights()  # for the buffers that no checkpoint holds, and to tie the head
    model.load_state_dict(weights, strict=False)
    for one in installs:
        install(*one)
