"""AdamW takes DTensors, on two ranks. Run as a script, this is one of them."""

import copy
import os
import sys

import pytest
import torch
import torch.distributed as dist
from torch import nn

import tern.torch as T
from support import assert_all_near, run_two_ranks, two_ranks


def fsdp_follows_one_rank(mesh):
    from torch.distributed.checkpoint.state_dict import (
        get_optimizer_state_dict,
        set_optimizer_state_dict,
    )
    from torch.distributed.fsdp import fully_shard

    # The last layer's lone row leaves one rank an empty shard.
    whole = nn.Sequential(nn.Linear(8, 5), nn.Tanh(), nn.Linear(5, 1))
    sharded = fully_shard(copy.deepcopy(whole), mesh=mesh)
    ours, theirs = T.AdamW(sharded.parameters(), 0.1), torch.optim.AdamW(whole.parameters(), 0.1)
    for i in range(4):
        if i == 2:
            state = copy.deepcopy(get_optimizer_state_dict(sharded, ours))
            ours = T.AdamW(sharded.parameters(), 0.1)
            set_optimizer_state_dict(sharded, ours, state)
        x = torch.randn(6, 8)
        for model, optimizer, batch in (
            (whole, theirs, x),
            (sharded, ours, x.chunk(2)[dist.get_rank()]),
        ):
            model(batch).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
    assert_all_near([p.full_tensor() for p in sharded.parameters()], list(whole.parameters()))


def gradient_moves_to_its_weight(mesh, is_compiled, is_moved_first):
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor

    theirs = [nn.Parameter(torch.randn(4, 6)) for _ in range(2)]
    ours = [
        nn.Parameter(distribute_tensor(p.detach().clone(), mesh, [placement]))
        for p, placement in zip(theirs, (Replicate(), Shard(1)), strict=True)
    ]
    step, twin = T.AdamW(ours, 0.1).step, torch.optim.AdamW(theirs, 0.1)
    if is_compiled:
        step = torch.compile(step, fullgraph=is_moved_first, backend="aot_eager")
    for _ in range(2):
        for one, other in zip(ours, theirs, strict=True):
            parts = torch.randn(2, 4, 6)
            one.grad = DTensor.from_local(parts[dist.get_rank()], mesh, [Partial()])
            if is_moved_first:
                one.grad = one.grad.redistribute(placements=one.placements)
            other.grad = parts.sum(0)
        loss = ours[0].square().sum()
        step()
        twin.step()
    assert_all_near([p.full_tensor() for p in ours], theirs)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@two_ranks
def test_two_ranks_take_the_steps_of_one(tmp_path):
    run_two_ranks(__file__, tmp_path)


def main(store, rank):
    dist.init_process_group("gloo", store, rank=int(rank), world_size=2)
    torch.manual_seed(0)
    mesh = dist.init_device_mesh("cpu", (2,))
    fsdp_follows_one_rank(mesh)
    for way in (False, False), (True, True), (True, False):
        torch.compiler.reset()
        gradient_moves_to_its_weight(mesh, *way)
    dist.barrier()
    os._exit(0)  # since Gloo's threads now and then abort an ordinary exit


if __name__ == "__main__":
    main(*sys.argv[1:])
