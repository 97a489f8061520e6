"""transformers' answers, in f32 on the CPU, and what it means to agree with them."""

import torch
import transformers


def load(folder):
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", dtype=torch.float32, output_loading_info=True
    )
    assert not report["missing_keys"] and not report["mismatched_keys"], report
    return model.eval()


@torch.no_grad()
def logits_of(model, sequences):
    return torch.cat([model(torch.tensor([ids])).logits[0] for ids in sequences])


def greedy(model, prompt, count):
    """A count of None leaves the limit to the model's folder."""
    ids, limit = torch.tensor([prompt]), {"max_new_tokens": count} if count else {}
    whole = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, **limit)
    return whole[0, len(prompt) :].tolist()


@torch.no_grad()
def assert_close(found, expected, name):
    """No element is off by more than 1e-4 of the largest."""
    found = torch.as_tensor(found)
    assert found.shape == expected.shape, name
    error = ((found - expected).abs().max() / expected.abs().max()).item()
    print(f"{name}: {error:.1e}")
    assert error <= 1e-4, name
