"""Says what is Tern's in a model as it now stands, and why the rest is not."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from torch import nn

from .._hooks import are_all_hooked, is_hooked
from .._quantized_weight import QuantizedWeight
from .recognition import Unknown, recognise
from .sources import has_transformers
from .swapping import FP8_MARK, KINDS, Kind, kind_of


@dataclass
class Report:
    """Keys are names as `named_modules` gives them. A model of transformers also has keys for
    what is not a module: "(attention)" and "(padding)", after its own name.
    """

    replaced: dict[str, str]
    """With what."""
    left: dict[str, str]
    """Why. A module that is left with all its parts stands for them."""

    def __str__(self) -> str:
        lines = []
        for title, entries in ("Replaced", self.replaced), ("Left to PyTorch", self.left):
            rows = Counter((_pattern(name), text) for name, text in entries.items())
            width = max((len(name) for name, _ in rows), default=0)
            lines += [f"{title}:"] * bool(rows)
            lines += (f"{count:5}  {name:{width}}  {text}" for (name, text), count in rows.items())
        return "\n".join(lines)


def _pattern(name: str) -> str:
    return re.sub(r"(?<![^.])\d+(?![^.])", "*", name) or "(the model)"


def acceleration_report(model: nn.Module) -> Report:
    """What `accelerate` has replaced, what it has left, and why. Print it."""
    report = Report({}, {})
    for name, is_replaced, text in (*_of_transformers(model), *_of_modules(model, "", None)):
        (report.replaced if is_replaced else report.left)[name] = text
    return report


Entries = Iterator[tuple[str, bool, str]]


def _of_modules(module: nn.Module, name: str, within: str | None) -> Entries:
    """`within` is the kind of the module that does this one's work, if any does."""
    kind = kind_of(module)
    if within is not None:
        yield name, True, f"part of {within}"
    elif isinstance(weight := module._modules.get("weight", module), QuantizedWeight):
        yield name, True, f"product with {weight.kind} weights"
    elif kind is None:
        if type(module).forward is not nn.Module.forward or not _has_any(module):
            yield name, False, _why_left(module)
    elif kind.is_whole(module):
        yield name, True, kind.name + _note_fp8(module, kind)
    else:
        yield (
            name,
            False,
            f"it calls its parts in turn, as {_obstacle(module, kind)}",
        )
    if within is None and not _has_any(module):
        return
    absorbed = kind.absorbs(module) if kind is not None and kind.is_whole(module) else ()
    for child_name, child in module.named_children():
        owner = within or (kind.name if kind and child_name in absorbed else None)
        yield from _of_modules(child, f"{name}.{child_name}" if name else child_name, owner)


def _note_fp8(module: nn.Module, kind: Kind) -> str:
    if FP8_MARK in vars(module):
        return ", in fp8"
    parts = [name for name in kind.absorbs(module) if FP8_MARK in vars(getattr(module, name))]
    return f", with {' and '.join(parts)} in fp8" if parts else ""


def _has_any(module: nn.Module) -> bool:
    return any(map(kind_of, module.modules()))


def _why_left(module: nn.Module) -> str:
    if type(module) in (nn.Linear, nn.Embedding):
        return "it has nothing to be fused with"
    why = recognise(module)
    return str(why) if isinstance(why, Unknown) else "accelerate has not seen it"


def _obstacle(module: nn.Module, kind: Kind) -> str:
    from .children import ACTIVATIONS, PRODUCTS

    if own := kind.obstacle(module):
        return own
    if are_all_hooked():
        return "every module has a hook"
    names = kind.absorbs(module)
    parts = (part for name in names for part in getattr(module, name).named_modules(prefix=name))
    for name, part in parts:
        if (of_part := kind_of(part)) and (own := of_part.obstacle(part)):
            return own
        if isinstance(part._modules.get("weight", part), QuantizedWeight):
            return f"{name} is quantised"
        if is_hooked(part):
            return f"{name} has a hook"
        if type(part) not in (*KINDS, *PRODUCTS, *ACTIVATIONS, nn.Dropout):
            return f"{name} is a {type(part).__module__}.{type(part).__name__}"
    return "their weights or options are not ones that Tern fuses"


def _of_transformers(root: nn.Module) -> Entries:
    if not has_transformers():
        return
    from .heads import LanguageModel
    from .interface import NAME, outermost, why_not
    from .padding import why_not_skip

    for name, model in outermost(root):
        if model.config._attn_implementation == NAME:
            yield f"{name}(attention)", True, "Tern's attention"
        else:
            yield f"{name}(attention)", False, why_not(model) or "accelerate has not seen it"
        kind = kind_of(model)
        is_ours = isinstance(kind, LanguageModel) and kind.is_whole(model)
        why = why_not_skip(model) if is_ours else "the head and its loss are not Tern's"
        yield f"{name}(padding)", why is None, why or "skipped in training"
