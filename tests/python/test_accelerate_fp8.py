"""With fp8=True a layer's three products are of quantised factors, and nothing else changes."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from transformers.pytorch_utils import Conv1D

import tern.torch as T
from families import MIXTURES, assert_same, batch, build, mostly_full, ops_in, step
from support import DEVICE, Recorder, full, leaf, result_and_gradients
from tern.torch._fp8_layers import fp8_linear, fp8_mlp
from test_compile import check_ops


def quantized(x, height):
    """To e4m3, with a scale for each `height` rows by 128 columns."""
    rows, columns = x.shape
    blocks = F.pad(x, (0, -columns % 128, 0, -rows % height))
    blocks = blocks.unflatten(1, (-1, 128)).unflatten(0, (-1, height))
    scale = (blocks.abs().amax((1, 3), keepdim=True) / 448).clamp(min=1e-30)
    values = (blocks / scale).flatten(2).flatten(0, 1)[:rows, :columns]
    return values.to(torch.float8_e4m3fn), scale[:, 0, :, 0]


def product(a, b):
    """a @ b.T, summed as the device sums. Hopper keeps 14 bits, which moves many of the next
    product's factors to another fp8. test_products.py holds scaled_mm to exact sums."""
    (a, a_scale), (b, b_scale) = quantized(a, 1), quantized(b, 128)
    return T.scaled_mm(a, b.T, a_scale, b_scale.T, out_dtype=torch.float32)


class Product(torch.autograd.Function):
    """The recipe."""

    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return product(x, weight)

    @staticmethod
    def backward(ctx, dout):
        x, weight = ctx.saved_tensors
        return product(dout, weight.T), product(dout.T, x.T)


def linear(x, weight, bias):
    out = Product.apply(x.flatten(0, -2), weight).unflatten(0, x.shape[:-1])
    return out if bias is None else out + bias


def gated_mlp(x, gate, gate_bias, up, up_bias, down, down_bias, residual):
    both = linear(x, torch.cat([gate, up]), None).chunk(2, -1)
    gate, up = (p if b is None else p + b for p, b in zip(both, (gate_bias, up_bias), strict=True))
    return linear(F.silu(gate) * up, down, down_bias) + residual


def errors(actual, expected):
    """A last bit can move a value to the next fp8, so single elements say little."""
    pairs = zip(actual, expected, strict=True)
    return torch.stack([(one - other).norm() / other.norm() for one, other in pairs])


@pytest.mark.parametrize("tokens", [(3, 48), (1, 133)])
def test_linear_follows_the_recipe(tokens):
    inputs = leaf(*tokens, 200), leaf(136, 200), leaf(136)
    results = (result_and_gradients(f, inputs) for f in (fp8_linear, linear))
    assert errors(*results).max() < 2e-3  # fp8 itself is off by 0.03


@pytest.mark.parametrize("has_bias", [False, True])
def test_mlp_follows_the_recipe(has_bias):
    def with_small_weights(mlp, *more):
        def call(x, gate, up, down, residual, *biases):
            b = biases or [None] * 3
            return mlp(x, gate / 12, b[0], up / 12, b[1], down / 12, b[2], residual, *more)

        return call

    shapes = (3, 48, 144), (256, 144), (256, 144), (144, 256), (3, 48, 144)
    inputs = [leaf(*shape) for shape in (*shapes, *[(256,), (256,), (144,)] * has_bias)]
    ours, twin = (
        with_small_weights(fp8_mlp, T._activation.kind_of("silu")),
        with_small_weights(gated_mlp),
    )
    assert (
        errors(result_and_gradients(ours, inputs), result_and_gradients(twin, inputs)).max() < 5e-3
    )


def following_the_recipe(model):
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear) and name != "lm_head":
            module.forward = lambda x, m=module: linear(x, m.weight, m.bias)
        elif isinstance(module, Conv1D):
            module.forward = lambda x, m=module: linear(x, m.weight.T, m.bias)
    return model


def test_model_of_whole_blocks_follows_the_recipe():
    sizes = dict(head_dim=64, intermediate_size=128, num_hidden_layers=1, attention_bias=True)
    ours, twin = T.accelerate(build(**sizes), fp8=True), following_the_recipe(build(**sizes))
    actual = step(ours, **batch())
    assert errors(actual, step(twin, **batch())).max() < 5e-3
    assert errors(actual, step(build(**sizes), **batch())).max() > 2e-2


