#include "tests/support/quantized.h"

#include "tests/support/memory.h"

tern_quantized *blank_quantized(test_context *t, tern_dtype dtype, int rank, const int64_t *shape,
                                scaling by, int64_t group) {
    tern_quantized *q = test_allocate(t, sizeof *q);
    *q = (tern_quantized)TERN_QUANTIZED_INIT;
    q->values = blank(t, dtype, rank, shape), q->group = by == BY_TENSOR ? 0 : group;
    tern_tensor scale = *q->values;
    scale.shape[rank - 1] = group ? (shape[rank - 1] + group - 1) / group : 1;
    if (rank > 1 && by != BY_ROW)
        scale.shape[rank - 2] = by == BY_BLOCK ? (shape[rank - 2] + 127) / 128 : 1;
    q->scale = blank(t, TERN_F32, by == BY_TENSOR ? 0 : rank, scale.shape);
    return q;
}
