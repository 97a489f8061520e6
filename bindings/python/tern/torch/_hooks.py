"""Whether a call of a module does more than its class's forward, and so can't be left out."""

from torch import nn
from torch.nn.modules import module as every


def is_hooked(module: nn.Module) -> bool:
    return bool(
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_pre_hooks
        or module._backward_hooks
        or "forward" in module.__dict__
    )


def hooks_of(module: nn.Module) -> list[object]:
    forward = [*module._forward_pre_hooks.values(), *module._forward_hooks.values()]
    return [*forward, *module._backward_pre_hooks.values(), *module._backward_hooks.values()]


def are_all_hooked() -> bool:
    return bool(
        every._global_forward_pre_hooks
        or every._global_forward_hooks
        or every._global_backward_pre_hooks
        or every._global_backward_hooks
    )
