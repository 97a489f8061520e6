"""What training.py can run. This imports no PyTorch."""

from typing import Any, NamedTuple

USUAL_WAYS = ("tern", "sdpa", "compile", "liger", "liger_chunk8")
WAYS = (*USUAL_WAYS, "liger_triton", "tern_fp8", "eager_experts")
CASES = ("full", "padded", "packed", "short", "generate")

Config = dict[str, Any]


class Job(NamedTuple):
    """One process's rows."""

    model: str
    way: str
    cases: list[str]
    is_tiny: bool

    def __str__(self) -> str:
        return f"{self.model}/{','.join(self.cases)}/{self.way}"


def sizes(
    width: int, hidden: int, layers: int, heads: int, kv_heads: int, head: int, vocabulary: int
) -> Config:
    return dict(
        hidden_size=width,
        intermediate_size=hidden,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=kv_heads,
        head_dim=head,
        vocab_size=vocabulary,
    )


def experts(count: int, chosen: int, hidden: int) -> Config:
    fields = dict(num_experts=count, num_experts_per_tok=chosen, moe_intermediate_size=hidden)
    return dict(model_type="qwen3_moe", norm_topk_prob=True, **fields)


MODELS: dict[str, Config] = {
    "llama3.2_1b": dict(model_type="llama", **sizes(2048, 8192, 16, 32, 8, 64, 128256)),
    "qwen3_1.7b": dict(model_type="qwen3", **sizes(2048, 6144, 28, 16, 8, 128, 151936)),
    "gemma3_1b": dict(
        model_type="gemma3_text", sliding_window=512, **sizes(1152, 6912, 26, 4, 1, 256, 262144)
    ),
    "qwen3_0.6b": dict(model_type="qwen3", **sizes(1024, 3072, 28, 16, 8, 128, 151936)),
    # Layers of Qwen 3 0.6B, whose MLP a token's experts add up to, and of Qwen 3 30B-A3B.
    "qwen3_moe_small": experts(64, 8, 384) | sizes(1024, 3072, 14, 16, 8, 128, 151936),
    "qwen3_moe_wide": experts(128, 8, 768) | sizes(2048, 6144, 6, 32, 4, 128, 151936),
}

SMALL = sizes(256, 768, 4, 4, 2, 64, 2048)
TINY = sizes(64, 128, 2, 4, 2, 16, 256)
TINY_EXPERTS = experts(8, 2, 32)

# The windows are shorter than the samples of `losses`.
_GEMMA = dict(sliding_window=48, query_pre_attn_scalar=64)
FAMILIES: dict[str, Config] = {
    "llama": dict(model_type="llama"),
    "qwen2": dict(model_type="qwen2"),
    "qwen3": dict(model_type="qwen3"),
    "mistral": dict(model_type="mistral", sliding_window=48),
    "gemma2": dict(model_type="gemma2", **_GEMMA),
    "gemma3": dict(model_type="gemma3_text", **_GEMMA),
    "phi3": dict(model_type="phi3"),
    "gpt2": dict(model_type="gpt2", attn_pdrop=0.0, embd_pdrop=0.0, resid_pdrop=0.0),
    "mixtral": dict(model_type="mixtral", output_router_logits=True),
    "qwen3_moe": experts(16, 4, 192) | dict(output_router_logits=True),
}


def with_layers(config: Config, layers: int) -> Config:
    """So few that Gemma 3's own pattern would have no full layer."""
    config = config | dict(num_hidden_layers=layers)
    if config["model_type"] == "gemma3_text":
        config["layer_types"] = ["sliding_attention"] * (layers - 1) + ["full_attention"]
    return config


def describe(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]
