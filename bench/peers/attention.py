"""The suites `sdpa`, `attention` and `dense`."""

from functools import partial

import torch.nn.functional as F
from torch import Tensor

from workload import ATTENTION, Problem, Workload, Wrap, leaf, passes, with_peer


def flash4(q: Tensor, k: Tensor, v: Tensor, **options: object) -> Tensor:
    """FlashAttention-4, on tensors of [B, H, S, D]."""
    from flash_attn.cute import flash_attn_func

    out: Tensor = flash_attn_func(*(x.transpose(1, 2) for x in (q, k, v)), **options)[0]
    return out.transpose(1, 2)


def sdpa(
    name: str,
    kinds: str,
    shape: tuple[int, ...],
    dropout: float = 0.0,
    kv_shape: tuple[int, ...] | None = None,
    causal: bool = True,
) -> list[Workload]:
    def inputs() -> list[Tensor]:
        return [leaf(*shape), *(leaf(*(kv_shape or shape)) for _ in "kv")]

    def make(_: Wrap) -> Problem:
        f = partial(
            F.scaled_dot_product_attention,
            is_causal=causal,
            dropout_p=dropout,
            enable_gqa=kv_shape not in (None, shape),
        )
        return Problem(f, inputs())

    rows = passes(name, kinds, make, ATTENTION)
    if dropout:  # which FlashAttention-4 lacks
        return rows
    return with_peer(rows, "fa4", lambda _: Problem(partial(flash4, causal=causal), inputs()))


HEADS_AND_LENGTHS = {
    "llama_2_7b": (32, 4096),
    "llama_2_13b": (40, 4096),
    "llama_2_70b": (64, 4096),
    "llama_3_8b": (32, 8192),
    "llama_3_70b": (64, 8192),
}

MODELS = [
    row
    for model, (heads, seq) in HEADS_AND_LENGTHS.items()
    for batch in (1, 2)
    for suffix, dropout in (("", 0.1), ("_nodrop", 0.0))
    for row in sdpa(f"sdpa_{model}_bs{batch}{suffix}", "grad", (batch, heads, seq, 128), dropout)
]

VARIETIES = [
    *sdpa("attention_grouped", "grad", (2, 32, 8192, 128), kv_shape=(2, 8, 8192, 128)),
    *sdpa("attention_unmasked", "grad", (2, 32, 4096, 128), causal=False),
    *sdpa("attention_d64", "grad", (16, 12, 1024, 64)),
    *sdpa("attention_d96", "grad", (2, 32, 4096, 96)),
    *sdpa("attention_s4000", "grad", (2, 32, 4000, 128)),
    *sdpa("attention_decode", "fwd", (1, 32, 1, 128), kv_shape=(1, 8, 32768, 128), causal=False),
]

DENSE = [
    row
    for head in (64, 128, 256)
    for seq, kind in (
        (1024, "_causal"),
        (2048, "_grouped"),
        (4096, "_causal_grouped"),
        (8192, ""),
        (16384, "_causal_grouped"),
    )
    for row in sdpa(
        f"dense_d{head}_s{seq}{kind}",
        "fwd grad",
        (16384 // seq, 4096 // head, seq, head),
        kv_shape=(16384 // seq, 4096 // head // (4 if "grouped" in kind else 1), seq, head),
        causal="causal" in kind,
    )
]
