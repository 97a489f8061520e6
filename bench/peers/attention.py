"""The suites `sdpa` and `attention`."""

from functools import partial

import torch.nn.functional as F

from workload import ATTENTION, Problem, Workload, Wrap, leaf, passes


def sdpa(
    name: str,
    kinds: str,
    shape: tuple[int, ...],
    dropout: float = 0.0,
    kv_shape: tuple[int, ...] | None = None,
    causal: bool = True,
) -> list[Workload]:
    def make(_: Wrap) -> Problem:
        f = partial(
            F.scaled_dot_product_attention,
            is_causal=causal,
            dropout_p=dropout,
            enable_gqa=kv_shape is not None,
        )
        return Problem(f, [leaf(*shape), *(leaf(*(kv_shape or shape)) for _ in "kv")])

    return passes(name, kinds, make, ATTENTION)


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
