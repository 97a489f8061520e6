"""Teaches a small transformer to count, with Tern's ops under DistributedDataParallel.

torchrun --standalone --nproc-per-node 2 examples/train_ddp.py
"""

import argparse
import os

import tern.torch as T
import torch
import torch.distributed as dist

# DDP would import this later, and its default arguments would then keep the process group alive.
# Gloo's threads would outlast Python, and now and then abort the process as it exits.
import torch.distributed.nn
from torch import Tensor, nn

VOCABULARY, WIDTH, HEADS, LENGTH, BATCH = 32, 32, 2, 8, 8


def matrix(outputs: int, inputs: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(outputs, inputs) * inputs**-0.5)


class Counter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.qkv, self.mix = matrix(3 * WIDTH, WIDTH), matrix(WIDTH, WIDTH)
        self.gate_and_up, self.down = matrix(2 * WIDTH, WIDTH), matrix(WIDTH, WIDTH)
        self.head = matrix(VOCABULARY, WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.embedding(tokens)
        qkv = T.linear(T.rms_norm(x, [WIDTH]), self.qkv)
        q, k, v = qkv.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)  # views, not copies
        heads = T.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + T.linear(heads.transpose(1, 2).flatten(2), self.mix)
        gate, up = T.linear(T.rms_norm(x, [WIDTH]), self.gate_and_up).chunk(2, -1)
        x = x + T.linear(T.swiglu(gate, up), self.down)
        return T.linear(T.rms_norm(x, [WIDTH]), self.head)


def train(device: torch.device, steps: int) -> None:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)  # so every rank draws the same batch, and takes its share
    model = nn.parallel.DistributedDataParallel(Counter().to(device))
    optimizer = T.AdamW(model.parameters(), lr=1e-2)
    for step in range(steps):
        firsts = torch.randint(VOCABULARY, (BATCH, 1))[rank::ranks]
        tokens = ((firsts + torch.arange(LENGTH + 1)) % VOCABULARY).to(device)
        loss = T.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

        mean = loss.detach() / ranks
        dist.all_reduce(mean)
        if rank == 0:
            print(f"step {step}: loss {mean.item():.5f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    best = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=("cpu", "cuda"), default=best)
    parser.add_argument("--steps", type=int, default=30)
    arguments = parser.parse_args()
    if BATCH % int(os.environ["WORLD_SIZE"]):
        parser.error(f"the number of ranks must divide {BATCH}")
    if arguments.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if arguments.device == "cuda" else "gloo")
    train(torch.device(arguments.device), arguments.steps)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
