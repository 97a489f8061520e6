"""The suite `thunder`: the 24 benchmarks of Lightning Thunder."""

from functools import partial

from torch import nn

from attention import sdpa
from models import GptAttention, LlamaAttention, LlamaMlp, gpt2, gpt_block, gpt_mlp, llama
from rows import cross_entropy, gelu
from workload import COMPILED, TUNED, and_whole, function, module, passes

XL, LLAMA = (16, 128, 1600), (16, 4096, 4096)
MODEL = and_whole(COMPILED)
MODEL_AND_FLASH = and_whole((*COMPILED, "compile_flash"))
TUNED_AND_FLASH = and_whole((*TUNED, "compile_flash"))

layer_norm = partial(module, partial(nn.LayerNorm, 1600), XL)
gelu_sum = partial(function, lambda x: gelu(x).sum(), [(16, 128, 6400)])
gpt_attention = partial(module, partial(GptAttention, 1600), XL)
block = partial(module, partial(gpt_block, 1600), XL)
rmsnorm = partial(module, partial(nn.RMSNorm, 4096, 1e-5), (4096,))
llama_attention = partial(module, partial(LlamaAttention, 4096), LLAMA)

BENCHMARKS = [
    *passes("nanogpt_layer_norm", "fwd", layer_norm, TUNED),
    *passes("nanogpt_gelu", "fwd grad", gelu_sum, TUNED),
    *passes("nanogpt_cross_entropy", "fwd grad", partial(cross_entropy, 2048, 50304, 255), TUNED),
    *sdpa("nanogpt_sdpa", "fwd grad", (16, 25, 128, 64), 0.1),
    *passes("nanogpt_mlp", "fwd grad", partial(module, partial(gpt_mlp, 1600), XL), TUNED),
    *passes("nanogpt_csa", "fwd grad", gpt_attention, TUNED_AND_FLASH),
    *passes("nanogpt_block", "fwd grad", block, TUNED_AND_FLASH),
    *passes("nanogpt_gpt2", "fwd grad", partial(gpt2, 768, 12), MODEL),
    *passes("nanogpt_gpt2xl", "fwd grad", partial(gpt2, 1600, 48), MODEL_AND_FLASH),
    *passes("llama2_7b_rmsnorm", "grad", rmsnorm, TUNED),
    *sdpa("llama2_7b_sdpa", "grad", (16, 32, 4096, 128), 0.1),
    *passes("llama2_causal_self_attention_7b", "grad", llama_attention, MODEL),
    *passes("llama2_mlp_7b", "grad", partial(module, LlamaMlp, LLAMA)),
    *passes("open_llama_7b", "fwd", partial(llama, 8, 2048), MODEL),
    *passes("llama_2_7b_hf", "fwd", partial(llama, 8, 4096), MODEL),
    *passes("llama_2_7b", "grad", partial(llama, 2, 4096), MODEL),
]
