"""An accelerated model of a known family runs on Tern's ops, and gives what eager gives."""

import pytest
import torch
from torch.utils._pytree import tree_map_only

import tern.torch as T
from families import (
    FAMILIES,
    LENGTH,
    assert_same,
    batch,
    build,
    calls_in,
    gradients,
    mostly_full,
    ops_in,
    pair,
    step,
)
from support import DEVICE, Recorder, full


@pytest.mark.parametrize("family", FAMILIES)
def test_step_has_eagers_loss_and_gradients(family):
    ours, eager = pair(family)
    assert_same(step(ours, **batch()), step(eager, **batch()))


@pytest.mark.parametrize("family", FAMILIES)
def test_layer_is_three_ops_and_no_product_is_pytorchs(family):
    ops = ops_in(step, pair(family)[0], **batch(), use_cache=False)
    start = ops.index("tern::before_attention")
    assert "attention" in ops[start + 1] and ops[start + 2] == "tern::after_attention"
    assert ops.count("tern::after_attention_backward") == 2
    assert "tern::linear_cross_entropy" in ops
    assert not {"tern::linear", "aten::mm", "aten::addmm", "aten::_log_softmax"} & set(ops)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("family", mostly_full("llama", "gemma3_text", "gpt2"))
def test_padding_is_skipped_and_changes_nothing(family, side):
    ours, eager = pair(family)
    inputs = batch(side)
    assert_same(step(ours, **inputs), step(eager, **inputs))
    names = "tern::before_attention", "tern::linear_cross_entropy"
    rows = {args[0].shape[-2] for name, args in calls_in(ours, **inputs) if name in names}
    assert rows == {int(inputs["attention_mask"].sum())}


@pytest.mark.parametrize("family", ["llama", "gemma3_text"])
def test_step_with_no_mask_never_waits_for_the_device(family):
    ops = ops_in(step, pair(family)[0], **batch(), use_cache=False)
    assert not {"aten::_local_scalar_dense", "aten::nonzero", "aten::all"} & set(ops)


@pytest.mark.parametrize("source", ["loss", "hidden_states", "logits"])
def test_tied_embedding_adds_its_rows_to_the_heads_gradient(source):
    def learn(model):
        ids = batch()["input_ids"] % 7  # with repeats, and the padding's id
        result = getattr(model(ids, labels=ids, output_hidden_states=True), source)
        (result[-1] if source == "hidden_states" else result).sin().sum().backward()
        return gradients(model)

    ours, eager = pair()
    assert_same(learn(ours), learn(eager))
    assert "aten::embedding_dense_backward" not in ops_in(learn, ours)


def with_a_hole():
    inputs = batch("right")
    inputs["attention_mask"][0, 4], inputs["labels"][0, 4:6] = 0, -100
    return inputs


def with_labels_for_padding(side):
    return batch(side) | dict(labels=batch()["labels"])


def packed():
    positions = torch.cat([torch.arange(n, device=DEVICE) for n in (3, LENGTH - 3)])
    return batch(samples=1) | dict(position_ids=positions[None], use_cache=False)


def with_an_empty_sample():
    inputs = batch("right")
    inputs["attention_mask"][1], inputs["labels"][1] = 0, -100
    return inputs


STEPS = {
    "a hole": with_a_hole,
    "labels for left padding": lambda: with_labels_for_padding("left"),
    "labels for right padding": lambda: with_labels_for_padding("right"),
    "packed": packed,
    "an empty sample": with_an_empty_sample,
    "padding and positions": lambda: (
        batch("left") | dict(position_ids=torch.arange(LENGTH, device=DEVICE)[None] % 5)
    ),
    "a count of items": lambda: batch("right") | dict(num_items_in_batch=torch.tensor(50)),
    "shifted labels": lambda: batch("right") | dict(shift_labels=batch("right")["labels"]),
    "another ignore_index": lambda: batch() | dict(ignore_index=int(batch()["labels"][0, 3])),
    "an unknown keyword": lambda: batch("right") | dict(task="sum"),
}


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("family", mostly_full("mistral"))
def test_unusual_step_equals_eagers(family, name):
    ours, eager = pair(family)
    assert_same(step(ours, **STEPS[name]()), step(eager, **STEPS[name]()))


def test_rope_that_depends_on_the_length_sees_the_padded_one():
    scaling = dict(rope_type="dynamic", rope_theta=100.0, factor=4.0)
    ours, eager = pair(rope_parameters=scaling, max_position_embeddings=4)
    inputs = {name: x[1:] for name, x in batch("right").items()}
    assert_same(step(ours, **inputs), step(eager, **inputs))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("family", mostly_full("gemma2", "gpt2"))
def test_every_output_is_eagers_at_the_padding_too(family, side):
    def outputs(model, **options):
        out = model(**batch(side), output_hidden_states=True, **options)
        return [out.loss, out.logits, *out.hidden_states, *(out.attentions or ())]

    ours, eager = pair(family)
    for options in {}, dict(output_attentions=True):
        assert_same(outputs(ours, **options), outputs(eager, **options))
    assert "tern::after_attention" in ops_in(ours, **batch())  # despite the hooks that remain


@pytest.mark.parametrize("cache", ["dynamic", pytest.param("static", marks=full)])
@pytest.mark.parametrize("family", mostly_full("qwen3", "gpt2"))
def test_generate_gives_eagers_logits(family, cache):
    def generate(model):
        inputs = {name: x for name, x in batch("left").items() if name != "labels"}
        options = dict(output_logits=True, return_dict_in_generate=True, disable_compile=True)
        options |= dict(min_new_tokens=3, max_new_tokens=3, cache_implementation=cache)
        return model.eval().generate(**inputs, **options, do_sample=False).logits

    assert_same(*map(generate, pair(family)))


