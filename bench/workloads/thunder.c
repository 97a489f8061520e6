/* The suite `thunder`, from the benchmarks of Lightning Thunder, and one step of training. */
#include "bench/harness/fixture.h"
#include "bench/workloads/families.h"

/* clang-format off */
/* nanoGPT's 16 samples of 128 tokens. */
#define TOKENS(width) {{"rows", 2048, 128}, {"width", width, 256}}
#define NANOGPT_HEADS \
    {{"batch", 16, 2}, {"heads", 25, 3}, {"queries", 128, 128}, {"head", 64, 64}, {"dropout", 10, 10}}
#define LLAMA_HEADS {{"batch", 16, 2}, {"dropout", 10, 10}}
#define GPT2 {{"width", 768, 128}, {"layers", 12, 1}}
#define SEQUENCES(batch, length) {{"batch", batch, 2}, {"seq", length, (length) / 64}}

static const workload benchmarks[] = {
    {"nanogpt_layer_norm_fwd",     &layer_norm_family,    FORWARD,     TOKENS(1600)},
    {"nanogpt_gelu_fwd",           &gelu_sum_family,      FORWARD,     TOKENS(6400)},
    {"nanogpt_gelu_grad",          &gelu_sum_family,      BOTH_PASSES, TOKENS(6400)},
    {"nanogpt_cross_entropy_fwd",  &cross_entropy_family, FORWARD,     TOKENS(50304)},
    {"nanogpt_cross_entropy_grad", &cross_entropy_family, BOTH_PASSES, TOKENS(50304)},
    {"nanogpt_sdpa_fwd",           &attention_family,     FORWARD,     NANOGPT_HEADS},
    {"nanogpt_sdpa_grad",          &attention_family,     BOTH_PASSES, NANOGPT_HEADS},
    {"nanogpt_mlp_fwd",            &gpt_mlp_family,       FORWARD,     {{0}}},
    {"nanogpt_mlp_grad",           &gpt_mlp_family,       BOTH_PASSES, {{0}}},
    {"nanogpt_csa_fwd",            &gpt_attention_family, FORWARD,     {{0}}},
    {"nanogpt_csa_grad",           &gpt_attention_family, BOTH_PASSES, {{0}}},
    {"nanogpt_block_fwd",          &gpt_block_family,     FORWARD,     {{0}}},
    {"nanogpt_block_grad",         &gpt_block_family,     BOTH_PASSES, {{0}}},
    {"nanogpt_gpt2_fwd",           &gpt_family,           FORWARD,     GPT2},
    {"nanogpt_gpt2_grad",          &gpt_family,           BOTH_PASSES, GPT2},
    {"nanogpt_gpt2xl_fwd",         &gpt_family,           FORWARD,     {{0}}},
    {"nanogpt_gpt2xl_grad",        &gpt_family,           BOTH_PASSES, {{0}}},
    {"llama2_7b_rmsnorm_grad",     &rms_norm_family,      BOTH_PASSES, {{"rows", 1, 1}}},
    {"llama2_7b_sdpa_grad",        &attention_family,     BOTH_PASSES, LLAMA_HEADS},
    {"llama2_causal_self_attention_7b_grad", &llama_attention_family, BOTH_PASSES, {{0}}},
    {"llama2_mlp_7b_grad",         &llama_mlp_family,     BOTH_PASSES, {{0}}},
    {"open_llama_7b_fwd",          &llama_family,         FORWARD,     SEQUENCES(8, 2048)},
    {"llama_2_7b_hf_fwd",          &llama_family,         FORWARD,     SEQUENCES(8, 4096)},
    {"llama_2_7b_grad",            &llama_family,         BOTH_PASSES, SEQUENCES(2, 4096)},
};

static const workload training[] = {
    {"gpt2_train_step", &gpt_training_family, BOTH_PASSES,
     {{"seq", 1024, 64}, {"width", 768, 128}, {"dropout", 0, 0}}},
};
/* clang-format on */

const suite thunder_suite = {"thunder", benchmarks, COUNT_OF(benchmarks)};
const suite training_suite = {"gpt2_train_step", training, COUNT_OF(training)};
