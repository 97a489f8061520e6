"""A whole model's losses on real text: the source of Python's library, by words and signs."""

import itertools
import re
import sysconfig
from collections import Counter
from pathlib import Path

import torch
from torch import Tensor

from training_models import FIRST_TOKEN, build, device_for
from training_plan import Job
from training_steps import LENGTH, SAMPLES, TINY_DIVISOR, config_of, forward_of, free_memory

RATE, RISING_SHARE, LARGEST_NORM = 3e-4, 0.1, 1.0


def text_of(count: int, vocabulary: int) -> Tensor:
    """Commoner words have lower ids, and the rarest share the last."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted([*library.glob("*.py"), *library.glob("*/*.py")])
    texts = (path.read_text("utf-8", "replace") for path in itertools.cycle(paths))
    found = itertools.chain.from_iterable(re.findall(r"\w+|\S", text) for text in texts)
    words = list(itertools.islice(found, count))
    ids = {word: i for i, (word, _) in enumerate(Counter(words).most_common(), FIRST_TOKEN)}
    return torch.tensor([ids[word] for word in words]).clamp(max=vocabulary - 1)


def batches_of(job: Job, steps: int) -> Tensor:
    length = LENGTH // TINY_DIVISOR if job.is_tiny else LENGTH
    samples = text_of(steps * SAMPLES * length, config_of(job)["vocab_size"]).view(-1, length)
    order = torch.randperm(len(samples), generator=torch.Generator().manual_seed(0))
    return samples[order].view(steps, SAMPLES, length)


def curve(job: Job, steps: int) -> list[float]:
    try:
        return train(job, steps)
    finally:
        free_memory()


def train(job: Job, steps: int) -> list[float]:
    device = device_for(job.is_tiny)
    model = build(config_of(job), device).train()
    forward = forward_of(model, job.way)
    optimizer = torch.optim.AdamW(model.parameters(), RATE, (0.9, 0.95), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (steps * RISING_SHARE), 1 - step / steps)
    )
    losses = []
    for tokens in batches_of(job, steps).to(device):
        loss = forward(input_ids=tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), LARGEST_NORM)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        losses.append(loss.detach())
    return list(torch.stack(losses).tolist())
