"""A quantised weight multiplies as its dequantised twin does, and survives being stored."""

import copy
import io
import pickle
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import tern
import tern.torch as T
import twins
from support import (
    DEVICE,
    Recorder,
    assert_all_near,
    assert_near,
    full,
    gpu,
    in_f64,
    integers,
    leaf,
    randn,
    result_and_gradients,
)
from test_compile import check_ops

BF16, F16 = torch.bfloat16, torch.float16
N, K = 48, 160

# Of rounding a normal weight to the nearest: a step over the root of 12, with a fifth to spare.
ERRORS = {"int4": 0.12, "int8": 0.008, "fp8": 0.032}


def quantized(kind="int4", shape=(N, K), dtype=BF16, **options):
    return T.quantize(randn(*shape, dtype=dtype) / 8, kind, **options)


@pytest.mark.parametrize("kind", ERRORS)
def test_weight_is_rounded_to_the_nearest(kind):
    weight = randn(N, K, dtype=BF16)
    q = T.quantize(weight, kind)
    assert (q.kind, q.shape, q.dtype, q.device) == (kind, weight.shape, BF16, weight.device)
    assert (q.dequantize().float() - weight).norm() < ERRORS[kind] * weight.float().norm()


def test_weight_is_its_values_less_their_zero_points_times_their_scales():
    q = quantized("int8", group=64, zero_points=True)
    state = q.state_dict()
    scale, zeros = (state[name].repeat_interleave(64, 1)[:, :K] for name in ("scale", "zero_point"))
    assert_near(q.dequantize(), (state["values"].view(torch.int8).double() - zeros) * scale)


@pytest.mark.parametrize("rows", [(), (2, 19)])
@pytest.mark.parametrize("kind", ERRORS)
def test_linear_and_its_gradients_are_the_dequantised_weights(kind, rows):
    q, inputs = quantized(kind), [leaf(*rows, K, dtype=BF16), leaf(N, dtype=BF16)]
    actual = result_and_gradients(lambda x, b: T.linear(x, q, b), inputs)
    weight, wide = in_f64(q.dequantize()), list(map(in_f64, inputs))
    assert_all_near(actual, result_and_gradients(lambda x, b: F.linear(x, weight, b), wide))


def test_epilogues_and_mlps_take_it():
    gate, up, down = quantized(), quantized(), quantized(shape=(K, N))
    dense, x = [in_f64(q.dequantize()) for q in (gate, up, down)], leaf(2, 19, K, dtype=BF16)
    actual = result_and_gradients(lambda x: T.gated_mlp(x, gate, up, down, residual=x), [x])
    expected = result_and_gradients(
        lambda x: twins.gated_mlp(x, *dense, "silu", residual=x), [in_f64(x)]
    )
    assert_all_near(actual, expected)


def test_input_of_another_dtype_is_converted_and_keeps_its_own():
    q, x = quantized(dtype=torch.float32), randn(2, 19, K)
    out = T.linear(x, q)
    assert (q.dtype, out.dtype) == (BF16, torch.float32)
    assert_near(out, F.linear(x, q.dequantize(torch.float32)), BF16)
    with torch.autocast(DEVICE.type, F16):
        assert (T.linear(x, q).dtype, q.dtype) == (F16, BF16)


def test_pytorchs_linear_takes_it_and_other_functions_say_why_not():
    q, x = quantized(), randn(2, 19, K, dtype=BF16)
    assert torch.equal(F.linear(x, q), T.linear(x, q))
    with pytest.raises(NotImplementedError, match="dequantize"):
        torch.matmul(x, q)


def test_grouped_mm_takes_a_stack():
    q, x, ends = quantized(shape=(3, N, K)), leaf(40, K, dtype=BF16), integers([7, 7, 40])
    dense = q.dequantize()
    assert_all_near(
        *(result_and_gradients(lambda x, w=w: T.grouped_mm(x, w.mT, ends), [x]) for w in (q, dense))
    )
    with pytest.raises(ValueError, match="the mT of a quantised stack"):
        T.grouped_mm(x, q, ends)
    with pytest.raises(ValueError, match="for grouped_mm"):
        T.linear(x, q)


