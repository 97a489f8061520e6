"""scaled_mm and grouped_mm mean what PyTorch's do."""

import itertools

import pytest
import torch

import tern
import tern.torch as T
from support import (
    DEVICE,
    DTYPES,
    Recorder,
    assert_all_near,
    assert_near,
    in_f64,
    leaf,
    randn,
    result_and_gradients,
)
from test_compile import check_ops

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
M, K, N = 48, 256, 256
SCALES = {
    "tensors": ((), ()),
    "rows": ((M, 1), (1, N)),
    "blocks": ((M, 2), (2, 2)),
    "groups": ((M, 2), (2, N)),
}


def factors(scaling="tensors", first=E4M3):
    scales = (randn(*shape).abs() + 0.5 for shape in SCALES[scaling])
    return randn(M, K).to(first), randn(N, K).to(E4M3).t(), *scales


def dequantized(x, scale):
    scale = torch.atleast_2d(scale.cpu().double())
    for axis in 0, 1:
        scale = scale.repeat_interleave(x.shape[axis] // scale.shape[axis], axis)
    return x.cpu().double() * scale


@pytest.mark.parametrize("is_fast", [False, True])
@pytest.mark.parametrize("scaling", SCALES)
def test_scaled_mm_multiplies_the_scaled_factors(scaling, is_fast):
    (a, b, of_a, of_b), bias = factors(scaling, E5M2), randn(N, dtype=torch.bfloat16)
    out = T.scaled_mm(a, b, of_a, of_b, bias, out_dtype=torch.bfloat16, use_fast_accum=is_fast)
    assert out.dtype == torch.bfloat16
    assert_near(out, dequantized(a, of_a) @ dequantized(b, of_b) + in_f64(bias))


@pytest.mark.parametrize("dtype", [None, torch.bfloat16])
def test_scaled_mm_gives_what_pytorchs_does_on_the_cpu(dtype):
    inputs = factors()
    actual = T.scaled_mm(*inputs, out_dtype=dtype).cpu()
    expected = torch._scaled_mm(*(x.cpu() for x in inputs), out_dtype=dtype)
    assert actual.dtype == expected.dtype
    assert (actual.float() - expected.float()).norm() < 0.01 * expected.float().norm()


def test_fp8_result_saturates():
    a, b, of_a, of_b = factors()
    assert T.scaled_mm(a, b, of_a * 1e3, of_b).float().abs().max() == 448


def test_scaled_mm_names_what_is_wrong():
    a, b, of_a, of_b = factors()
    with pytest.raises(tern.Error, match=r"b_scale has shape \[3, 256\]"):
        T.scaled_mm(a, b, of_a, randn(3, N))
    with pytest.raises(NotImplementedError, match=r"scale_a of torch\.bfloat16"):
        T.scaled_mm(a, b, of_a.bfloat16(), of_b)
    with pytest.raises(NotImplementedError, match=r"mat2 of torch\.float32"):
        T.scaled_mm(a, b.float(), of_a, of_b)
    with pytest.raises(NotImplementedError, match="scale_result"):
        T.scaled_mm(a, b, of_a, of_b, scale_result=of_a)
    with pytest.raises(NotImplementedError, match="gradients through scaled_mm"):
        T.scaled_mm(a, b, of_a.requires_grad_(), of_b, out_dtype=torch.float32).sum().backward()


ENDS = [8, 8, 24, 40]
FORMS = {
    "rows": ((40, 32), (4, 32, 48)),
    "depth": ((32, 40), (40, 48)),
    "columns": ((4, 48, 32), (32, 40)),
    "matrices": ((4, 48, 32), (4, 32, 40)),
}


def offsets(form, ends=ENDS):
    return None if form == "matrices" else torch.tensor(ends, dtype=torch.int32, device=DEVICE)


def in_turn(form, ends):
    """What lies past the last end counts for nothing."""
    spans = list(enumerate(itertools.starmap(slice, itertools.pairwise([0, *ends]))))
    past = 40 - ends[-1]
    pad = torch.nn.functional.pad
    return {
        "rows": lambda a, b: pad(torch.cat([a[s] @ b[g] for g, s in spans]), (0, 0, 0, past)),
        "depth": lambda a, b: torch.stack([a[:, s] @ b[s] for _, s in spans]),
        "columns": lambda a, b: pad(torch.cat([a[g] @ b[:, s] for g, s in spans], 1), (0, past)),
        "matrices": torch.bmm,
    }[form]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", FORMS)
def test_grouped_mm_and_its_gradients_are_each_groups(form, dtype):
    inputs, ends = [leaf(*shape, dtype=dtype) for shape in FORMS[form]], [7, 7, 20, 37]
    actual = result_and_gradients(lambda a, b: T.grouped_mm(a, b, offsets(form, ends)), inputs)
    assert_all_near(actual, result_and_gradients(in_turn(form, ends), list(map(in_f64, inputs))))
    assert actual[0].is_contiguous()


@pytest.mark.parametrize("form", FORMS)
def test_grouped_mm_gives_what_pytorchs_does(form):
    a, b = (randn(*shape) for shape in FORMS[form])
    assert_near(T.grouped_mm(a, b, offsets(form)), torch._grouped_mm(a, b, offsets(form)))


def test_transposed_weights_get_a_gradient_that_lies_as_they_do():
    x, weights = leaf(40, 32), leaf(4, 48, 32)
    out = T.grouped_mm(x, weights.mT, offsets("rows"))
    expected = in_turn("rows", ENDS)(x, weights.mT)
    (actual,) = torch.autograd.grad(out.sin().sum(), weights)
    assert actual.is_contiguous()
    assert_near(actual, *torch.autograd.grad(expected.sin().sum(), weights))


def test_grouped_mm_names_what_is_wrong():
    a, b = (randn(*shape) for shape in FORMS["rows"])
    with pytest.raises(ValueError, match="offs is None"):
        T.grouped_mm(a, b)
    with pytest.raises(tern.Error, match=r"group_ends has shape \[3\]"):
        T.grouped_mm(a, b, offsets("rows", [8, 8, 40]))
    with pytest.raises(NotImplementedError, match=r"offs of torch\.float32"):
        T.grouped_mm(a, b, offsets("rows").float())
    for ends in [8, 4, 24, 40], [8, 8, 24, 41]:
        with pytest.raises(tern.DeviceDataError, match="group_ends"):
            T.grouped_mm(a, b, offsets("rows", ends))
            T.synchronize()


@pytest.mark.parametrize("form", ["rows", "columns"])
def test_grouped_mm_compiles_into_one_graph(form):
    torch.compiler.reset()
    inputs = [*(leaf(*shape) for shape in FORMS[form]), offsets(form)]
    compiled = torch.compile(T.grouped_mm, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_all_near(*(result_and_gradients(f, inputs) for f in (compiled, T.grouped_mm)))


def test_scaled_mm_compiles_into_one_graph():
    torch.compiler.reset()
    inputs = factors("rows")
    compiled = torch.compile(T.scaled_mm, fullgraph=True, dynamic=True, backend="aot_eager")
    assert torch.equal(compiled(*inputs).float(), T.scaled_mm(*inputs).float())


def test_opcheck_passes_grouped_mm():
    with Recorder() as recorder:
        T.grouped_mm(*(leaf(*shape) for shape in FORMS["rows"]), offsets("rows"))
    assert check_ops(recorder.calls, with_gradients=True) == {"tern::grouped_mm"}
