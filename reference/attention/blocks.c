/* tern_attention_blocks, one element at a time. */
#include "reference/attention/problem.h"
#include "reference/shapes.h"

#include <math.h>

REFERENCE(attention_blocks, tern_attention_blocks_args) {
    ref_allow_no_error(pass);
    const int64_t *shape = a->blocks->shape, side = TERN_ATTENTION_BLOCK;
    tern_tensor scores = {.rank = 4, .shape = {shape[0], shape[1], a->queries, a->keys}};
    ref_attention_problem p = {.pass = pass};
    ref_read_functions(&p, a->functions);
    const double *mask = ref_spread(pass, a->mask, &scores);
    double *blocks = ref_output(pass, "blocks", a->blocks);
    for (int64_t i = 0, count = ref_count(&scores); i < count; i++) {
        int64_t key = i % a->keys, query = i / a->keys % a->queries,
                matrix = i / a->keys / a->queries;
        double bias = !mask                         ? 0
                      : a->mask->dtype != TERN_BOOL ? mask[i]
                      : mask[i] != 0                ? 0
                                                    : -INFINITY;
        if (p.shows && p.shows(0, (int)(matrix / shape[1]), (int)(matrix % shape[1]), (int)query,
                               (int)key, p.tensors) == 0)
            bias = -INFINITY;
        double kind = bias == -INFINITY ? TERN_BLOCK_HIDDEN
                      : bias == 0       ? TERN_BLOCK_WHOLE
                                        : TERN_BLOCK_PARTIAL;
        double *block = &blocks[(matrix * shape[2] + query / side) * shape[3] + key / side];
        *block =
            (query % side == 0 && key % side == 0) || *block == kind ? kind : TERN_BLOCK_PARTIAL;
    }
}