def test_both_products_compile_into_one_graph():
    torch.compiler.reset()
    q, stack, ends = quantized(shape=(K, K)), quantized(shape=(3, N, K)), integers([7, 7, 38])

    def call(x):
        return T.grouped_mm(T.linear(x, q).flatten(0, 1), stack.mT, ends)

    x = leaf(2, 19, K, dtype=BF16)
    compiled = torch.compile(call, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_all_near(*(result_and_gradients(f, [x]) for f in (compiled, call)))


@full
def test_opcheck_passes():
    with Recorder() as recorder:
        T.linear(leaf(2, 19, K, dtype=BF16), quantized()).sum().backward()
    assert len(check_ops(recorder.calls, with_gradients=False)) == 5


def through_a_file(thing):
    torch.save(thing, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def through_state(q):
    other = quantized("int8", q.shape)
    other.load_state_dict(through_a_file(q.state_dict()))
    return other


COPIES = [copy.deepcopy, lambda q: pickle.loads(pickle.dumps(q)), through_a_file, through_state]


@pytest.mark.parametrize("copied", COPIES)
@pytest.mark.parametrize("kind", ERRORS)
def test_copy_is_the_same_weight(kind, copied):
    q = quantized(kind, (N, 161))
    twin = copied(q)
    assert (twin.kind, twin.group) == (kind, q.group) and twin.packed is not q.packed
    assert torch.equal(twin.dequantize(), q.dequantize())


def test_packed_bytes_are_never_stored():
    q = quantized()
    assert bytes(q.packed[:64].tolist()) not in pickle.dumps(q)
    assert not [*q.buffers(), *q.parameters()]
    shapes = {name: (x.dtype, *x.shape) for name, x in q.state_dict().items()}
    assert shapes == dict(
        format=(torch.int64, 4),
        values=(torch.uint8, N, K // 2),
        scale=(BF16, N, 2),
        zero_point=(torch.int8, N, 2),
    )


def test_state_of_version_1_means_what_it_did():
    q = quantized(shape=(1, 3))
    q.load_state_dict(
        dict(
            format=torch.tensor([1, 1, 0, 3]),
            values=torch.tensor([[0x78, 0x0F]], dtype=torch.uint8),
            scale=torch.tensor([[0.5]]),
            zero_point=torch.tensor([[-2]], dtype=torch.int8),
        )
    )
    assert q.dequantize().tolist() == [[-3, 4.5, 0.5]]


def test_pickles_of_version_1_still_open():
    path = Path(__file__).parent / "checkpoints" / "weights_1.pt"
    for q, dense in torch.load(path, DEVICE, weights_only=True):
        assert torch.equal(q.dequantize(), dense)


DAMAGE = {
    "reads version 1": lambda s: s["format"][:1].fill_(2),
    "has no scale": lambda s: s.pop("scale"),
    r"scale has shape \[48, 1\]; expected \[48, 2\]": lambda s: s.update(scale=s["scale"][:, :1]),
    "group is 48": lambda s: s["format"][2:3].fill_(48),
    "expected rows of 80 bytes": lambda s: s.update(values=s["values"].float()),
    r"its shape is \[47, 160\]": lambda s: s.update(values=s["values"][1:]),
    "zero_point out of range": lambda s: s["zero_point"].fill_(9),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damaged_state_is_named_and_changes_nothing(message):
    q, state = quantized(), quantized().state_dict()
    before = q.dequantize()
    DAMAGE[message](state)
    with pytest.raises(RuntimeError, match=message):
        q.load_state_dict(state)
    assert torch.equal(q.dequantize(), before)


def test_new_dtype_packs_the_same_tensors_again():
    q = quantized(dtype=F16)
    state, before = q.state_dict(), q.dequantize()
    assert q.bfloat16().dtype is BF16 and q.float().dtype is BF16
    assert_near(q.dequantize(), before)
    torch.testing.assert_close(q.state_dict(), state, rtol=0, atol=0)
    assert torch.equal(q.half().dequantize(), before)


def test_weight_on_meta_can_be_loaded():
    q = quantized()
    state, before = q.state_dict(), q.dequantize()
    assert q.to("meta").device.type == "meta"
    q.to_empty(device=DEVICE).load_state_dict(state)
    assert torch.equal(q.dequantize(), before)


@gpu
def test_weight_moves_between_devices():
    q = quantized()
    before = q.dequantize()
    assert torch.equal(q.cpu().dequantize(), before.cpu())
    assert torch.equal(q.to(DEVICE).dequantize(), before)


@pytest.mark.parametrize(
    ("message", "shape", "options"),
    [
        ("kind is 'nf4'", (N, K), dict(kind="nf4")),
        ("group is 48", (N, K), dict(group=48)),
        ("group is -1", (N, K), dict(group=-1)),
        ("fp8, which has none", (N, K), dict(kind="fp8", zero_points=True)),
        (r"weight has shape \[48\]", (N,), {}),
    ],
)
def test_bad_request_is_named(message, shape, options):
    with pytest.raises(ValueError, match=message):
        quantized(shape=shape, **options)


def test_bad_tensors_are_named():
    weight = randn(N, K, dtype=BF16)
    with pytest.raises(tern.Error, match=r"a has shape \[2, 48\]"):
        T.linear(randn(2, N), T.quantize(weight, "int4"))
    weight[3, 5] = float("nan")
    with pytest.raises(ValueError, match="infinity or a NaN"):
        T.quantize(weight, "int4")


def test_any_modules_linear_layers_are_quantised():
    layers = (
        nn.Linear(K, N),
        T.GatedMLP(N, K),
        nn.TransformerEncoderLayer(N, 2, K, batch_first=True),
    )
    model, x = nn.Sequential(*layers).to(DEVICE, BF16).eval(), randn(2, 19, K, dtype=BF16)
    with torch.no_grad():
        expected = model(x)
        assert T.quantize_model(model, "int8") is model
        assert (model(x) - expected).norm() < 0.03 * expected.norm()
    assert sum(isinstance(m, T.QuantizedWeight) for m in model.modules()) == 6
    with pytest.raises(ValueError, match="left to quantise"):
        T.quantize_model(model, "int8")
