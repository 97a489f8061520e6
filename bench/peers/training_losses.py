"""How closely an accelerated model's losses follow the plain one's."""

from typing import Any

import tern.torch as T
import torch
from torch import Tensor

from training_models import FIRST_TOKEN, build, device_for
from training_plan import FAMILIES, SMALL, TINY, with_layers

SAMPLES, LENGTH, SUCCESSORS = 8, 128, 4
RATE, RISING_STEPS = 1e-3, 20


def batches_of(shape: tuple[int, int, int], vocabulary: int) -> Tensor:
    """Each token is followed by one of a few, so there is something to learn."""
    torch.manual_seed(0)
    successors = torch.randint(FIRST_TOKEN, vocabulary, (vocabulary, SUCCESSORS))
    choices = torch.randint(SUCCESSORS, shape)
    tokens = torch.randint(FIRST_TOKEN, vocabulary, shape)
    for i in range(1, shape[2]):
        tokens[..., i] = successors[tokens[..., i - 1], choices[..., i]]
    return tokens


def losses_of(model: Any, batches: Tensor) -> Tensor:
    optimizer = torch.optim.AdamW(model.parameters(), RATE, fused=True)
    rising = torch.optim.lr_scheduler.LinearLR(optimizer, 1 / RISING_STEPS, 1, RISING_STEPS)
    losses = []
    for tokens in batches:
        loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        rising.step()
        losses.append(loss.detach())
    return torch.stack(losses).double().cpu()


def compare(family: str, steps: int, is_tiny: bool) -> bool:
    """Prints the family's line, and says whether all its losses were finite."""
    torch.set_num_threads(1)
    device, sizes = device_for(is_tiny), TINY if is_tiny else SMALL
    config = with_layers(FAMILIES[family] | sizes, sizes["num_hidden_layers"])
    shape = (steps, 2, LENGTH // 2) if is_tiny else (steps, SAMPLES, LENGTH)
    batches = batches_of(shape, sizes["vocab_size"]).to(device)

    exact, plain, accelerated = (
        build(config, device, dtype) for dtype in (torch.float32, torch.bfloat16, torch.bfloat16)
    )
    exact.load_state_dict(plain.state_dict())
    T.accelerate(accelerated)
    with T.preparing():
        accelerated(input_ids=batches[0], labels=batches[0], use_cache=False).loss.backward()
    accelerated.zero_grad()
    f32, bf16, tern = (losses_of(model.train(), batches) for model in (exact, plain, accelerated))

    gaps = [(bf16 - f32).abs(), (tern - bf16).abs(), (tern - f32).abs()]
    columns = "".join(f"{gap.mean():12.5f}{gap.max():8.4f}" for gap in gaps)
    print(f"{family:10}{f32[0]:8.3f}{f32[-1]:8.3f}{columns}", flush=True)
    return bool(torch.stack(gaps).isfinite().all())
