"""A module gives what its twin in torch.nn gives, from the same state_dict."""

import copy

import pytest
import torch
from torch import nn

import tern.torch as T
import twins
from support import DEVICE, Recorder, assert_all_near, integers, leaf, result_and_gradients

TWINS = {
    "Linear": (32, 8),
    "LayerNorm": (32, 1e-2),
    "RMSNorm": (32, 1e-2),
    "GELU": ("tanh",),
    "SiLU": (),
    "Softmax": (0,),
    "CrossEntropyLoss": (None, None, 1, None, "sum", 0.1),
}


def shaken(module):
    for p in module.parameters():
        nn.init.normal_(p, std=0.3)
    return module.to(DEVICE)


def everything(function, module, *inputs):
    return result_and_gradients(lambda *_: function(*inputs), [*inputs, *module.parameters()])


@pytest.mark.parametrize("name", TWINS)
def test_module_stands_in_for_its_twin(name):
    ours, theirs = (shaken(getattr(kinds, name)(*TWINS[name])) for kinds in (T, nn))
    ours.load_state_dict(theirs.state_dict())
    assert isinstance(ours, type(theirs)) and repr(ours) == repr(theirs)
    inputs = [leaf(4, 32), *([integers([3, 1, 0, 31])] if name == "CrossEntropyLoss" else [])]
    with Recorder() as recorder:
        ours(*inputs)
    assert {op.namespace for op, _ in recorder.calls if not op.is_view} == {"tern"}
    assert_all_near(everything(ours, ours, *inputs), everything(theirs, theirs, *inputs))


@pytest.mark.parametrize("name", ["LayerNorm", "RMSNorm"])
@pytest.mark.parametrize(
    ("shape", "of_residual"), [(32, (2, 4, 32)), (32, (32,)), ((4, 32), (2, 4, 32))]
)
def test_norm_adds_a_residual_first(name, shape, of_residual):
    ours, inputs = shaken(getattr(T, name)(shape)), [leaf(2, 4, 32), leaf(*of_residual)]

    def plainly(x, residual):
        return torch.cat([getattr(nn, name).forward(ours, x + residual), x + residual])

    actual = everything(lambda *x: torch.cat(ours(*x)), ours, *inputs)
    assert_all_near(actual, everything(plainly, ours, *inputs))


def test_linear_takes_its_epilogue():
    layer = shaken(T.Linear(32, 32, activation="silu"))
    x, gate, residual = (leaf(16, 32) for _ in range(3))
    options = dict(activation="silu", gate=gate, residual=residual)
    expected = twins.linear(x, layer.weight, layer.bias, **options)
    assert_all_near([layer(x, gate=gate, residual=residual)], [expected])


def by_its_layers(mlp):
    def call(x, residual):
        activate = twins.ACTIVATIONS[mlp.activation]
        up = mlp.up_proj(x)
        hidden = activate(mlp.gate_proj(x)) * up if hasattr(mlp, "gate_proj") else activate(up)
        return mlp.down_proj(hidden) + residual

    return call


class Adapted(nn.Module):
    """Shows its base's weight, as LoRA's layers do."""

    def __init__(self, base):
        super().__init__()
        self.base, self.weight, self.bias = base, base.weight, base.bias

    def forward(self, x):
        return self.base(x) * 2


CHANGES = {
    "none": lambda mlp: None,
    "adapter": lambda mlp: setattr(mlp, "up_proj", Adapted(mlp.up_proj)),
    "hook": lambda mlp: mlp.down_proj.register_forward_hook(lambda layer, x, out: out * 2),
    "own forward": lambda mlp: setattr(
        mlp.up_proj, "forward", Adapted(copy.copy(mlp.up_proj)).forward
    ),
    "activation": lambda mlp: setattr(mlp.up_proj, "activation", "silu"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", [T.MLP, T.GatedMLP])
def test_mlp_is_one_op_unless_its_layers_were_changed(kind, change):
    mlp, inputs = shaken(kind(32, 48)), [leaf(2, 8, 32), leaf(2, 8, 32)]
    CHANGES[change](mlp)
    with Recorder() as recorder:
        mlp(*inputs)
    assert ([op.name() for op, _ in recorder.calls] == ["tern::mlp"]) == (change == "none")
    assert_all_near(everything(mlp, mlp, *inputs), everything(by_its_layers(mlp), mlp, *inputs))


def test_block_of_modules_compiles_into_one_graph():
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.norm, self.mlp = T.Linear(32, 32), T.RMSNorm(32), T.GatedMLP(32, 48)

        def forward(self, x):
            return self.mlp(*self.norm(self.first(x), x))

    block, x = shaken(Block()), leaf(2, 8, 32)
    torch.compiler.reset()
    compiled = torch.compile(block, fullgraph=True)
    assert_all_near(everything(compiled, block, x), everything(block, block, x))
