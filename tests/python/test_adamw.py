"""AdamW takes the steps that PyTorch's takes."""

import copy
from pathlib import Path

import pytest
import torch

import tern.torch as T
from support import DEVICE, Recorder, assert_all_near, full, leaf, randn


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


def assert_compiled_steps_match(rate, **options):
    torch.compiler.reset()
    ours, theirs = two_copies()
    optimizer, twin = make(T.AdamW, ours, lr=rate), make(torch.optim.AdamW, theirs)
    step = torch.compile(optimizer.step, **options)
    for skipped in (None, None, 1, None):
        give_gradients(ours, theirs, skipped)
        step()
        twin.step()
    assert_all_near(ours, theirs)
    assert [int(optimizer.state[p]["step"]) for p in ours] == [4, 3, 4, 4]


def test_compiled_steps_match_with_the_rate_in_a_tensor():
    assert_compiled_steps_match(torch.tensor(0.1, device=DEVICE), backend="aot_eager")


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=full)])
def test_step_is_one_graph(backend):
    assert_compiled_steps_match(0.1, fullgraph=True, backend=backend)


def assert_same_steps_after(edit):
    """`edit` gets an optimizer and its weights, after 3 steps of 5."""
    ours, theirs = two_copies()
    pairs = [(make(T.AdamW, ours), ours), (make(torch.optim.AdamW, theirs), theirs)]
    for i in range(5):
        give_gradients(ours, theirs, skipped=2 if i == 3 else None)
        for optimizer, weights in pairs:
            if i == 3:
                edit(optimizer, weights)
            optimizer.step()
    actual, expected = ([int(o.state[p]["step"]) for p in weights] for o, weights in pairs)
    assert actual == expected
    assert_all_near(ours, theirs)


EDITS = {
    "zero the first": lambda o, w: o.state[w[0]]["step"].zero_(),
    "zero with no version": lambda o, w: o.state[w[1]]["step"].data.zero_(),
    "zero another": lambda o, w: o.state[w[1]]["step"].zero_(),
    "add to one that then misses a step": lambda o, w: o.state[w[2]]["step"].add_(7),
    "add to each": lambda o, w: [o.state[p]["step"].add_(2) for p in w],
    "replace": lambda o, w: o.state[w[1]].update(step=torch.tensor(9.0)),
    "forget": lambda o, w: o.state.pop(w[1]),
    "forget all": lambda o, w: o.state.clear(),
    "regroup": lambda o, w: o.param_groups[1]["params"].append(o.param_groups[0]["params"].pop(0)),
    "reload": lambda o, w: o.load_state_dict(o.state_dict()),
}


@pytest.mark.parametrize("edit", EDITS)
def test_change_to_one_parameters_state_reaches_no_other(edit):
    assert_same_steps_after(EDITS[edit])


def stepped(weights):
    optimizer = make(T.AdamW, weights)
    for p in weights:
        p.grad = torch.ones_like(p)
    optimizer.step()
    return optimizer


def test_no_two_tensors_of_a_state_share_memory():
    optimizer = stepped(two_copies()[0])
    loaded = make(T.AdamW, two_copies()[0])
    loaded.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    copied = copy.deepcopy(optimizer)
    copied.step()
    states = [state for o in (optimizer, loaded, copied) for state in o.state.values()]
    assert len({x.untyped_storage().data_ptr() for s in states for x in s.values()}) == 3 * 4 * 3


def test_each_group_is_one_call_after_loading_too():
    optimizer = stepped(two_copies()[0])
    with Recorder() as recorder:
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
        optimizer.step()
    assert [op.name() for op, _ in recorder.calls].count("tern::adamw") == 2 * 2


def test_step_between_forward_and_backward_is_noticed():
    weights = two_copies()[0]
    loss = weights[0].square().sum()
    stepped(weights)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_state_that_0_1_0_saved_goes_on_as_it_would_have():
    """The file has the state after 3 steps, of which one weight missed 1, and the step after."""
    saved = torch.load(Path(__file__).with_name("adamw_0.1.0.pt"))
    weights = [x.to(DEVICE).requires_grad_() for x in saved["weights"]]
    optimizer = make(T.AdamW, weights, lr=1.0)
    optimizer.load_state_dict(saved["state_dict"])
    for p, gradient in zip(weights, saved["gradients"], strict=True):
        p.grad = gradient.to(DEVICE)
    optimizer.step()
    assert [int(optimizer.state[p]["step"]) for p in weights] == [4, 3, 4]
    assert_all_near(weights, saved["next_weights"])
