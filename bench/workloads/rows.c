/* The suite `rows`: the memory-bound ops at training sizes. */
#include "bench/harness/fixture.h"
#include "bench/workloads/families.h"

/* clang-format off */
/* Small sizes vary the rows alone, so that they share kernels. */
#define NARROW_ROWS {{"rows", 65536, 512}, {"width", 768, 256}}
#define WIDE_ROWS {{"rows", 4096, 32}, {"width", 16384, 256}}
#define VOCABULARY(full, small) \
    {{"rows", 4096, 32}, {"width", full, small}, {"labels_below", full, small}}

static const workload rows[] = {
    {"rows_rmsnorm_4096_fwd",          &rms_norm_family,      FORWARD,     {{0}}},
    {"rows_rmsnorm_4096_bwd",          &rms_norm_family,      BACKWARD,    {{0}}},
    {"rows_layer_norm_4096_fwd",       &layer_norm_family,    FORWARD,     {{0}}},
    {"rows_layer_norm_4096_bwd",       &layer_norm_family,    BACKWARD,    {{0}}},
    {"rows_rmsnorm_768_fwd",           &rms_norm_family,      FORWARD,     NARROW_ROWS},
    {"rows_rmsnorm_768_bwd",           &rms_norm_family,      BACKWARD,    NARROW_ROWS},
    {"rows_layer_norm_768_fwd",        &layer_norm_family,    FORWARD,     NARROW_ROWS},
    {"rows_layer_norm_768_bwd",        &layer_norm_family,    BACKWARD,    NARROW_ROWS},
    {"rows_rmsnorm_16384_fwd",         &rms_norm_family,      FORWARD,     WIDE_ROWS},
    {"rows_rmsnorm_16384_bwd",         &rms_norm_family,      BACKWARD,    WIDE_ROWS},
    {"rows_layer_norm_16384_fwd",      &layer_norm_family,    FORWARD,     WIDE_ROWS},
    {"rows_layer_norm_16384_bwd",      &layer_norm_family,    BACKWARD,    WIDE_ROWS},
    {"rows_cross_entropy_50257_grad",  &cross_entropy_family, BOTH_PASSES, VOCABULARY(50257, 257)},
    {"rows_cross_entropy_128256_grad", &cross_entropy_family, BOTH_PASSES, VOCABULARY(128256, 256)},
    {"rows_gelu_fwd",                  &gelu_family,          FORWARD,     {{0}}},
    {"rows_gelu_bwd",                  &gelu_family,          BACKWARD,    {{0}}},
    {"rows_swiglu_fwd",                &swiglu_family,        FORWARD,     {{0}}},
    {"rows_swiglu_bwd",                &swiglu_family,        BACKWARD,    {{0}}},
    {"rows_softmax_fwd",               &softmax_family,       FORWARD,     {{0}}},
    {"rows_softmax_bwd",               &softmax_family,       BACKWARD,    {{0}}},
    {"rows_dropout_fwd",               &dropout_family,       FORWARD,     {{0}}},
    {"rows_transpose_fwd",             &transpose_family,     FORWARD,     {{0}}},
    {"rows_concatenate_fwd",           &concatenate_family,   FORWARD,
        {{"rows", 524288, 512}, {"width", 64, 64}}},
    {"rows_embedding_fwd",             &embedding_family,     FORWARD,     {{0}}},
    {"rows_embedding_bwd",             &embedding_family,     BACKWARD,    {{0}}},
    {"rows_adamw",                     &adamw_family,         FORWARD,     {{0}}},
};
/* clang-format on */

const suite rows_suite = {"rows", rows, COUNT_OF(rows)};
