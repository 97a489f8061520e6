"""An overflow reaches Tern's gradients wherever it reaches PyTorch's, so a loss scaler sees it."""

from itertools import product
from math import inf, nan

import pytest
import torch

import tern.torch as T
import twins
from cases import BASIC, HEADS, VARIED, Case, attention, labels
from support import DEVICE, DTYPES, integers, leaf

CASES = (
    BASIC
    | VARIED
    | {
        "attention_unmasked": Case(attention(), [HEADS] * 3),
        "cross_entropy": Case(
            BASIC["cross_entropy"].call, [(4, 32)], lambda: [integers([0, 5, 3, 1])]
        ),
        "cross_entropy_of_axis_1": Case(
            VARIED["cross_entropy_of_axis_1"].call,
            [(2, 5, 3)],
            lambda: [integers([[0, 2, 2], [4, 3, 0]])],
        ),
    }
)
# PyTorch lets a row whose label is ignored pass on its overflow.
CASES |= {
    name: Case(case.call, case.shapes, lambda: [labels()[0].abs() % 48])
    for name, case in CASES.items()
    if name.startswith("linear_cross_entropy")
}

# Whether a hidden key passes on 0 x inf differs between PyTorch's own kernels. With these it is
# enough that some gradient shows the overflow.
HIDE_KEYS = [name for name in CASES if "attention" in name and name != "attention_unmasked"]
# So it is here, where GELU(-inf) is 0 for the next layer and NaN only in its own gradient.
SOME_GRADIENT = [*HIDE_KEYS, "mlp"]


def spoiled(tensors):
    """Each time with one element, at either end of a tensor or between, that isn't finite."""
    for (i, x), value in product(enumerate(tensors), (inf, -inf, nan)):
        for place in {0, x.numel() // 3, x.numel() // 2, x.numel() - 1}:
            if x.is_floating_point() and x.numel():
                copy = x.clone()
                copy.view(-1)[place] = value
                yield f"{value} at {place} of tensor {i}", [*tensors[:i], copy, *tensors[i + 1 :]]


def where_not_finite(function, tensors, count):
    """Among the gradients of the first few tensors. The last is the incoming gradient."""
    *inputs, dout = (x.clone().requires_grad_(i < count) for i, x in enumerate(tensors))
    gradients = torch.autograd.grad(function(*inputs), inputs[:count], dout)
    return ~torch.cat([x.flatten() for x in gradients]).isfinite().cpu()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("name", CASES)
def test_gradient_is_not_finite_where_the_twins_is_not(name, dtype):
    case = CASES[name]
    inputs = [x.detach() for x in case.inputs(dtype)]
    dout = torch.randn_like(case.on(T)(*inputs)).contiguous()
    for what, tensors in spoiled([*inputs, dout]):
        ours = where_not_finite(case.on(T), tensors, len(case.shapes))
        theirs = where_not_finite(case.on(twins), [x.cpu() for x in tensors], len(case.shapes))
        if name in SOME_GRADIENT:
            ours, theirs = ours.any(), theirs.any()
        assert not (theirs & ~ours).any(), what


def test_logit_of_infinity_gives_a_gradient_that_is_not_finite():
    logits = torch.tensor([[inf, 0, 0]], device=DEVICE, requires_grad=True)
    T.cross_entropy(logits, integers([1])).backward()
    assert not logits.grad.isfinite().any()


@pytest.mark.parametrize("overflows", [False, True])
def test_scaler_skips_a_step_whose_logits_overflow(overflows):
    gains = leaf(4, 32)
    before = gains.detach().clone()
    optimizer, scaler = T.AdamW([gains]), torch.amp.GradScaler(DEVICE.type, init_scale=4.0)
    bias = torch.zeros_like(gains)
    bias[2, 7] = 70000 if overflows else 7
    loss = T.cross_entropy((gains + bias).half(), integers([0, 5, 3, 1]))
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    assert torch.equal(gains, before) == overflows
    assert scaler.get_scale() == (2 if overflows else 4)
