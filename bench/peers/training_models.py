"""Models of transformers with random weights, made on the device."""

from typing import Any

import torch
import transformers

from training_plan import Config

FIRST_TOKEN = 3  # after padding, and the marks of a text's start and end


def device_for(is_tiny: bool) -> torch.device:
    if not is_tiny and not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no GPU")
    return torch.device("cpu" if is_tiny else "cuda")


def build(fields: Config, device: torch.device, dtype: torch.dtype = torch.bfloat16) -> Any:
    """With the same weights each time."""
    transformers.logging.set_verbosity_error()
    config = transformers.AutoConfig.for_model(
        **fields,
        tie_word_embeddings=True,
        max_position_embeddings=8192,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
    )
    # transformers' sdpa leaves the cap out.
    attention = "eager" if getattr(config, "attn_logit_softcapping", None) else "sdpa"
    torch.manual_seed(0)
    with device:
        return transformers.AutoModelForCausalLM.from_config(
            config, dtype=dtype, attn_implementation=attention
        )
