"""tern.flash_attn means what FlashAttention 2's functions do."""

from functools import partial

import pytest
import torch

import attention_math as M
import tern
import tern.torch as T
from support import (
    DEVICE,
    DTYPES,
    Recorder,
    assert_all_near,
    assert_near,
    full,
    gpu,
    in_f64,
    leaf,
    randn,
    result_and_gradients,
)
from tern import flash_attn as FA
from test_attention import assert_same
from test_compile import check_ops
from test_gpu import captured, refill

QUERY_STARTS, KEY_STARTS = [0, 5, 5, 9], [0, 3, 4, 11]
TABLE = [[4, 1, 0], [2, 3, 5]]


def int32(values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def qkv(queries=9, keys=11, dtype=torch.float32):
    return [leaf(2, n, heads, 16, dtype=dtype) for n, heads in ((queries, 4), (keys, 2), (keys, 2))]


def ours(causal=False, window_size=(-1, -1), softmax_scale=None, **same):
    """Their options, by Tern's names."""
    return dict(causal=causal and "bottom_right", window=window_size, scale=softmax_scale, **same)


OPTIONS = {
    "plain": lambda: {},
    "causal": lambda: dict(causal=True, softmax_scale=0.4),
    "window": lambda: dict(window_size=(2, 1)),
    "all": lambda: dict(causal=True, window_size=(3, 5), softcap=2.0, alibi_slopes=randn(4).abs()),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lengths", [(9, 11), (11, 4)])
@pytest.mark.parametrize("name", OPTIONS)
def test_func_matches_math(name, lengths, dtype):
    options = OPTIONS[name]()
    assert_same(
        partial(FA.flash_attn_func, **options),
        lambda *x: M.by_token(*x, **ours(**options))[0],
        qkv(*lengths, dtype),
    )


def varlen(q, k, v, *arguments, **options):
    starts = int32(QUERY_STARTS), int32(KEY_STARTS)
    return FA.flash_attn_varlen_func(q, k, v, *starts, 5, 7, *arguments, **options)


def varlen_math(q, k, v, **options):
    parts = M.cut(q, QUERY_STARTS), M.cut(k, KEY_STARTS), M.cut(v, KEY_STARTS)
    return M.packed(*parts, **ours(**options))


def tokens():
    return [leaf(9, 4, 16), leaf(11, 2, 16), leaf(11, 2, 16)]


@pytest.mark.parametrize("name", OPTIONS)
def test_varlen_matches_math(name):
    options = OPTIONS[name]() | (dict(alibi_slopes=randn(3, 4).abs()) if name == "all" else {})
    assert_same(partial(varlen, **options), lambda *x: varlen_math(*x, **options)[0], tokens())


def test_varlen_takes_a_block_table():
    q, k, v = randn(9, 4, 16), randn(6, 4, 2, 16), randn(6, 4, 2, 16)
    starts = int32([0, 8, 9]), int32([0, 10, 15])
    out = FA.flash_attn_varlen_func(q, k, v, *starts, 8, 10, causal=True, block_table=int32(TABLE))
    keys, values = (M.from_pages(in_f64(x), TABLE, [10, 5]) for x in (k, v))
    assert_near(out, M.packed(M.cut(in_f64(q), [0, 8, 9]), keys, values, causal="bottom_right")[0])


def test_packed_forms_take_their_options_in_order():
    options = (0.0, 0.4, False, (2, 1), 0.0, None, True, False)
    starts = int32([0, 4, 9])
    dense = partial(M.by_token, scale=0.4, window=(2, 1))

    def packed(*x):
        return M.packed(*(M.cut(one, [0, 4, 9]) for one in x), scale=0.4, window=(2, 1))

    assert_same(
        lambda x: FA.flash_attn_qkvpacked_func(x, *options),
        lambda x: dense(*x.unbind(2))[0],
        [leaf(2, 9, 3, 4, 16)],
    )
    assert_same(
        lambda q, x: FA.flash_attn_kvpacked_func(q, x, *options),
        lambda q, x: dense(q, *x.unbind(2))[0],
        [leaf(2, 9, 4, 16), leaf(2, 11, 2, 2, 16)],
    )
    assert_same(
        lambda x: FA.flash_attn_varlen_qkvpacked_func(x, starts, 5, *options),
        lambda x: packed(*x.unbind(1))[0],
        [leaf(9, 3, 4, 16)],
    )
    assert_same(
        lambda q, x: FA.flash_attn_varlen_kvpacked_func(q, x, starts, starts, 5, 5, *options),
        lambda q, x: packed(q, *x.unbind(1))[0],
        [leaf(9, 4, 16), leaf(9, 2, 2, 16)],
    )


def assert_their_lse(actual, expected):
    has_keys = expected.isfinite()
    assert actual.dtype == torch.float32
    assert torch.equal(actual.cpu() == torch.inf, ~has_keys)
    assert_near(actual.cpu()[has_keys], expected[has_keys])


@pytest.mark.parametrize("is_varlen", [False, True])
def test_lse_of_a_query_with_no_key_is_plus_infinity(is_varlen):
    inputs, attend = (tokens(), varlen) if is_varlen else (qkv(11, 4), FA.flash_attn_func)
    _, lse, weights = attend(*inputs, causal=True, return_attn_probs=True)
    _, expected = (varlen_math if is_varlen else M.by_token)(*map(in_f64, inputs), causal=True)
    assert expected.isinf().any()
    assert_their_lse(lse, expected)
    assert weights.shape == (0,)


@pytest.mark.parametrize("is_varlen", [False, pytest.param(True, marks=full)])
def test_attn_probs_are_negative_where_dropped(is_varlen):
    q, k, v = inputs = tokens() if is_varlen else qkv()
    out, _, signed = (varlen if is_varlen else FA.flash_attn_func)(
        *inputs, 0.25, return_attn_probs=True
    )
    if is_varlen:
        out, q, k, v = (
            M.cut(x, s)
            for x, s in zip((out, *inputs), [QUERY_STARTS] * 2 + [KEY_STARTS] * 2, strict=True)
        )
    assert signed.shape == (len(q), 4, 128, 128)
    assert (signed < 0).any()
    for i, weights in enumerate(signed):
        keys, values = (x[i].repeat_interleave(2, 1).transpose(0, 1) for x in (k, v))
        weights = weights[:, : len(q[i]), : len(k[i])]
        assert_near(weights.abs(), (q[i].transpose(0, 1) @ keys.mT / 4).softmax(-1))
        assert_near(out[i].transpose(0, 1), weights.relu() / 0.75 @ values)


def test_dropout_follows_the_seed():
    inputs, results = qkv(), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        results.append(FA.flash_attn_func(*inputs, 0.25))
    assert torch.equal(results[0], results[1])
    assert not torch.equal(results[0], results[2])


def cache_math(q, k_cache, v_cache, k=None, v=None, **given):
    """Gives out, lse and both caches."""
    q, caches = in_f64(q), [in_f64(k_cache).clone(), in_f64(v_cache).clone()]
    tables = given.pop("rotary_cos", None), given.pop("rotary_sin", None)
    interleaved, size = given.pop("rotary_interleaved", True), k_cache.shape[1]
    pages = given.pop("block_table", given.pop("cache_batch_idx", torch.arange(len(q))))
    pages = pages.view(len(q), -1).cpu()
    counts = torch.as_tensor(given.pop("cache_seqlens", size * pages.shape[1])).expand(len(q))
    firsts = given.pop("cache_leftpad", torch.zeros(len(q), dtype=int))
    slopes = given.pop("alibi_slopes", None)
    is_ordered, results = given.get("causal") or "window_size" in given, []
    for i, (count, first) in enumerate(zip(counts.tolist(), firsts.tolist(), strict=True)):
        places = torch.arange(count + (0 if k is None else k.shape[1]))
        query, at = q[i], (pages[i, places // size].long(), places % size)
        if k is not None:
            new = in_f64(k[i])
            if tables[0] is not None:
                new = M.rotated(new, *tables, places[count:], interleaved)
                positions = count + torch.arange(len(query)) * bool(is_ordered)
                query = M.rotated(query, *tables, positions, interleaved)
            tail = at[0][count:], at[1][count:]
            caches[0][tail], caches[1][tail] = new, in_f64(v[i])
        keys, own = (x[at][first:] for x in caches), None if slopes is None else slopes[i]
        results.append(M.by_token(query, *keys, alibi_slopes=own, **ours(**given)))
    return *(torch.stack(x) for x in zip(*results, strict=True)), *caches


def appended(count=3, **options):
    new = dict(k=randn(2, count, 2, 16), v=randn(2, count, 2, 16))
    return new | dict(cache_seqlens=int32([7, 2])) | options


def rotary(count=3, **options):
    return appended(count, rotary_cos=randn(12, 4), rotary_sin=randn(12, 4), **options)


CACHED = {
    "whole cache": lambda: {},
    "length as an int": lambda: dict(cache_seqlens=5, causal=True),
    "an empty sequence": lambda: dict(cache_seqlens=int32([0, 12])),
    "append": lambda: appended(causal=True),
    "append after an int": lambda: appended(cache_seqlens=0, causal=True),
    "rows": lambda: appended(cache_batch_idx=int32([5, 1])),
    "pages": lambda: rotary(block_table=int32(TABLE), causal=True),
    "left padding": lambda: rotary(cache_leftpad=int32([4, 0]), causal=True),
    "left padding of rows": lambda: appended(
        cache_leftpad=int32([4, 1]), cache_batch_idx=int32([5, 1]), alibi_slopes=randn(2, 4).abs()
    ),
    "rotary in a window": lambda: rotary(window_size=(3, 1), rotary_interleaved=False),
    "rotary of unordered queries": lambda: rotary(),
    "rotary of fewer keys": lambda: rotary(1, causal=True),
}


def cache_case(name):
    size = 4 if name == "pages" else 12
    return [randn(2, 3, 4, 16), randn(6, size, 2, 16), randn(6, size, 2, 16)], CACHED[name]()


def check_cache(function, name):
    inputs, options = cache_case(name)
    expected, expected_lse, *caches = cache_math(*inputs, **options)
    out, lse = function(*inputs, **options, return_softmax_lse=True)
    assert_all_near([out, *inputs[1:]], [expected, *caches])
    assert_their_lse(lse, expected_lse)


@pytest.mark.parametrize("name", CACHED)
def test_kvcache_matches_math(name):
    check_cache(FA.flash_attn_with_kvcache, name)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_caches_may_be_halves_of_one_tensor(is_compiled):
    def step(q, cache):
        return FA.flash_attn_with_kvcache(q, cache[:, :, 0], cache[:, :, 1], **options)

    q, cache, options = randn(2, 3, 4, 16), randn(2, 12, 2, 2, 16), appended(causal=True)
    expected, _, *caches = cache_math(q, *cache.unbind(2), **options)
    out = (compiled(step) if is_compiled else step)(q, cache)
    assert_all_near([out, *cache.unbind(2)], [expected, *caches])


def test_append_runs_with_gradients_on_and_refuses_only_backward():
    (q, *caches), options = cache_case("append")
    out = FA.flash_attn_with_kvcache(q.requires_grad_(), *caches, **options)
    assert not caches[0].requires_grad
    with pytest.raises(NotImplementedError, match="flash_attn_with_kvcache"):
        out.sum().backward()


def test_full_cache_is_bad_data_and_stays_as_it_was():
    (q, *caches), options = cache_case("append")
    before = [x.clone() for x in caches]
    with pytest.raises(tern.DeviceDataError, match="key_counts"):
        FA.flash_attn_with_kvcache(q, *caches, **options | dict(cache_seqlens=10))
        T.synchronize()
    assert all(map(torch.equal, caches, before))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(v=None), "k and v go together"),
        (dict(cache_seqlens=None), "cache_seqlens must say"),
        (dict(rotary_sin=None), "rotary_cos and rotary_sin"),
        (dict(cache_batch_idx=torch.arange(2)), "block_table and cache_batch_idx"),
        (dict(k=torch.ones(2, 2, 16)), "k has 3 axes"),
    ],
)
def test_kvcache_names_arguments_that_do_not_fit(change, message):
    inputs, options = cache_case("pages")
    with pytest.raises(ValueError, match=message):
        FA.flash_attn_with_kvcache(*inputs, **options | change)


def test_packed_tensor_of_the_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"qkv has shape \[2, 9, 2, 4, 16\]"):
        FA.flash_attn_qkvpacked_func(randn(2, 9, 2, 4, 16))


