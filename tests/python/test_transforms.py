"""torch.func works on every function. A derivative that Tern lacks is refused, never 0."""

import pytest
import torch
from torch import func
from torch.autograd import forward_ad

import tern.torch as T
import twins
from cases import BASIC, HEADS, VARIED, each
from support import (
    DEVICE,
    Recorder,
    assert_all_near,
    assert_near,
    full,
    in_f64,
    integers,
    leaf,
    randn,
    result_and_gradients,
)

EVERY = [*each(BASIC), *each(VARIED)]


def plain_inputs(case):
    return [x.detach() for x in case.inputs()]


def loss_of(case, functions):
    return lambda *inputs: case.on(functions)(*inputs).sin().sum()


def gradient_of(case, functions):
    return func.grad(loss_of(case, functions), tuple(range(len(case.shapes))))


def in_turn(function, axes, count):
    """What vmap means, in f64."""

    def run(*inputs):
        wide = [x if x.dtype == torch.float64 else in_f64(x) for x in inputs]
        pairs = list(zip(wide, axes, strict=True))
        results = [
            function(*(x if axis is None else x.select(axis, i) for x, axis in pairs))
            for i in range(count)
        ]
        if isinstance(results[0], torch.Tensor):
            return torch.stack(results)
        return [torch.stack(parts) for parts in zip(*results, strict=True)]

    return run


def ways_to_vary(case):
    """Inputs of 3 samples, and their axes: each input alone, at its end, and then all of them."""
    samples = zip(*(plain_inputs(case) for _ in range(3)), strict=True)
    stacks = [torch.stack(x) for x in samples]
    for i in range(len(stacks)):
        inputs = [x.movedim(0, -1) if j == i else x[0] for j, x in enumerate(stacks)]
        yield inputs, tuple(-1 if j == i else None for j in range(len(stacks)))
    yield stacks, (0,) * len(stacks)


def test_grad_of_gelu_at_1():
    assert func.grad(T.gelu)(torch.ones((), device=DEVICE)).item() == pytest.approx(1.0833, 1e-4)


@pytest.mark.parametrize("case", EVERY)
def test_grad_matches_the_twin(case):
    inputs = plain_inputs(case)
    assert_all_near(gradient_of(case, T)(*inputs), gradient_of(case, twins)(*map(in_f64, inputs)))


@pytest.mark.filterwarnings("error:There is a performance drop")  # of PyTorch's fallback
@pytest.mark.parametrize("case", [*each(BASIC), *each(VARIED, full)])
def test_vmap_and_vmap_of_grad_give_each_samples_own(case):
    for inputs, axes in ways_to_vary(case):
        assert_near(func.vmap(case.on(T), axes)(*inputs), in_turn(case.on(twins), axes, 3)(*inputs))
        assert_all_near(
            func.vmap(gradient_of(case, T), axes)(*inputs),
            in_turn(gradient_of(case, twins), axes, 3)(*inputs),
        )


@pytest.mark.parametrize("case", each(BASIC))
def test_backward_goes_through_vmap(case):
    *_, (inputs, axes) = ways_to_vary(case)
    for x in inputs[: len(case.shapes)]:
        x.requires_grad_()
    expected = result_and_gradients(in_turn(case.on(twins), axes, 3), [in_f64(x) for x in inputs])
    assert_all_near(result_and_gradients(func.vmap(case.on(T)), inputs), expected)


@pytest.mark.parametrize("case", each(BASIC))
def test_vmap_of_no_samples_gives_none(case):
    inputs = plain_inputs(case)
    out = func.vmap(case.on(T))(*(x[None][:0] for x in inputs))
    assert out.shape == (0, *case.on(twins)(*inputs).shape)


@pytest.mark.parametrize("case", each(BASIC))
def test_jacrev_matches_the_twin(case):
    def jacobian(functions, inputs):
        return func.jacrev(lambda *x: case.on(functions)(*x).flatten()[-3:])(*inputs)

    inputs = plain_inputs(case)
    assert_near(jacobian(T, inputs), jacobian(twins, map(in_f64, inputs)))


def test_vmap_keeps_softmax_off_the_samples_axis():
    x = randn(6, 32)
    assert_near(func.vmap(lambda one: T.softmax(one, 0))(x[0]), torch.ones(32))
    with pytest.raises(IndexError):
        func.vmap(lambda row: T.softmax(row, -2))(x)


