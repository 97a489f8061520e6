"""GPT-2 and Llama, and their layers."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rope import heads, rotate, split_groups, tables
from workload import Call, Function, Problem, Wrap

most_alike_blocks = 48
"""Blocks that are compiled one by one share their code, so to fill a cache one is enough."""


class Block(nn.Module):
    def __init__(self, norm: Callable[[], nn.Module], attention: nn.Module, mlp: nn.Module) -> None:
        super().__init__()
        self.norm1, self.norm2, self.attention, self.mlp = norm(), norm(), attention, mlp

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class GptAttention(nn.Module):
    def __init__(self, width: int, dropout: float = 0.1) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.dropout = dropout

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (heads(t, 64) for t in self.qkv(x).chunk(3, -1))
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True, dropout_p=self.dropout)
        return F.dropout(self.out(y.transpose(1, 2).flatten(2)), self.dropout)


def gpt_mlp(width: int, dropout: float = 0.1) -> nn.Module:
    up, down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
    return nn.Sequential(up, nn.GELU("tanh"), down, nn.Dropout(dropout))


def gpt_block(width: int, dropout: float = 0.1) -> nn.Module:
    norm = partial(nn.LayerNorm, width)
    return Block(norm, GptAttention(width, dropout), gpt_mlp(width, dropout))


def unwrapped(f: Function) -> Function:
    return f


def gpt2(width: int, layers: int, wrap: Wrap, length: int = 128, dropout: float = 0.1) -> Problem:
    """Twelve layers are compiled whole; more a block at a time, to keep compile time short."""
    whole: Wrap = wrap if layers <= 12 else unwrapped
    piece: Wrap = unwrapped if layers <= 12 else wrap
    layers = layers if layers <= 12 else min(layers, most_alike_blocks)
    tokens, positions = nn.Embedding(50304, width), nn.Embedding(1024, width)
    norm, blocks = nn.LayerNorm(width), [gpt_block(width, dropout) for _ in range(layers)]
    weights = list(nn.ModuleList([tokens, positions, norm, *blocks]).parameters())

    def embed(ids: Tensor) -> Tensor:
        return F.dropout(tokens(ids) + positions.weight[:length], dropout)

    def loss(x: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(F.linear(norm(x), tokens.weight).flatten(0, 1), targets.flatten())

    first, middle, last = piece(embed), [piece(block) for block in blocks], piece(loss)

    def f(ids: Tensor, targets: Tensor) -> object:
        x = first(ids)
        for block in middle:
            x = block(x)
        return last(x, targets)

    return Problem(whole(f), [torch.randint(255, (16, length)) for _ in range(2)], weights)


def gpt2_optimizer(wrap: Wrap, with_model: bool) -> Call:
    """AdamW on GPT-2's f32 weights; with_model adds forward and backward in bf16."""
    model = gpt2(768, 12, wrap, length=1024, dropout=0.0)
    for weight in model.weights:
        weight.data = weight.data.float()
        weight.grad = torch.randn_like(weight)
    optimizer = torch.optim.AdamW(model.weights, fused=True, capturable=True)

    def step() -> None:
        if with_model:
            optimizer.zero_grad()
            with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
                loss = model.function(*model.inputs)
            loss.backward()
        optimizer.step()

    return step


class LlamaAttention(nn.Module):
    def __init__(self, seq: int) -> None:
        super().__init__()
        self.qkv, self.out = nn.Linear(4096, 12288, bias=False), nn.Linear(4096, 4096, bias=False)
        self.cos, self.sin = tables(torch.arange(seq), 128, 1e4)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = split_groups(self.qkv(x), 32, 32, 128)
        q, k = rotate(q, self.cos, self.sin), rotate(k, self.cos, self.sin)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.out(y.transpose(1, 2).flatten(2))


class LlamaMlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate, self.up = (nn.Linear(4096, 11008, bias=False) for _ in range(2))
        self.down = nn.Linear(11008, 4096, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(F.silu(self.gate(x)) * self.up(x))


def llama(batch: int, seq: int, wrap: Wrap) -> Problem:
    norm = partial(nn.RMSNorm, 4096, 1e-5)
    layers = min(32, most_alike_blocks)
    blocks = (wrap(Block(norm, LlamaAttention(seq), LlamaMlp())) for _ in range(layers))
    head = nn.Linear(4096, 32000, bias=False)
    model = nn.Sequential(nn.Embedding(32000, 4096), *blocks, wrap(norm()), head)
    return Problem(model, [torch.randint(255, (batch, seq))], list(model.parameters()))
