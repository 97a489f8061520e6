"""AdamW takes the steps that PyTorch's takes."""

import copy

import pytest
import torch

import tern.torch as T
from support import DEVICE, assert_all_near, leaf, randn


def make(kind, weights, lr=0.1, **options):
    groups = [dict(params=weights[:-1]), dict(params=weights[-1:], weight_decay=0.0)]
    return kind(groups, lr=lr, betas=(0.8, 0.9), weight_decay=0.2, **options)


def two_copies():
    weights = [leaf(6, 32), leaf(32), randn(32, 4).T.requires_grad_(), leaf(32)]
    return weights, copy.deepcopy(weights)


def give_gradients(ours, theirs, skipped=None):
    for i, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        gradient = torch.randn_like(one)
        one.grad, other.grad = (None, None) if i == skipped else (gradient, gradient.clone())


@pytest.mark.parametrize("maximize", [False, True])
def test_steps_match_when_some_weights_miss_some(maximize):
    ours, theirs = two_copies()
    optimizers = [
        make(T.AdamW, ours, maximize=maximize),
        make(torch.optim.AdamW, theirs, maximize=maximize),
    ]
    schedules = [torch.optim.lr_scheduler.ExponentialLR(o, 0.5) for o in optimizers]
    for skipped in (0, None, 1, None):
        give_gradients(ours, theirs, skipped)
        for stepper in (*optimizers, *schedules):
            stepper.step()
        assert_all_near(ours, theirs)


@pytest.mark.parametrize("kinds", [(T.AdamW, torch.optim.AdamW), (torch.optim.AdamW, T.AdamW)])
def test_state_moves_between_the_two(kinds):
    ours, theirs = two_copies()
    first, second = make(kinds[0], ours), make(kinds[1], theirs)
    for skipped in (None, 1):
        give_gradients(ours, theirs, skipped)
        first.step()
    second.load_state_dict(copy.deepcopy(first.state_dict()))
    for one, other in zip(ours, theirs, strict=True):
        other.detach().copy_(one.detach())
    give_gradients(ours, theirs)
    first.step()
    second.step()
    assert_all_near(ours, theirs)


def test_compiled_steps_match_with_the_rate_in_a_tensor():
    ours, theirs = two_copies()
    optimizer = make(T.AdamW, ours, lr=torch.tensor(0.1, device=DEVICE))
    step, twin = torch.compile(optimizer.step, backend="aot_eager"), make(torch.optim.AdamW, theirs)
    for _ in range(3):
        give_gradients(ours, theirs)
        step()
        twin.step()
    assert_all_near(ours, theirs)
