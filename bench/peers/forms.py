"""The suite `forms`, with the lengths of bench/workloads/attention_forms.c."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from workload import Function, Problem, Workload, Wrap, leaf, passes, with_peer


@dataclass(frozen=True)
class Sizes:
    batch: int = 2
    heads: int = 32
    kv_heads: int = 8
    queries: int = 4096
    keys: int = 0
    head: int = 128

    def qkv(self) -> list[Tensor]:
        """Each is [B, S, H, D]."""
        by_key = (self.batch, self.keys or self.queries, self.kv_heads, self.head)
        return [leaf(self.batch, self.queries, self.heads, self.head), leaf(*by_key), leaf(*by_key)]

    def cache_counts(self) -> list[int]:
        return [self.keys - 3 * self.keys * spread(i) // 65536 // 4 for i in range(self.batch)]


def spread(i: int) -> int:
    return (i + 1) * 40503 % 65536


def ids(values: list[int]) -> Tensor:
    return torch.tensor(values, dtype=torch.int32)


def by_heads(f: Function) -> Function:
    """For a function of [B, H, S, D]."""
    return lambda *qkv: f(*(x.transpose(1, 2) for x in qkv)).transpose(1, 2)


def flash4(n: Sizes, _: Wrap, window: int = 0, softcap: float = 0, sinks: bool = False) -> Problem:
    from flash_attn.cute import flash_attn_func

    sink = leaf(n.heads) if sinks else None
    options = {"window_size": (window - 1, 0) if window else (None, None), "softcap": softcap}
    f = partial(flash_attn_func, causal=True, learnable_sink=sink, **options)
    return Problem(lambda *qkv: f(*qkv)[0], n.qkv(), [] if sink is None else [sink])


def packed(n: Sizes, _: Wrap) -> Problem:
    from flash_attn.cute import flash_attn_varlen_func

    shares = list(accumulate((6554 + spread(i) for i in range(n.batch)), initial=0))
    starts = [n.queries * share // shares[-1] for share in shares]
    longest = max(stop - start for start, stop in pairwise(starts))
    f = partial(
        flash_attn_varlen_func,
        cu_seqlens_q=ids(starts),
        cu_seqlens_k=ids(starts),
        max_seqlen_q=longest,
        max_seqlen_k=longest,
        causal=True,
    )
    inputs = [leaf(n.queries, heads, n.head) for heads in (n.heads, n.kv_heads, n.kv_heads)]
    return Problem(lambda *qkv: f(*qkv)[0], inputs)


def paged(n: Sizes, _: Wrap, page: int, prefill: int = 0) -> Problem:
    from flash_attn.cute import flash_attn_varlen_func

    pages = n.batch * n.keys // page
    table = (torch.arange(pages) * 2147483647 % pages).int().view(n.batch, -1)
    f = partial(flash_attn_varlen_func, seqused_k=ids(n.cache_counts()), page_table=table)
    q = leaf(n.batch, 1, n.heads, n.head)
    if prefill:
        starts = ids([0, *range(prefill, prefill + n.batch)])
        f = partial(f, cu_seqlens_q=starts, max_seqlen_q=prefill, causal=True)
        q = leaf(prefill + n.batch - 1, n.heads, n.head)
    return Problem(
        lambda *qkv: f(*qkv)[0], [q, *(leaf(pages, page, n.kv_heads, n.head) for _ in "kv")]
    )


def masked(n: Sizes, mask: Tensor) -> Problem:
    """PyTorch would turn a bool mask into this in each call."""
    if mask.dtype == torch.bool:
        mask = torch.zeros(mask.shape).masked_fill(~mask, -torch.inf)
    f = partial(F.scaled_dot_product_attention, attn_mask=mask, enable_gqa=n.heads > n.kv_heads)
    return Problem(by_heads(f), n.qkv())


def padding(n: Sizes, _: Wrap) -> Problem:
    shares = (65535 - spread(i - 1) if i % 2 else spread(i) for i in range(n.batch))
    counts, key = ids([1 + n.queries * share // 65536 for share in shares]), torch.arange(n.queries)
    return masked(n, (key <= key[:, None]) & (key < counts[:, None, None, None]))


def cache_mask(n: Sizes, _: Wrap) -> Problem:
    return masked(n, torch.arange(n.keys) >= n.keys - ids(n.cache_counts())[:, None, None, None])


def bias(n: Sizes, _: Wrap) -> Problem:
    return masked(n, torch.randn(1, n.heads, n.queries, n.queries))


def flex(n: Sizes, wrap: Wrap, by_distance: bool) -> Problem:
    table = torch.randn(n.heads, 33, dtype=torch.float32)

    def score_mod(score: Tensor, _: Tensor, head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        if by_distance:
            return score + table[head, (key - query).clamp(-16, 16) + 16]
        return 4 * score / (2 + score.abs())

    blocks = create_block_mask(lambda b, h, query, key: key <= query, 1, 1, n.queries, n.queries)
    f = partial(wrap(flex_attention), score_mod=score_mod, block_mask=blocks, enable_gqa=True)
    return Problem(by_heads(f), n.qkv())


def form(name: str, executor: str, make: Function, n: Sizes, **options: object) -> list[Workload]:
    problem = partial(make, n, **options)
    rows = passes(f"forms_{name}", "fwd" if n.queries == 1 else "fwd grad", problem, ())
    return with_peer(rows, executor, problem)


DOCUMENTS = Sizes(batch=14, queries=16384)

FORMS = [
    *form("packed", "fa4", packed, DOCUMENTS),
    *form("packed_d64", "fa4", packed, Sizes(batch=7, queries=8192, head=64)),
    *form("window", "fa4", flash4, Sizes(batch=1, queries=16384), window=4096),
    *form("window_d256", "fa4", flash4, Sizes(heads=16, queries=8192, head=256), window=1024),
    *form(
        "window_sinks",
        "fa4",
        flash4,
        Sizes(heads=64, queries=8192, head=64),
        window=128,
        sinks=True,
    ),
    *form("documents", "fa4", packed, DOCUMENTS),
    *form("softcap", "fa4", flash4, Sizes(kv_heads=16), softcap=50.0),
    *form("softcap_d256", "fa4", flash4, Sizes(heads=16, head=256), softcap=50.0),
    *form("padding", "eager", padding, Sizes(batch=8, queries=2048)),
    *form("bias", "eager", bias, Sizes(batch=4, kv_heads=32, queries=2048)),
    *form("bias_d64", "eager", bias, Sizes(batch=16, kv_heads=32, queries=1024, head=64)),
    *form("distances", "compile", flex, Sizes(), by_distance=True),
    *form("softsign", "compile", flex, Sizes(), by_distance=False),
    *form("decode_mask", "eager", cache_mask, Sizes(batch=16, queries=1, keys=4096)),
    *(
        row
        for page in (16, 128)
        for batch, keys in ((8, 32768), (64, 4096), (256, 2048))
        for row in form(
            f"pages{page}_b{batch}", "fa4", paged, Sizes(batch, queries=1, keys=keys), page=page
        )
    ),
    *form("mixed", "fa4", paged, Sizes(64, queries=1, keys=8192), page=128, prefill=1024),
]
