/* The families that suites draw on. */
#ifndef BENCH_FAMILIES_H
#define BENCH_FAMILIES_H

#include "bench/workloads/workload.h"

extern const family gelu_family, swiglu_family, gelu_sum_family;
extern const family layer_norm_family, rms_norm_family;
extern const family softmax_family, cross_entropy_family;
extern const family dropout_family, transpose_family, concatenate_family;
extern const family embedding_family, adamw_family;

/* A product of any sizes, from its name; NULL if that has another form. It lasts until the next. */
const workload *product_named(const char *name, const suite **home);

#endif
