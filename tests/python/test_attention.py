"""tern.torch.attention gives what its definition does, with every option."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import func

import attention_math as M
import tern
import tern.torch as T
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
from test_gpu import captured, refill


def qkv(queries=9, keys=11):
    return [leaf(2, 4, queries, 16), leaf(2, 2, keys, 16), leaf(2, 2, keys, 16)]


def assert_same(ours, theirs, inputs):
    expected = result_and_gradients(theirs, [in_f64(x) for x in inputs])
    assert_all_near(result_and_gradients(ours, inputs), expected)


def math(*inputs, **options):
    return M.attention(*inputs, **options)[0]


def test_sinks_get_their_gradient_with_a_cap_a_window_and_slopes():
    options = dict(causal="bottom_right", window=(4, -1), softcap=2.0, alibi_slopes=randn(4).abs())
    assert_same(
        lambda q, k, v, sinks: T.attention(q, k, v, sinks=sinks, **options),
        lambda q, k, v, sinks: math(q, k, v, sinks=sinks, **options),
        [*qkv(), leaf(4)],
    )


@pytest.mark.parametrize("shape", [(2, 4, 9, 11), (4, 9, 11), (2, 1, 1, 11), (9, 1)])
def test_attn_mask_gets_its_gradient(shape):
    def attend(f):
        return lambda *x: f.scaled_dot_product_attention(*x, enable_gqa=True)

    inputs = [*qkv(), leaf(*shape)]
    ours = result_and_gradients(attend(T), inputs)
    theirs = result_and_gradients(attend(F), [in_f64(x) for x in inputs])
    assert_all_near(ours[:-1], theirs[:-1])
    torch.testing.assert_close(ours[-1].cpu().double(), theirs[-1], rtol=0, atol=1e-5)


def test_bias_that_starts_as_zeros_gets_its_gradient():
    inputs = [*qkv(), torch.zeros(4, 9, 11, device=DEVICE, requires_grad=True)]
    assert_same(
        lambda *x: T.attention(*x[:3], mask=x[3]), lambda *x: math(*x[:3], mask=x[3]), inputs
    )


def test_per_sample_gradients_of_a_bias_under_vmap():
    def loss(bias, q, attend):
        return attend(q, q, q, mask=bias).square().sum()

    bias, q = randn(9, 9), randn(3, 2, 4, 9, 16)
    each = func.vmap(func.grad(loss, (0, 1)), (None, 0, None))
    assert_all_near(each(bias, q, T.attention), each(in_f64(bias), in_f64(q), math))


def test_vmap_of_grad_keeps_each_masks_blocks():
    def loss(q, mask, attend):
        return attend(q, q, q, mask=mask).square().sum()

    q, masks = randn(2, 4, 9, 16), randn(3, 9, 9) > -1
    expected = [func.grad(loss)(in_f64(q), mask, math) for mask in masks]
    assert_all_near(func.vmap(func.grad(loss), (None, 0, None))(q, masks, T.attention), expected)


@pytest.mark.parametrize("uses_out", [False, True])
def test_lse_has_a_gradient(uses_out):
    def of(attend):
        def total(*inputs):
            out, lse = attend(*inputs)
            return lse + out[..., 0] if uses_out else lse

        return total

    q, k, v = qkv()
    assert_same(of(partial(T.attention, return_lse=True)), of(M.attention), [q, k, v.detach()])


def documents(length=130):
    numbers = torch.arange(length, device=DEVICE) // 70
    return numbers[:, None] == numbers


def test_blocks_are_sorted_into_hidden_partial_and_whole():
    assert T.attention_blocks(documents()).tolist() == [[[[2, 1, 0], [1, 1, 1], [0, 1, 2]]]]


def test_backward_takes_the_blocks_that_forward_sorted():
    inputs, mask = qkv(130, 130), documents()
    with Recorder() as recorder:
        T.attention(*inputs, mask=mask).sum().backward()
    (arguments,) = (args for op, args in recorder.calls if op.name() == "tern::attention_backward")
    assert torch.equal(arguments[6], T.attention_blocks(mask))
    assert_same(partial(T.attention, mask=mask), partial(math, mask=mask), inputs)


def test_blocks_made_once_serve_a_call():
    mask = documents()
    ours = partial(T.attention, mask=mask, blocks=T.attention_blocks(mask))
    assert_same(ours, partial(math, mask=mask), qkv(130, 130))


def test_users_blocks_make_attention_sparse():
    blocks = randn(4, 3, 6) > 0
    mask = blocks.repeat_interleave(3, 1).repeat_interleave(2, 2)[..., :11]
    assert_same(
        partial(T.attention, blocks=blocks, block_size=(3, 2)), partial(math, mask=mask), qkv()
    )


FUNCTIONS = dict(
    score="return score * tk_get(tensors[0], tk_index(tensors[0], head, 0, 0, 0));",
    derivative="return tk_get(tensors[0], tk_index(tensors[0], head, 0, 0, 0));",
    mask_function="""
        i64 prefix = tk_get_integer(tensors[1], tk_index(tensors[1], sample, 0, 0, 0));
        return key <= query || key < prefix;
    """,
)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_functions_read_their_tensors(is_sorted):
    gains, prefixes = randn(4), integers([3, 7])
    keys = torch.arange(11)
    mask = (keys <= torch.arange(9)[:, None]) | (keys < prefixes.cpu().view(2, 1, 1, 1))
    given = dict(mask_function=FUNCTIONS["mask_function"], tensors=[gains, prefixes])
    blocks = T.attention_blocks(**given, shape=(2, 1, 9, 11)) if is_sorted else None
    assert_same(
        partial(T.attention, **FUNCTIONS | given, blocks=blocks),
        partial(math, mask=mask, score=lambda s: s * gains.cpu()[:, None, None]),
        qkv(),
    )


def test_blocks_of_a_function_alone_need_only_a_device():
    causal = dict(mask_function="return key <= query;", shape=(1, 1, 128, 128))
    assert T.attention_blocks(**causal, device=DEVICE).tolist() == [[[[1, 0], [2, 1]]]]


TABLE, COUNTS, STARTS = [[4, 1, 0], [4, 3, -1]], [11, 6], [0, 5, 6]


def paged(q, k, v, **options):
    lengths = dict(query_starts=integers(STARTS), page_table=integers(TABLE))
    options = dict(key_counts=integers(COUNTS)) | options
    return T.attention(q, k, v, layout="thd", causal="bottom_right", **lengths, **options)


def paged_math(q, k, v):
    keys, values = (M.from_pages(x, TABLE, COUNTS) for x in (k, v))
    return M.packed(M.cut(q, STARTS), keys, values, causal="bottom_right")[0]


def test_shared_page_gets_the_gradients_of_all_its_sequences():
    assert_same(paged, paged_math, [leaf(6, 4, 16), leaf(5, 4, 2, 16), leaf(5, 4, 2, 16)])


def test_pages_by_head_get_their_gradients():
    def theirs(q, k, v):
        keys, values = (M.from_pages(x.transpose(1, 2), TABLE, COUNTS) for x in (k, v))
        return M.packed(q.transpose(1, 2), keys, values)[0].view(2, 3, 4, 16).transpose(1, 2)

    ours = partial(T.attention, page_table=integers(TABLE), key_counts=integers(COUNTS))
    assert_same(ours, theirs, [leaf(2, 4, 3, 16), leaf(5, 2, 4, 16), leaf(5, 2, 4, 16)])


def test_ragged_batch_is_rotated_and_appended_in_the_call():
    q, k, v = randn(6, 4, 16), randn(6, 2, 16), randn(6, 2, 16)
    pools, tables = [randn(5, 4, 2, 16) for _ in "kv"], [randn(12, 4) for _ in "cs"]
    expected = [in_f64(x) for x in pools]
    out = paged(q, *pools, new_key=k, new_value=v, rotary=tables, key_counts=integers([6, 5]))
    positions, places = [6, 7, 8, 9, 10, 5], ([1, 1, 0, 0, 0, 3], [2, 3, 0, 1, 2, 1])
    q, k = (M.rotated(in_f64(x), *tables, positions, False) for x in (q, k))
    expected[0][places], expected[1][places] = k, in_f64(v)
    assert_all_near([out, *pools], [paged_math(q, *expected), *expected])


def test_sequence_alone_gives_the_same_bits():
    q, k, v = randn(2, 4, 3, 16), randn(2, 2, 700, 16), randn(2, 2, 700, 16)
    attend = partial(T.attention, batch_invariant=True)
    both = attend(q, k, v, key_counts=integers([700, 650]))
    alone = attend(q[1:, :, 2:], k[1:], v[1:], key_counts=integers([650]))
    assert torch.equal(both[1:, :, 2:], alone)


@full
def test_heads_of_512_have_gradients():
    inputs = [leaf(1, 2, 9, 512) for _ in "qkv"]
    assert_same(T.scaled_dot_product_attention, F.scaled_dot_product_attention, inputs)


def test_latent_heads_run_forward_alone():
    q, k = leaf(1, 4, 1, 576), randn(1, 1, 9, 576)
    with pytest.raises(NotImplementedError, match="gradients with heads of over 512"):
        T.scaled_dot_product_attention(q, k, k[..., :512])
    with torch.no_grad():
        out = T.scaled_dot_product_attention(q, k, k[..., :512])
    assert_near(out, math(in_f64(q), in_f64(k), in_f64(k)[..., :512]))


def with_everything(q, k, v, sinks, bias, gains, prefixes):
    options = dict(softcap=3.0, window=(5, 5), tensors=(gains, prefixes), return_lse=True)
    out, lse = T.attention(q, k, v, sinks=sinks, mask=bias, **FUNCTIONS, **options)
    return out + lse[..., None]


def everything():
    return [*qkv(), leaf(4), leaf(9, 11), randn(4), integers([3, 7])]


def test_every_option_is_one_graph_of_any_size():
    torch.compiler.reset()
    compiled = torch.compile(with_everything, fullgraph=True, dynamic=True, backend="aot_eager")
    inputs = everything()
    assert_all_near(*(result_and_gradients(f, inputs) for f in (compiled, with_everything)))


def test_opcheck_passes():
    with Recorder() as forward:
        out = with_everything(*everything())
        T.attention_blocks(documents())
    with Recorder() as backward:
        out.sum().backward()
    assert check_ops(forward.calls, True) == {"tern::attention", "tern::attention_blocks"}
    assert check_ops(backward.calls, False) == {"tern::attention_backward"}


@gpu
def test_graph_replays_every_option():
    inputs = everything()
    graph, actual = captured(lambda: result_and_gradients(with_everything, inputs))
    refill(inputs)
    graph.replay()
    assert_all_near(actual, result_and_gradients(with_everything, inputs))


def test_autocast_never_appends_to_a_copy_of_the_cache():
    q, new = randn(2, 4, 1, 16), randn(2, 2, 1, 16)
    caches = [randn(2, 2, 4, 16) for _ in "kv"]
    with torch.autocast(DEVICE.type, torch.bfloat16), pytest.raises(tern.Error, match="bf16"):
        T.attention(q, *caches, new_key=new, new_value=new, key_counts=integers([1, 2]))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (dict(causal=True), ValueError, "'top_left', 'bottom_right'"),
        (dict(layout="sbhd"), ValueError, "layout is 'sbhd'"),
        (dict(layout="thd"), ValueError, "query has 4 axes"),
        (dict(tensors=[1]), ValueError, "up to 4 tensors"),
        (dict(window=(3,)), ValueError, "unpack"),
        (dict(rotary=(None, None)), ValueError, "rotary needs"),
        (dict(softcap=-1.0), tern.Error, "softcap"),
        (dict(score="score * 2"), tern.Error, "return"),
    ],
)
def test_bad_option_is_named(options, error, message):
    with pytest.raises(error, match=message):
        T.attention(*qkv(), **options)


def test_gradient_that_tern_lacks_is_refused():
    out = T.attention(*qkv(), alibi_slopes=leaf(4))
    with pytest.raises(NotImplementedError, match="slopes"):
        out.sum().backward()
