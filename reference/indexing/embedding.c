/* Rows picked by indices: embedding and scatter. */
#include "reference/shapes.h"

#include <math.h>

/* For each row of `listed`, where the row that its index picks starts in `table`, or -1 if the
 * index is bad. A table of rank above 2 is one table for each index of its leading axes. */
static const double *find_starts(ref_pass *pass, const tern_tensor *indices,
                                 const tern_tensor *listed, const tern_tensor *table) {
    tern_tensor rows = *listed;
    rows.rank--;
    const double *index = ref_spread(pass, indices, &rows);
    double *starts = ref_temporary(pass, ref_count(&rows)),
           height = (double)table->shape[table->rank - 2];
    for (int64_t row = 0; row < ref_count(&rows); row++) {
        int64_t which_table = table->rank > 2 ? row / ref_width(&rows) : 0;
        starts[row] = index[row] < 0 || index[row] >= height
                          ? -1
                          : ((double)which_table * height + index[row]) * (double)ref_width(table);
    }
    return starts;
}

static void gather(ref_pass *pass, const tern_tensor *table, const tern_tensor *indices,
                   const char *name, const tern_tensor *listed) {
    ref_allow_no_error(pass);
    const double *from = ref_input(pass, table).values,
                 *starts = find_starts(pass, indices, listed, table);
    double *to = ref_output(pass, name, listed);
    for (int64_t i = 0, width = ref_width(listed); i < ref_count(listed); i++)
        to[i] = starts[i / width] < 0 ? NAN : from[(int64_t)starts[i / width] + i % width];
}

REFERENCE(embedding, tern_embedding_args) { gather(pass, a->table, a->ids, "out", a->out); }

REFERENCE(embedding_backward, tern_embedding_backward_args) {
    const double *dout = ref_input(pass, a->dout).values,
                 *starts = find_starts(pass, a->ids, a->dout, a->dtable);
    double *dtable = ref_gradient(pass, "dtable", a->dtable, a->accumulate);
    for (int64_t i = 0, width = ref_width(a->dout); i < ref_count(a->dout); i++) {
        if (starts[i / width] < 0) continue;
        double *sum = &dtable[(int64_t)starts[i / width] + i % width];
        *sum = R(*sum + dout[i]);
    }
}

REFERENCE(scatter, tern_scatter_args) {
    ref_allow_no_error(pass);
    const double *rows = ref_input(pass, a->rows).values,
                 *starts = find_starts(pass, a->indices, a->rows, a->out);
    double *out = ref_gradient(pass, "out", a->out, true);
    for (int64_t i = 0, width = ref_width(a->rows); i < ref_count(a->rows); i++)
        if (starts[i / width] >= 0) out[(int64_t)starts[i / width] + i % width] = rows[i];
}

REFERENCE(scatter_backward, tern_scatter_backward_args) {
    gather(pass, a->dout, a->indices, "drows", a->drows);
}
