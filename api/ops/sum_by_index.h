/* to[i] = the sum of the rows of `from` whose index is i, in a fixed order: the gradient of any
 * look-up in a table. Rows with an index out of range are left out. */
#ifndef TERN_API_OPS_SUM_BY_INDEX_H
#define TERN_API_OPS_SUM_BY_INDEX_H

#include "api/runtime/plan.h"

/* Both in scratch. */
typedef struct {
    tern_tensor keys, starts;
} tern_index_order;

enum { TERN_NO_FAULT = -1 };

/* `limit` is the number of rows that the sums will have. An index out of range is reported as
 * `fault`, one of kernels/faults.h. */
tern_status tern_add_index_sort(tern_plan *plan, const tern_tensor *indices, int64_t limit,
                                int fault, tern_index_order *order);

/* `from` has the indices' shape and then the columns. `to` has `limit` rows, on any number of axes.
 */
tern_status tern_add_sum_by_index(tern_plan *plan, const tern_index_order *order,
                                  const tern_tensor *from, const tern_tensor *to, bool accumulate);

#endif
