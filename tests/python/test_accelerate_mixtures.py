"""Mixtral's and Qwen 3's experts run on Tern's ops, and give what eager gives."""

import copy
import pickle

import pytest
import torch

import tern.torch as T
from families import MIXTURES, assert_same, batch, build, calls_in, ops_in, step
from support import DEVICE, Recorder, full
from test_compile import check_ops


def pair(family="qwen3_moe", **fields):
    eager = build(family, **fields)
    eager.set_experts_implementation("eager")
    return T.accelerate(build(family, None, **fields)), eager


@pytest.mark.parametrize("padding", [None, "right"])
@pytest.mark.parametrize("family", MIXTURES)
def test_step_has_eagers_loss_and_gradients(family, padding):
    ours, eager = pair(family)
    assert_same(step(ours, **batch(padding)), step(eager, **batch(padding)))
    assert not {"(padding)", "model.layers.0"} & T.acceleration_report(ours).left.keys()


def test_dense_layers_may_stand_among_renormalized_mixtures():
    ours, eager = pair(norm_topk_prob=True, mlp_only_layers=[0])
    assert_same(step(ours, **batch()), step(eager, **batch()))


@pytest.mark.parametrize("family", MIXTURES)
def test_step_has_no_product_of_pytorchs_and_never_waits(family):
    ops = ops_in(step, pair(family)[0], **batch(), use_cache=False)
    assert ops.count("tern::experts") == ops.count("tern::experts_backward") == 2
    assert {"tern::before_attention", "tern::route", "tern::linear_cross_entropy"} <= set(ops)
    waiting = {"aten::_local_scalar_dense", "aten::nonzero", "aten::all"}
    assert not {"aten::mm", "aten::_grouped_mm", "aten::topk", *waiting} & set(ops)


@pytest.mark.parametrize("is_in_config", [False, True])
@pytest.mark.parametrize("padding", [None, "right"])
@pytest.mark.parametrize("family", MIXTURES)
def test_router_logits_and_the_auxiliary_loss_are_eagers(family, padding, is_in_config):
    ours, eager = pair(family, router_aux_loss_coef=0.5, output_router_logits=is_in_config)
    inputs = batch(padding) | ({} if is_in_config else dict(output_router_logits=True))
    assert_same(step(ours, **inputs), step(eager, **inputs))
    one, other = ours(**inputs), eager(**inputs)
    assert_same([one.aux_loss, *one.router_logits], [other.aux_loss, *other.router_logits])
    assert "tern::before_attention" in ops_in(ours, **inputs)


@pytest.mark.parametrize("frozen", ["experts", "gate_up_proj", "gate.weight", "self_attn"])
def test_frozen_weights_leave_the_others_their_gradients(frozen):
    models = pair()
    for name, parameter in (one for model in models for one in model.named_parameters()):
        parameter.requires_grad_(frozen not in name)
    assert_same(*(step(model, **batch()) for model in models))


def test_generation_gives_eagers_tokens():
    prompt = batch()["input_ids"][:1, :5]
    one, other = (m.eval().generate(prompt, max_new_tokens=4, do_sample=False) for m in pair())
    assert torch.equal(one, other)


def test_hooked_experts_are_called_and_still_terns():
    models = pair()
    for model in models:
        model.model.layers[0].mlp.experts.register_forward_hook(lambda _, args, out: out * 2)
    assert_same(*(step(model, **batch()) for model in models))
    assert ops_in(models[0], **batch()).count("tern::experts") == 2
    assert "mlp.experts has a hook" in T.acceleration_report(models[0]).left["model.layers.0"]


def test_jitter_is_kept():
    results = []
    for model in pair("mixtral", router_jitter_noise=0.3):
        torch.manual_seed(1)
        results.append(step(model, **batch()))
    assert_same(*results)


def test_experts_with_another_gate_are_left():
    model = build("qwen3_moe")
    model.model.layers[0].mlp.experts._apply_gate = lambda both: both[..., ::2]
    report = T.acceleration_report(T.accelerate(model))
    assert report.left["model.layers.0.mlp.experts"] == "its result differs from Tern's formula"
    assert "model.layers.1.mlp.experts" in report.replaced


def test_state_and_copies_are_kept():
    ours, eager = pair()
    torch.testing.assert_close(ours.state_dict(), eager.state_dict(), rtol=0, atol=0)
    for twin in copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)):
        assert ops_in(twin, **batch()).count("tern::experts") == 2


def test_checkpointing_changes_nothing():
    ours, eager = pair(output_router_logits=True)
    ours.gradient_checkpointing_enable()
    assert_same(step(ours, **batch()), step(eager, **batch()))


def test_autocast_lowers_the_products_and_keeps_the_residual():
    ours, eager = pair(num_experts=3)  # all are chosen, so that rounding changes no route
    with torch.autocast(DEVICE.type, torch.bfloat16):
        calls = dict(calls_in(ours, **batch()))
        actual = step(ours, **batch())
    assert [calls["tern::experts"][i].dtype for i in (3, 5)] == [torch.bfloat16, torch.float32]
    assert_same(actual, step(eager, **batch()), 0.1)


def test_compiled_model_is_one_graph():
    torch.compiler.reset()
    ours, eager = pair(num_hidden_layers=1)
    compiled = torch.compile(ours, fullgraph=True, backend="aot_eager")
    assert_same(step(compiled, **batch(), use_cache=False), step(eager, **batch()))


@full
def test_opcheck_passes():
    with Recorder() as recorder:
        step(pair(num_hidden_layers=1)[0], **batch())
    calls = [c for c in recorder.calls if "experts" in c[0].name() or "route" in c[0].name()]
    assert len(check_ops(calls, with_gradients=False)) == 4
