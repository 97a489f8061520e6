"""tern_sample beside the logits processors of transformers."""

import pytest
import torch

from support import DEVICE
from tern._library import lib
from tern.torch._devices import place_of

transformers = pytest.importorskip("transformers")

DRAWS, VOCABULARY = 20000, 96


def processors(repetition_penalty=1.0, temperature=1.0, top_k=0, top_p=1.0, min_p=0.0):
    """The ones that `generate` would make, in its order."""
    config = transformers.GPT2Config(vocab_size=VOCABULARY, n_layer=1, n_head=1, n_embd=8)
    settings = transformers.GenerationConfig(do_sample=True, num_beams=1)
    settings.repetition_penalty, settings.temperature = repetition_penalty, temperature
    settings.top_k, settings.top_p, settings.min_p = top_k, top_p, min_p
    return transformers.GPT2LMHeadModel(config)._get_logits_processor(settings, 1, device="cpu")


def draw(logits, history, **settings):
    tokens = torch.empty(DRAWS, dtype=torch.int64, device=DEVICE)
    seen = torch.zeros(DRAWS, VOCABULARY, dtype=torch.bool, device=DEVICE)
    seen[:, history] = True
    rows = logits.to(DEVICE).expand(DRAWS, -1)

    def call(stream):
        stream.sample(logits=rows, tokens=tokens, seen=seen, randomness={"seed": 3}, **settings)

    lib.run_at(place_of(tokens.device), call, ())
    return tokens.cpu()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"temperature": 1.7},
        {"top_k": 7},
        {"top_p": 0.8},
        {"min_p": 0.1},
        {"repetition_penalty": 1.4},
        {"temperature": 2.0, "top_k": 20, "top_p": 0.7},
        {"repetition_penalty": 1.3, "temperature": 1.5, "top_k": 40, "top_p": 0.9, "min_p": 0.15},
    ],
    ids=str,
)
def test_draws_follow_the_distribution_that_transformers_samples(settings):
    logits = 1.5 * torch.randn(VOCABULARY)
    history = torch.cat([logits.topk(3).indices, torch.randint(VOCABULARY, (30,))])
    expected = DRAWS * processors(**settings)(history[None], logits[None])[0].softmax(0)
    counts = draw(logits, history, **settings).bincount(minlength=VOCABULARY)

    assert not counts[expected == 0].any()
    is_common = expected > 10
    freedom = is_common.sum()
    chi_squared = ((counts - expected) ** 2 / expected)[is_common].sum()
    assert chi_squared < freedom + 5 * (2 * freedom).sqrt()