@pytest.mark.parametrize("family", [*mostly_full("qwen2", "gemma3_text", "gpt2"), *MIXTURES])
def test_step_is_about_as_near_to_eagers_as_the_recipe_is(family):
    every_expert = dict(num_experts_per_tok=4, num_experts=4) if family in MIXTURES else {}
    ours, twin, eager = (build(family, **every_expert) for _ in range(3))
    T.accelerate(ours, fp8=True)
    expected = step(eager, **batch("right"))
    bound = 2 * errors(step(following_the_recipe(twin), **batch("right")), expected).max()
    assert errors(step(ours, **batch("right")), expected).max() < bound
    ops = ops_in(step, ours, **batch("right"))
    assert ops.count("tern::fp8_linear_backward") == 2 and "tern::after_attention" not in ops
    assert ops.count("tern::fp8_mlp_backward") == (0 if family in MIXTURES else 2)


def test_other_samples_change_no_tokens_result():
    model, ids = T.accelerate(build(), fp8=True), batch()["input_ids"]
    embeddings = model.get_input_embeddings()(ids).detach()
    beside_others = torch.cat([embeddings[:1], embeddings[1:].flip(2) * 1e3])
    one, other = (model(inputs_embeds=x).logits[0] for x in (embeddings, beside_others))
    assert torch.equal(one, other)


def test_nothing_is_quantised_unasked_or_for_inference():
    def has_fp8(model):
        return any("fp8" in name for name in ops_in(model, **batch()))

    model = build()
    assert not has_fp8(T.accelerate(model))
    assert has_fp8(T.accelerate(model, fp8=True)) and has_fp8(copy.deepcopy(model))
    assert T.acceleration_report(model).replaced["model.layers.0"].endswith("mlp in fp8")
    torch.testing.assert_close(model.state_dict(), build().state_dict(), rtol=0, atol=0)
    with torch.no_grad():
        assert_same([model.eval()(**batch()).logits], [build()(**batch()).logits])
    assert not has_fp8(T.accelerate(model.train()))


def test_model_with_nothing_to_quantise_is_refused():
    with pytest.raises(ValueError, match="fp8 is for attention and MLPs"):
        T.accelerate(nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8)), fp8=True)


def test_hooked_layer_is_called_and_the_others_stay_in_fp8():
    model, calls = T.accelerate(build(num_hidden_layers=1), fp8=True), []
    model.model.layers[0].self_attn.q_proj.register_forward_hook(lambda *_: calls.append(1))
    ops = ops_in(step, model, **batch())
    assert (len(calls), ops.count("tern::fp8_linear"), ops.count("tern::fp8_mlp")) == (1, 3, 1)


@pytest.mark.parametrize("frozen", ["k_proj", "gate_proj", "_proj", "norm embed lm_head"])
def test_frozen_weights_leave_the_others_their_gradients(frozen):
    model = T.accelerate(build(), fp8=True)
    names = [name for name, _ in model.named_parameters()]
    expected = dict(zip(names, step(model, **batch())[1:], strict=True))
    for name, parameter in model.named_parameters():
        if any(part in name for part in frozen.split()):
            parameter.requires_grad_(False)
            del expected[name]
    assert_same(step(model, **batch())[1:], expected.values())


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing_changes_nothing(is_reentrant):
    model = T.accelerate(build(), fp8=True)
    expected = step(model, **batch())
    model.gradient_checkpointing_enable(dict(use_reentrant=is_reentrant))
    assert_same(step(model, **batch()), expected)


@full
def test_autocast_gives_f32_gradients():
    model = T.accelerate(build(), fp8=True)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        actual = step(model, **batch())
    assert {x.dtype for x in actual} == {torch.float32}
    assert errors(actual, step(build(), **batch())).max() < 0.5


def test_compiled_model_is_one_graph_of_any_size():
    torch.compiler.reset()
    model = T.accelerate(build(num_hidden_layers=1), fp8=True)
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    inputs = batch() | dict(use_cache=False)
    assert errors(step(compiled, **inputs), step(model, **inputs)).max() < 5e-3


@full
def test_opcheck_passes():
    with Recorder() as recorder:
        step(T.accelerate(build(num_hidden_layers=1), fp8=True), **batch())
    calls = [c for c in recorder.calls if "fp8" in c[0].name() or "before_" in c[0].name()]
    assert len(check_ops(calls, with_gradients=False)) == 6
