"""Each function gives what its twin in PyTorch gives, or refuses."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention.bias import causal_lower_right
from torch.utils.checkpoint import checkpoint

import tern
import tern.torch as T
import twins
from cases import ALL, BASIC, HEADS, RARE, VARIED, each
from support import (
    DEVICE,
    DTYPES,
    assert_all_near,
    assert_near,
    full,
    in_f64,
    integers,
    leaf,
    randn,
    result_and_gradients,
)


def assert_matches_twin(case, dtype):
    inputs = case.inputs(dtype)
    actual = result_and_gradients(case.on(T), inputs)
    assert all(x.dtype == dtype and x.device.type == DEVICE.type for x in actual)
    assert_all_near(actual, result_and_gradients(case.on(twins), [in_f64(x) for x in inputs]))


@pytest.mark.parametrize("case", ALL)
def test_result_and_gradients_match_the_twin(case):
    assert_matches_twin(case, torch.float32)


@full
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("case", each(BASIC | {"tuned": RARE["attention_of_tuned_size"]}))
def test_16_bits_match_the_twin(case, dtype):
    assert_matches_twin(case, dtype)


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm", "silu", "softmax", "cross_entropy"])
def test_signature_is_the_twins(name):
    def parameters(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert parameters(getattr(T, name)) == parameters(getattr(F, name))


@pytest.mark.parametrize("case", each(BASIC))
def test_autocast_gives_the_twins_dtype(case):
    is_product = case in [
        BASIC[name]
        for name in ("attention", "linear", "fused_linear", "gated_mlp", "linear_cross_entropy")
    ]
    inputs = case.inputs(torch.float32 if is_product else torch.bfloat16)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        actual, expected = (case.on(f)(*inputs) for f in (T, twins))
    assert actual.dtype == expected.dtype
    assert_near(actual, case.on(twins)(*map(in_f64, inputs)), torch.bfloat16)


@pytest.mark.parametrize("name", ["linear", "fused_linear", "gated_mlp"])
def test_autocast_gives_gradients_in_the_leaves_dtype(name):
    case = BASIC[name]
    inputs = case.inputs()
    actual = result_and_gradients(torch.autocast(DEVICE.type, torch.bfloat16)(case.on(T)), inputs)
    assert {x.dtype for x in actual[1:]} == {torch.float32}
    assert_all_near(actual, result_and_gradients(case.on(twins), inputs), torch.bfloat16)


def test_narrow_input_joins_a_wide_residual():
    case = BASIC["add_rms_norm"]
    inputs = [leaf(6, 32, dtype=torch.bfloat16), leaf(6, 32), leaf(32)]
    actual, expected = (result_and_gradients(case.on(f), inputs) for f in (T, twins))
    assert [x.dtype for x in actual] == [x.dtype for x in expected]
    assert_all_near(actual, expected)


@pytest.mark.parametrize("case", each(BASIC | {"mlp": VARIED["mlp"]}))
def test_each_gradient_is_right_when_it_alone_is_needed(case):
    inputs = case.inputs()
    _, *expected = result_and_gradients(case.on(twins), [in_f64(x) for x in inputs])
    for i, gradient in enumerate(expected):
        alone = [x if j == i else x.detach() for j, x in enumerate(inputs)]
        assert_near(result_and_gradients(case.on(T), alone)[1], gradient)


def test_unknown_activation_is_refused():
    with pytest.raises(ValueError, match="activation is 'relu'"):
        T.linear(randn(4, 32), randn(8, 32), activation="relu")


def test_rms_norm_has_the_twins_default_epsilon():
    x = randn(6, 32) * 1e-4
    assert_near(T.rms_norm(x, [32]), F.rms_norm(x, [32]))


def test_attention_result_is_laid_out_as_the_query():
    case = BASIC["attention"]
    assert case.on(T)(*case.inputs()).transpose(1, 2).is_contiguous()


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_row_hidden_by_a_large_finite_mask_weighs_its_keys_alike(dtype):
    q, k = (torch.zeros(1, 1, n, 16, dtype=dtype, device=DEVICE) for n in (1, 4))
    v = (k + integers([1, 2, 3, 4])[:, None]).requires_grad_()
    mask = torch.full((1, 4), torch.finfo(dtype).min, dtype=dtype, device=DEVICE)
    out = T.scaled_dot_product_attention(q, k, v, mask)
    out.backward(torch.ones_like(out))
    assert_near(out, torch.full_like(out, 2.5))
    assert_near(v.grad, torch.full_like(v, 0.25))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_left_padding_by_a_large_finite_mask_gives_the_formulas_gradients(dtype):
    is_token = torch.arange(9) >= torch.tensor([0, 4]).view(2, 1, 1, 1)
    mask = torch.where(is_token & torch.ones(9, 9).tril().bool(), 0, torch.finfo(dtype).min)
    inputs = [*(leaf(*HEADS, dtype=dtype) for _ in "qkv"), mask.to(DEVICE, dtype)]

    def formula(q, k, v, mask):
        return F.softmax(q @ k.mT / 4 + mask, -1) @ v

    assert_all_near(
        result_and_gradients(T.scaled_dot_product_attention, inputs),
        result_and_gradients(formula, [in_f64(x) for x in inputs]),
    )


def dropping_attention(q, k, v):
    return T.scaled_dot_product_attention(q, k, v, dropout_p=0.25)


def test_dropout_follows_the_seed_and_checkpointing():
    inputs = [leaf(*HEADS) for _ in "qkv"]
    torch.manual_seed(1)
    first, second = (result_and_gradients(dropping_attention, inputs) for _ in range(2))
    assert not torch.equal(first[0], second[0])
    torch.manual_seed(1)
    again = result_and_gradients(
        lambda *qkv: checkpoint(dropping_attention, *qkv, use_reentrant=False), inputs
    )
    assert_all_near(again, first)


def test_backward_drops_the_weights_that_forward_dropped():
    q, k = leaf(2, 4, 16, 16), leaf(2, 4, 16, 16)
    identity = torch.eye(16, device=DEVICE).repeat(2, 4, 1, 1).requires_grad_()
    actual = result_and_gradients(dropping_attention, [q, k, identity])
    kept = actual[0].cpu() != 0
    assert 0.7 < kept.double().mean() < 0.8

    def twin(q, k, v):
        return (F.softmax(q @ k.mT / 4, -1) * kept / 0.75) @ v

    assert_all_near(actual, result_and_gradients(twin, [in_f64(x) for x in (q, k, identity)]))


def test_label_out_of_range_raises_once():
    logits = randn(4, 32)
    with pytest.raises(tern.DeviceDataError, match="labels"):
        T.cross_entropy(logits, integers([0, 32, 1, 2]))
        T.synchronize()
    labels = integers([0, 31, 1, 2])
    assert_near(T.cross_entropy(logits, labels), F.cross_entropy(logits, labels))
    T.synchronize()


def test_bad_shape_raises_the_librarys_message():
    with pytest.raises(tern.Error, match="tern_gemm"):
        T.linear(randn(4, 32), randn(8, 31))


def test_threads_share_a_device():
    xs = [randn(6, 32) for _ in range(32)]
    with ThreadPoolExecutor(4) as pool:
        assert_all_near(list(pool.map(T.gelu, xs)), [F.gelu(x) for x in xs])


def attend(mask=None, width=16):
    return T.scaled_dot_product_attention(*(randn(1, 1, 4, width) for _ in "qkv"), mask)


UNSUPPORTED = {
    "f64": lambda: T.gelu(randn(4).double()),
    "integers": lambda: T.softmax(integers([1, 2]), 0),
    "softmax to f64": lambda: T.softmax(randn(4), 0, dtype=torch.float64),
    "sparse": lambda: T.linear(randn(4, 4).to_sparse(), randn(4, 4)),
    "nine axes": lambda: T.gelu(randn(*[1] * 9)),
    "in place": lambda: T.silu(randn(4), inplace=True),
    "learned class weights": lambda: T.cross_entropy(leaf(1, 4), randn(1, 4), leaf(4)).backward(),
    "head with probabilities": lambda: T.linear_cross_entropy(*(randn(4, 4) for _ in range(3))),
    "reduce": lambda: T.cross_entropy(randn(1, 4), integers([0]), reduce=False),
    "causal bias": lambda: attend(causal_lower_right(4, 4)),
    "wide head": lambda: attend(width=520),
    "context parallel": lambda: T.apply_rotary_pos_emb(
        randn(2, 1, 1, 4), randn(4, 1, 1, 4), cp_size=2
    ),
    "learned angles": lambda: T.apply_rotary_pos_emb(randn(2, 1, 1, 4), leaf(4, 1, 1, 4)),
    "amsgrad": lambda: T.AdamW([leaf(4)], amsgrad=True),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_unsupported_argument_is_refused(name):
    with pytest.raises(NotImplementedError, match="Tern"):
        UNSUPPORTED[name]()