def compiled(function, backend="aot_eager"):
    torch.compiler.reset()
    return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)


def training_step(q, k, v, starts):
    plain = FA.flash_attn_func(q, k, v, causal=True)
    local, lse, _ = FA.flash_attn_func(q, k, v, window_size=(2, 1), return_attn_probs=True)
    kv = torch.stack([k, v], 2).flatten(0, 1)
    packed = FA.flash_attn_varlen_kvpacked_func(q.flatten(0, 1), kv, starts, starts, 9, 9)
    return plain + local * lse.mT[..., None] + packed.view(q.shape)


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=full)])
def test_training_step_is_one_graph(backend):
    inputs = [*qkv(9, 9), int32([0, 4, 9, 18])]
    steps = compiled(training_step, backend), training_step
    assert_all_near(*(result_and_gradients(f, inputs) for f in steps))


@full
def test_attn_probs_with_dropout_are_one_graph():
    def weights(*inputs):
        return FA.flash_attn_func(*inputs, 0.25, return_attn_probs=True)[2].abs()

    inputs = qkv()
    assert_near(compiled(weights)(*inputs), weights(*inputs))


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        *((name, "aot_eager") for name in ("length as an int", "left padding of rows")),
        ("rotary of unordered queries", "aot_eager"),
        *(pytest.param(name, "inductor", marks=full) for name in CACHED),
    ],
)
def test_kvcache_is_one_graph(name, backend):
    check_cache(compiled(FA.flash_attn_with_kvcache, backend), name)


def test_opcheck_passes_the_append():
    inputs, options = cache_case("rotary of unordered queries")
    with Recorder() as recorder:
        FA.flash_attn_with_kvcache(*inputs, **options)
    assert check_ops(recorder.calls, False) == {"tern::attention_append", "tern::rope_from"}


@gpu
def test_graph_replays_a_training_step_with_other_lengths():
    inputs = [*qkv(9, 9), int32([0, 4, 9, 18])]
    graph, actual = captured(lambda: result_and_gradients(training_step, inputs))
    refill(inputs)
    inputs[3].copy_(int32([0, 7, 10, 18]))
    graph.replay()
    assert_all_near(actual, result_and_gradients(training_step, inputs))


@gpu
@pytest.mark.parametrize("name", ["pages", "left padding of rows", "rotary of unordered queries"])
def test_one_graph_serves_every_step(name):
    inputs, options = cache_case(name)
    graph, out = captured(lambda: FA.flash_attn_with_kvcache(*inputs, **options))
    options["cache_seqlens"] += 2
    expected, _, *caches = cache_math(*inputs, **options)
    graph.replay()
    assert_all_near([out, *inputs[1:]], [expected, *caches])
