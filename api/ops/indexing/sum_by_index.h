/* to[i] = the sum of the rows of `from` whose index is i, in a fixed order: the gradient of any
 * look-up in a table. Rows with an index out of range are left out. */
#ifndef TERN_API_OPS_INDEXING_SUM_BY_INDEX_H
#define TERN_API_OPS_INDEXING_SUM_BY_INDEX_H

#include "api/runtime/plan.h"

enum { TERN_NO_FAULT = -1 };

/* Makes `sorted` keys in scratch. `limit` is the number of rows that the sums will have. An index
 * out of range is reported as `fault`, one of kernels/common/faults.h. */
tern_status tern_add_index_sort(tern_plan *plan, const tern_tensor *indices, int64_t limit,
                                int fault, tern_tensor *sorted);

/* `from` has the indices' shape and then the columns. `to` has `limit` rows, on any axes. */
tern_status tern_add_sum_by_index(tern_plan *plan, const tern_tensor *keys, const tern_tensor *from,
                                  const tern_tensor *to, bool accumulate);

#endif