def test_vmap_joins_attentions_samples_and_masks_into_one_call():
    q, masks = randn(*HEADS), randn(3, 9, 9) > -1
    with Recorder() as recorder:
        out = func.vmap(lambda mask: T.scaled_dot_product_attention(q, q, q, mask))(masks)
    assert [op.name() for op, _ in recorder.calls].count("tern::attention") == 1
    assert_all_near(out, [T.scaled_dot_product_attention(q, q, q, mask) for mask in masks])


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_dropout_follows_vmaps_randomness(randomness):
    def attend(q):
        return T.scaled_dot_product_attention(q, q, q, dropout_p=0.25)

    out = func.vmap(attend, randomness=randomness)(randn(*HEADS).expand(2, *HEADS))
    assert torch.equal(*out) == (randomness == "same")


def test_compiled_vmap_of_grad_is_one_graph():
    case = BASIC["linear"]
    *_, (inputs, axes) = ways_to_vary(case)
    compiled = torch.compile(func.vmap(gradient_of(case, T)), fullgraph=True, backend="aot_eager")
    assert_all_near(compiled(*inputs), in_turn(gradient_of(case, twins), axes, 3)(*inputs))


def by_jvp(function, x):
    func.jvp(function, (x,), (torch.ones_like(x),))


def by_duals(function, x):
    with torch.no_grad(), forward_ad.dual_level():
        function(forward_ad.make_dual(x, torch.ones_like(x)))


def by_jacfwd(function, x):
    func.jacfwd(function)(x)


def by_compiled_jvp(function, x):
    torch.compiler.reset()
    torch.compile(lambda: func.jvp(function, (x,), (torch.ones_like(x),)), backend="aot_eager")()


def assert_forward_mode_is_refused(way, function, inputs):
    for i, x in enumerate(inputs):
        if isinstance(x, torch.Tensor) and x.is_floating_point():
            with pytest.raises(RuntimeError, match="Tern doesn't support forward-mode"):
                way(lambda x, i=i: function(*inputs[:i], x, *inputs[i + 1 :]), x.detach())


@pytest.mark.parametrize("way", [by_jvp, by_duals, by_jacfwd])
@pytest.mark.parametrize("case", each(BASIC))
def test_forward_mode_is_refused(case, way):
    assert_forward_mode_is_refused(way, case.on(T), plain_inputs(case))


def test_forward_mode_is_refused_when_compiled():
    assert_forward_mode_is_refused(by_compiled_jvp, T.gelu, [randn(6, 32)])


@pytest.mark.parametrize("way", [by_jvp, by_duals])
@pytest.mark.parametrize("case", each(BASIC))
def test_forward_mode_is_refused_by_each_op_forward_and_backward(case, way):
    with Recorder() as recorder:
        result_and_gradients(case.on(T), case.inputs())
    calls = [(op, args) for op, args in recorder.calls if op.namespace == "tern"]
    assert len(calls) >= 2
    for op, args in calls:
        assert_forward_mode_is_refused(way, op, args)


def test_forward_mode_is_refused_by_adamws_op():
    def step(gradient):
        weight, *moments = ([torch.zeros_like(gradient)] for _ in range(3))
        options = (None, 0.1, 0.9, 0.9, 1e-8, 0.0, False)
        torch.ops.tern.adamw(weight, [gradient], *moments, [integers(0)], *options)

    assert_forward_mode_is_refused(by_duals, step, [randn(32)])


def test_forward_mode_passes_an_op_that_it_does_not_depend_on():
    x = randn(6, 32)
    _, tangent = func.jvp(lambda y: y * T.gelu(x), (x,), (torch.ones_like(x),))
    assert_near(tangent, twins.gelu(x))


@pytest.mark.parametrize("case", each(BASIC))
def test_second_derivative_is_refused(case):
    def through_autograd(*inputs):
        leaves = inputs[: len(case.shapes)]
        firsts = torch.autograd.grad(loss_of(case, T)(*inputs), leaves, create_graph=True)
        sum(x.square().sum() for x in firsts).backward()

    through_func = func.grad(lambda *x: sum(g.square().sum() for g in gradient_of(case, T)(*x)))
    for way in (through_autograd, through_func):
        with pytest.raises(NotImplementedError, match="Tern doesn't support second derivatives"):
            way(*case.inputs())


def test_hessian_is_refused():
    with pytest.raises(NotImplementedError, match="Tern doesn't support forward-mode"):
        func.hessian(lambda x: T.gelu(x).sum())(randn(32))


def test_gradient_that_an_op_lacks_is_refused_under_vmap():
    angles, t = leaf(2, 9, 1, 1, 16), randn(7, 2, 4, 16)
    with pytest.raises(NotImplementedError, match="gradient of freqs"):
        func.vmap(lambda a: T.apply_rotary_pos_emb(t, a))(angles).sum().backward()
