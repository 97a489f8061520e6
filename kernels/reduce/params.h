/* The parameters of sum.tk, which the host includes too. Axes are split into the kept and the
 * summed. Each set is numbered as rows are, and the set with adjacent elements counts in runs. */
#include "common/layout.h"

typedef struct {
    tk_row_axes kept_axes, summed_axes;
    tk_rows kept[3], summed[2]; /* x, its factor, and out */
    tk_divisor splits;          /* groups that share a sum, each with a place of its own in out */
    i64 kept_count, summed_count, split_stride, out_stride;
    float scale;
    i32 accumulate;
} sum_params;