@pytest.mark.parametrize("is_reentrant", [False, True])
@pytest.mark.parametrize("family", mostly_full("qwen3"))
def test_checkpointing_runs_each_layer_twice(family, is_reentrant):
    ours, eager = pair(family, intermediate_size=40 + 16 * is_reentrant)  # so it is a first call
    ours.gradient_checkpointing_enable(dict(use_reentrant=is_reentrant))
    assert_same(step(ours, **batch("right")), step(eager, **batch("right")))
    assert ops_in(step, ours, **batch()).count("tern::before_attention") == 4


def error_of(results, exact):
    flat, expected = (torch.cat([x.flatten().float() for x in one]) for one in (results, exact))
    return float((flat - expected).norm() / expected.norm())


@pytest.mark.parametrize("way", ["autocast", pytest.param("bf16 weights", marks=full)])
@pytest.mark.parametrize("family", mostly_full("qwen3"))
def test_bf16_is_as_near_to_f32_as_eagers(family, way):
    def in_bf16(model):
        if way == "autocast":
            model.forward = torch.autocast(DEVICE.type, torch.bfloat16)(model.forward)
        return step(model if way == "autocast" else model.bfloat16(), **batch("right"))

    exact = step(build(family), **batch("right"))
    ours, eager = map(in_bf16, pair(family))
    assert [x.dtype for x in ours] == [x.dtype for x in eager]
    assert error_of(ours, exact) < 1.5 * error_of(eager, exact)


@pytest.mark.parametrize("trained", ["norm", "q_proj", "v_proj", "down_proj", "bias", "embed"])
@pytest.mark.parametrize("family", ["qwen3", pytest.param("gemma3_text", marks=full)])
def test_gradients_are_right_when_the_rest_is_frozen(family, trained):
    models = pair(family, attention_bias=True)
    for model in models:
        for name, weight in model.named_parameters():
            weight.requires_grad_(trained in name)
    assert_same(*(step(model, **batch()) for model in models))


@pytest.mark.parametrize("family", ["gpt2", pytest.param("phi3", marks=full)])
def test_backward_drops_what_forward_dropped(family):
    model = pair(family, resid_pdrop=0.3)[0]

    def seeded():
        torch.manual_seed(2)
        return step(model, **batch())

    loss, *slopes = (x.clone() for x in seeded())
    assert loss != model(**batch()).loss
    norm, losses = torch.cat([x.flatten() for x in slopes]).norm(), []
    for distance in 0.01, -0.02:
        with torch.no_grad():
            for weight, slope in zip(model.parameters(), slopes, strict=True):
                weight += distance * slope / norm
        losses.append(seeded()[0])
    assert float((losses[0] - losses[1]) / 0.02) == pytest.approx(float(norm), rel=0.01)
    assert_same([model.eval()(**batch()).loss], [model(**batch()).loss], 0)


@pytest.mark.parametrize("padding", [None, pytest.param("left", marks=full)])
@pytest.mark.parametrize("family", mostly_full("llama"))
def test_compiles_with_no_graph_break(family, padding):
    torch.compiler.reset()
    ours, eager = pair(family)
    ours.compile(fullgraph=True, backend="aot_eager")
    assert_same(step(ours, **batch(padding)), step(eager, **batch(padding)))
    with torch.profiler.profile() as profile:
        ours(**batch(padding))
    assert "tern::after_attention" in {event.name for event in profile.events()}


@full
def test_layers_compile_on_their_own():
    torch.compiler.reset()
    ours, eager = pair("gemma3_text")
    for layer in ours.model.layers:
        layer.compile(fullgraph=True, backend="aot_eager")
    for inputs in batch(), batch("right"):
        assert_same(step(ours, **inputs, use_cache=False), step(eager, **inputs))


def test_f64_stays_pytorchs():
    ours, eager = (model.double() for model in pair())
    assert_same(step(ours, **batch("right")), step(eager, **batch("right")))


def test_first_call_leaves_the_generator_as_later_ones_do():
    model, losses = T.accelerate(build("gpt2", resid_pdrop=0.2)), []
    for _ in range(2):
        torch.manual_seed(3)
        losses.append(model(**batch()).loss)
    assert losses[0] == losses[1]


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=full)])
def test_compiled_graph_serves_any_size(backend):
    torch.compiler.reset()
    ours, eager = pair("gemma3_text")
    ours.compile(fullgraph=True, dynamic=True, backend=backend)
    for samples, stance in (3, "default"), (5, "fail_on_recompile"):
        inputs = batch(samples=samples) | dict(use_cache=False)
        with torch.compiler.set_stance(stance):
            assert_same(step(ours, **inputs), step(eager, **inputs))


@pytest.mark.parametrize("family", mostly_full("qwen3"))
def test_layers_ops_keep_the_contract_of_custom_ops(family):
    with Recorder() as recorder:
        step(pair(family)[0], **batch())
    for op, args in dict(recorder.calls).items():
        if "before_attention" in op.name() or "after_attention" in op.name():
            args = tree_map_only(torch.Tensor, torch.detach, args)
            torch.library.opcheck(op, args, test_utils=("test_schema", "test_faketensor"))


def test_first_call_asks_for_a_layers_kernels_before_it_runs_any(monkeypatch):
    from tern.torch._preparing import _DryRun

    asked, dispatch = [], _DryRun.__torch_dispatch__

    def noting(self, op, *rest, **keywords):
        asked.append(op.name())
        return dispatch(self, op, *rest, **keywords)

    monkeypatch.setattr(_DryRun, "__torch_dispatch__", noting)
    model = pair(intermediate_size=72)[0]
    for _ in range(2):
        model(**batch())
    ours = [name for name in asked if name.startswith("tern::")]
    assert len(ours) == len(set(ours)) == 6
