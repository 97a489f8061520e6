"""The head and its loss do only the work that is asked for. cases.py has their values."""

import pytest
import torch
import torch.nn.functional as F

import tern.torch as T
import twins
from cases import TOKENS, UP, labels
from support import DEVICE, assert_all_near, assert_near, in_f64, leaf, randn, result_and_gradients


def saved_shapes(*inputs, **options):
    shapes = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: shapes.append(x.shape), lambda x: x):
        T.linear_cross_entropy(*inputs, *labels(), **options)
    return shapes


def test_frozen_weight_gets_no_gradient():
    assert saved_shapes(leaf(*TOKENS), leaf(*UP)).count(UP) == 2
    assert saved_shapes(leaf(*TOKENS), randn(*UP)).count(UP) == 1


def test_no_gradient_is_made_under_no_grad():
    class Outputs(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            self.last = op(*args, **(kwargs or {}))
            return self.last

    inputs = leaf(*TOKENS), leaf(*UP), *labels()
    with torch.no_grad(), Outputs() as outputs:
        T.linear_cross_entropy(*inputs)
    assert tuple(outputs.last[1:]) == (None, None, None)


def test_backward_can_run_twice():
    inputs = leaf(*TOKENS), leaf(*UP)
    loss = 3 * T.linear_cross_entropy(*inputs, *labels())
    first, second = (torch.autograd.grad(loss, inputs, retain_graph=True) for _ in range(2))
    assert all(map(torch.equal, first, second))


def test_loss_scale_keeps_small_f16_gradients():
    x, w = leaf(*TOKENS, dtype=torch.float16), (randn(*UP) * 2**-20).half()
    loss = T.linear_cross_entropy(x, w, *labels(), dtype=torch.float32)
    wide = in_f64(x)
    expected = twins.linear_cross_entropy(wide, in_f64(w), labels()[0].cpu())
    assert_near(*torch.autograd.grad(loss * 2**15, x), *torch.autograd.grad(expected * 2**15, wide))


def test_target_must_have_the_inputs_rows():
    with pytest.raises(ValueError, match="target"):
        T.linear_cross_entropy(randn(*TOKENS), randn(*UP), labels()[0].T)


def test_module_holds_the_layer():
    module = T.LinearCrossEntropyLoss(32, 48, bias=True, reduction="sum", device=DEVICE)
    assert list(module.state_dict()) == ["linear.weight", "linear.bias"]
    inputs, target = [leaf(16, 32), *module.parameters()], labels()[0].flatten()
    assert_all_near(
        result_and_gradients(lambda x, *_: module(x, target), inputs),
        result_and_gradients(
            lambda *layer: F.cross_entropy(F.linear(*layer), target, reduction="sum"), inputs
        ),
    )
    module.linear.register_forward_hook(lambda *_: None)
    with pytest.raises(NotImplementedError, match="hook"):
        module(inputs[0], target)
