"""The custom ops keep torch.library's contract, and compile into one graph."""

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import tern.torch as T
from cases import BASIC, HEADS, VARIED, each
from support import DEVICE, Recorder, assert_all_near, full, leaf, randn, result_and_gradients


def check_ops(calls, with_gradients):
    """Gives the names of Tern's ops among the calls."""
    ours = [(op, args) for op, args in calls if op.namespace == "tern"]
    for op, args in ours:
        args = tree_map_only(
            torch.Tensor,
            lambda x: x.detach().requires_grad_(with_gradients and x.requires_grad),
            args,
        )
        # PyTorch's check of the schema compares inputs, which it can't in fp8.
        has_fp8 = any(getattr(x, "dtype", None) is torch.float8_e4m3fn for x in tree_leaves(args))
        torch.library.opcheck(op, args, **(dict(test_utils="test_faketensor") if has_fp8 else {}))
    return {op.name() for op, _ in ours}


@pytest.mark.parametrize("case", [*each(BASIC), *each(VARIED, full)])
def test_opcheck_passes_forward_and_backward(case):
    inputs = case.inputs()
    with Recorder() as forward:
        out = case.on(T)(*inputs)
    with Recorder() as backward:
        out.backward(torch.randn_like(out))
    assert check_ops(forward.calls, with_gradients=True)
    assert check_ops(backward.calls, with_gradients=False)


def test_opcheck_passes_adamw():
    weights = [leaf(6, 32), leaf(32)]
    for weight in weights:
        weight.grad = randn(*weight.shape)
    with Recorder() as recorder:
        T.AdamW(weights).step()
    assert check_ops(recorder.calls, with_gradients=False) == {"tern::adamw"}


def test_attention_runs_no_other_op():
    case = BASIC["attention"]
    inputs, dout = case.inputs(), randn(2, 9, 4, 16).transpose(1, 2)
    with Recorder() as recorder:
        torch.autograd.grad(case.on(T)(*inputs), inputs, dout)
    work = [op.name() for op, _ in recorder.calls if not op.is_view]
    assert work == ["tern::plain_attention", "tern::plain_attention_backward"]


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize("case", [*each(BASIC), *each(VARIED, full)])
def test_function_is_one_graph_of_any_size(case):
    inputs = case.inputs()
    compiled = torch.compile(case.on(T), fullgraph=True, dynamic=True, backend="aot_eager")
    assert_all_near(*(result_and_gradients(f, inputs) for f in (compiled, case.on(T))))


def test_compiled_autograd_runs_the_backward():
    x = leaf(6, 32)
    expected = torch.autograd.grad(T.gelu(x).sum(), x)
    loss = T.gelu(x).sum()
    with torch._dynamo.config.patch(compiled_autograd=True):
        torch.compile(lambda: loss.backward(), backend="aot_eager")()
    assert_all_near([x.grad], expected)


def test_autocast_applies_when_compiled():
    case = BASIC["linear"]
    inputs = case.inputs()
    with torch.autocast(DEVICE.type, torch.bfloat16):
        out = torch.compile(case.on(T), fullgraph=True, backend="aot_eager")(*inputs)
        assert out.dtype == torch.bfloat16
        assert torch.equal(out, case.on(T)(*inputs))


def test_compiled_dropout_draws_anew_for_each_call():
    @torch.compile(fullgraph=True, backend="aot_eager")
    def twice(q):
        return [T.scaled_dot_product_attention(q, q, q, dropout_p=0.25) for _ in range(2)]

    q = leaf(*HEADS)
    first, second = twice(q), twice(q)
    assert not torch.equal(*first)
    assert not torch.equal(first[0], second[0])


def test_inductor_compiles_a_block():
    def block(x, gain, weight):
        heads = T.linear(T.rms_norm(x, [32], gain), weight).unflatten(-1, (2, 16)).transpose(1, 2)
        mixed = T.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        return x + T.gelu(mixed.transpose(1, 2).flatten(2))

    inputs = [leaf(2, 8, 32), leaf(32), (randn(32, 32) / 8).requires_grad_()]
    compiled = torch.compile(block, fullgraph=True)
    assert_all_near(*(result_and_gradients(f, inputs) for f in (compiled, block)))


def test_cached_graphs_are_kept_apart_by_terns_sources():
    assert "tern-" in torch.compiler.config.cache_key_tag


def test_export_keeps_the_ops():
    module, x = T.GatedMLP(32, 48).to(DEVICE), randn(2, 8, 32)
    exported = torch.export.export(module, (x,))
    assert torch.ops.tern.mlp.default in [node.target for node in exported.graph.nodes]
    assert_all_near([exported.module()(x)], [module(x)])
