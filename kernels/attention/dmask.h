/* The mask's gradient, which is dS. It starts as 0. Where the mask is broadcast, the scores that
 * share an element add to it, in f32. */
#include "attention/masking.h"

#if DMASK_TYPE
#define DMASK_PARAMETER , TK_GLOBAL void *dmask, tk_matrix dmask_layout
#define DMASK_VIEW tk_view_of(dmask, dmask_layout)
#else
#define DMASK_PARAMETER
#define DMASK_VIEW TK_INPUT(q)
#endif

TK_FUNCTION void write_dmask(const float *ds, const score_block *b, tk_view dmask) {
    EACH_SCORE (r, i) {
        if (b->rows.first + tk_sums_row(r) >= row_count(b->j) ||
            b->at.left + tk_sums_column(i) >= column_count(b->j))
            continue;
        i64 index = index_in(b, dmask.layout, position_at(b, r, tk_sums_column(i)));
        float x = ds[AT(r, i)] * (DROPS ? b->c->p->keep_scale : 1);
        if (!DMASK_ADDS)
            tk_store(DMASK_TYPE, 1, dmask.base, index, &x);
        else if (x != 0)
            tk_atomic_add((TK_GLOBAL float *)dmask.base + index, x);
    }
}
