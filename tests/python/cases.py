"""Calls that work on `tern.torch` or on `twins`, as `f`, and the shapes of their inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch

from support import full, integers, leaf, randn


@dataclass
class Case:
    call: Callable
    shapes: list
    constants: Callable = tuple

    def inputs(self, dtype=torch.float32):
        return [*(leaf(*shape, dtype=dtype) for shape in self.shapes), *self.constants()]

    def on(self, functions):
        return lambda *inputs: self.call(functions, *inputs)


def attention(**options):
    return lambda f, *inputs: f.scaled_dot_product_attention(*inputs, **options)


def transposed_attention(f, q, k, v):
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    return f.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


def packed_rope(f, t, freqs, starts, offsets):
    return f.apply_rotary_pos_emb(t, freqs, "thd", offsets, cu_seqlens=starts)


def angles():
    return [randn(9, 1, 1, 16)]


def fused_linear(activation, *names):
    def call(f, x, w, *rest):
        return f.linear(x, w / 4, activation=activation, **dict(zip(names, rest, strict=True)))

    return call


def mlp(name, weights, activation, *names):
    """Smaller weights keep the hidden values where activations bend."""

    def call(f, x, *rest):
        options = dict(zip(names, rest[weights:], strict=True))
        return getattr(f, name)(x, *(w / 8 for w in rest[:weights]), activation, **options)

    return call


def head(**options):
    def call(f, x, w, b, target, weight=None):
        return f.linear_cross_entropy(x, w / 4, target, linear_bias=b, weight=weight, **options)

    return call


def labels():
    return [integers([[3, -100, 47, 0, 9, 9, 1, 2], [5, 6, 7, 8, -100, 10, 11, 40]])]


def class_weights(count):
    return randn(count).abs() + 0.5


TOKENS, UP, DOWN = (2, 8, 32), (48, 32), (32, 48)
HEADS = (2, 4, 9, 16)

# One for each function.
BASIC = {
    "attention": Case(transposed_attention, [(2, 9, 4, 16), (2, 9, 2, 16), (2, 9, 2, 16)]),
    "layer_norm": Case(lambda f, x, w, b: f.layer_norm(x, [32], w, b), [(2, 3, 32), (32,), (32,)]),
    "rms_norm": Case(lambda f, x, w: f.rms_norm(x, [32], w, 1e-3), [(2, 3, 32), (32,)]),
    "gelu": Case(lambda f, x: f.gelu(x), [(6, 32)]),
    "silu": Case(lambda f, x: f.silu(x), [(6, 32)]),
    "swiglu": Case(lambda f, x: f.swiglu(*x.chunk(2, -1)), [(6, 64)]),
    "softmax": Case(lambda f, x: f.softmax(x, -1), [(6, 32)]),
    "cross_entropy": Case(
        lambda f, x, y: f.cross_entropy(x, y), [(4, 32)], lambda: [integers([3, -100, 31, 0])]
    ),
    "linear_cross_entropy": Case(head(), [TOKENS, UP, (48,)], labels),
    "linear": Case(lambda f, x, w, b: f.linear(x, w, b), [(2, 8, 32), (32, 32), (32,)]),
    "fused_linear": Case(
        fused_linear("silu", "bias", "gate", "residual"), [TOKENS, (32, 32), (32,), TOKENS, TOKENS]
    ),
    "gated_mlp": Case(mlp("gated_mlp", 3, "silu", "residual"), [TOKENS, UP, UP, DOWN, TOKENS]),
    "add_rms_norm": Case(
        lambda f, x, r, w: torch.cat(f.add_rms_norm(x, r, w, 1e-3)), [(2, 3, 32), (2, 3, 32), (32,)]
    ),
    "rope": Case(lambda f, x, cos, sin: f.rope(x, cos, sin), [HEADS, (9, 16), (9, 16)]),
    "rotary_sbhd": Case(lambda f, t, a: f.apply_rotary_pos_emb(t, a), [(7, 2, 4, 16)], angles),
}

VARIED = {
    "attention_masked": Case(attention(scale=0.3), [HEADS] * 3, lambda: [randn(2, 1, 9, 9) > -1]),
    "attention_of_matrices": Case(attention(is_causal=True), [(9, 16)] * 3),
    "attention_broadcast": Case(attention(is_causal=True), [(3, *HEADS), HEADS, (1, 1, 9, 16)]),
    "layer_norm_of_two_axes": Case(
        lambda f, x, w, b: f.layer_norm(x, (4, 8), w, b, 0.1), [(6, 4, 8), (4, 8), (4, 8)]
    ),
    "rms_norm_without_weight": Case(lambda f, x: f.rms_norm(x, [32]), [(6, 32)]),
    "gelu_tanh": Case(lambda f, x: f.gelu(x, approximate="tanh"), [(6, 32)]),
    "swiglu_broadcast": Case(lambda f, gate, up: f.swiglu(gate, up), [(6, 32), (32,)]),
    "softmax_of_columns": Case(lambda f, x: f.softmax(x, 0), [(6, 5)]),
    "cross_entropy_of_axis_1": Case(
        lambda f, x, y: f.cross_entropy(
            x, y, ignore_index=1, reduction="none", label_smoothing=0.1
        ),
        [(2, 5, 3)],
        lambda: [integers([[0, 1, 2], [4, 3, 1]])],
    ),
    "cross_entropy_sum": Case(
        lambda f, x, y: f.cross_entropy(x, y, reduction="sum"), [(32,)], lambda: [integers(3)]
    ),
    "cross_entropy_with_class_weights": Case(
        lambda f, x, y, w: f.cross_entropy(x, y, w, label_smoothing=0.1),
        [(4, 32)],
        lambda: [integers([3, 5, 31, 0]), class_weights(32)],
    ),
    "cross_entropy_of_learned_probabilities": Case(
        lambda f, x, p, w: f.cross_entropy(x, p.sigmoid(), w, label_smoothing=0.1),
        [(2, 5, 3), (2, 5, 3)],
        lambda: [class_weights(5)],
    ),
    "linear_cross_entropy_of_each_row": Case(
        head(reduction="none", label_smoothing=0.1),
        [TOKENS, UP, (48,)],
        lambda: [*labels(), class_weights(48)],
    ),
    "linear_cross_entropy_capped": Case(head(softcap=2.0, z_loss=0.1), [TOKENS, UP, (48,)], labels),
    "linear_of_no_tokens": Case(lambda f, x, w: f.linear(x, w), [(2, 0, 32), (32, 32)]),
    "linear_with_gelu": Case(fused_linear("gelu"), [TOKENS, (32, 32)]),
    "linear_with_broadcast_residual": Case(
        fused_linear(None, "residual"), [TOKENS, (32, 32), (8, 1)]
    ),
    "linear_with_gelu_gate": Case(fused_linear("gelu_tanh", "gate"), [TOKENS, (32, 32), TOKENS]),
    "mlp": Case(mlp("mlp", 2, "gelu", "up_bias", "down_bias"), [TOKENS, UP, DOWN, (48,), (32,)]),
    "add_layer_norm": Case(
        lambda f, *inputs: f.add_layer_norm(*inputs)[0], [(2, 3, 32), (2, 3, 32), (32,), (32,)]
    ),
    "rope_of_part_for_each_head": Case(
        lambda f, x, cos, sin: f.rope(x, cos, sin, True), [HEADS, (4, 1, 8), (4, 1, 8)]
    ),
    "rotary_thd": Case(
        packed_rope, [(7, 4, 16)], lambda: [*angles(), integers([0, 3, 7]), integers([5, 1])]
    ),
}

RARE = {
    "attention_biased": Case(
        attention(), [HEADS, (2, 4, 5, 16), (2, 4, 5, 24)], lambda: [randn(9, 5)]
    ),
    "attention_of_tuned_size": Case(attention(is_causal=True), [(1, 2, 300, 128)] * 3),
    "layer_norm_with_bias_alone": Case(
        lambda f, x, b: f.layer_norm(x, [33], bias=b), [(33,), (33,)]
    ),
    "gelu_of_misaligned_view": Case(lambda f, x: f.gelu(x[1:, 1::3].T), [(6, 32)]),
    "cross_entropy_of_each_rows_probabilities": Case(
        lambda f, x, p: f.cross_entropy(x, p.softmax(-1), reduction="none"), [(4, 32), (4, 32)]
    ),
    "linear_of_vectors": Case(lambda f, x, w: f.linear(x, w), [(33,), (33,)]),
    "linear_of_vectors_with_plain_gate": Case(fused_linear(None, "gate"), [(5, 33), (33,), (5,)]),
    "gated_mlp_with_biases": Case(
        mlp("gated_mlp", 3, "gelu_tanh", "gate_bias", "up_bias", "down_bias"),
        [(32,), UP, UP, DOWN, (48,), (48,), (32,)],
    ),
    "rope_with_tables_for_each_sample": Case(
        lambda f, x, cos, sin: f.rope(x, cos, sin), [HEADS, (2, 1, 9, 16), (2, 1, 9, 16)]
    ),
    "add_rms_norm_for_its_sum": Case(lambda f, x, r: f.add_rms_norm(x, r)[1], [(6, 32), (6, 32)]),
    "rotary_bshd": Case(
        lambda f, t, a, offsets: f.apply_rotary_pos_emb(t, a, "bshd", offsets, True),
        [(2, 5, 4, 24)],
        lambda: [*angles(), integers([4, 0])],
    ),
}


def each(cases, marks=()):
    return [pytest.param(case, id=name, marks=marks) for name, case in cases.items()]


ALL = [*each(BASIC), *each(VARIED), *each(RARE, full)]
