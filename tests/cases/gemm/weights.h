/* Quantised weights, as a checkpoint holds them and packed. */
#ifndef TERN_TESTS_CASES_GEMM_WEIGHTS_H
#define TERN_TESTS_CASES_GEMM_WEIGHTS_H

#include "tests/cases/choices.h"

/* A weight's data, for a stack of `count`, or with 0 for one. */
tern_tensor *blank_packed_data(test_context *t, const tern_packed_weight *weight, int64_t count);

/* Checks an unpacking of what `made_by` has packed. */
void check_unpack_weight(test_context *t, const tern_pack_weight_args *made_by,
                         const tern_tensor *out);

/* Of any kind, group and layout. It has been packed, and that has been checked. */
const tern_packed_weight *any_packed_weight(test_context *t, tern_dtype dtype, int64_t count,
                                            int64_t outputs, int64_t inputs);

/* Another of its kind and size. */
const tern_packed_weight *packed_weight_like(test_context *t, const tern_packed_weight *weight);

#endif
