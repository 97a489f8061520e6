/* The suite `thunder`, from the benchmarks of Lightning Thunder. */
#include "bench/workloads/families.h"
#include "bench/workloads/trial.h"

/* clang-format off */
/* nanoGPT's 16 samples of 128 tokens. */
#define TOKENS(width) {{"rows", 2048, 128}, {"width", width, 256}}
#define NANOGPT_HEADS \
    {{"batch", 16, 2}, {"heads", 25, 3}, {"queries", 128, 128}, {"head", 64, 64}, {"dropout", 10, 10}}
#define LLAMA_HEADS {{"batch", 16, 2}, {"dropout", 10, 10}}

static const workload benchmarks[] = {
    {"nanogpt_layer_norm_fwd",     &layer_norm_family,    FORWARD,     TOKENS(1600)},
    {"nanogpt_gelu_fwd",           &gelu_sum_family,      FORWARD,     TOKENS(6400)},
    {"nanogpt_gelu_grad",          &gelu_sum_family,      BOTH_PASSES, TOKENS(6400)},
    {"nanogpt_cross_entropy_fwd",  &cross_entropy_family, FORWARD,     TOKENS(50304)},
    {"nanogpt_cross_entropy_grad", &cross_entropy_family, BOTH_PASSES, TOKENS(50304)},
    {"nanogpt_sdpa_fwd",           &attention_family,     FORWARD,     NANOGPT_HEADS},
    {"nanogpt_sdpa_grad",          &attention_family,     BOTH_PASSES, NANOGPT_HEADS},
    {"llama2_7b_rmsnorm_grad",     &rms_norm_family,      BOTH_PASSES, {{"rows", 1, 1}}},
    {"llama2_7b_sdpa_grad",        &attention_family,     BOTH_PASSES, LLAMA_HEADS},
};
/* clang-format on */

const suite thunder_suite = {"thunder", benchmarks, COUNT_OF(benchmarks)};
