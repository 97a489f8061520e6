/* Packed weights, as a product or a packing meets them. kernels/gemm/params.h has their layout. */
#ifndef TERN_API_OPS_GEMM_PACKED_H
#define TERN_API_OPS_GEMM_PACKED_H

#include "api/ops/common/tiles.h"
#include "kernels/gemm/params.h"

#include <tern/packed.h>

/* Copies the caller's struct, and checks all but its data. */
tern_status tern_take_packed(const char *name, const tern_packed_weight *theirs,
                             tern_packed_weight *ours);

/* Of data that has passed as an operand. */
tern_status tern_check_packed_data(const tern_packed_weight *weight);

static inline bool tern_is_stack(const tern_packed_weight *w) { return w->data->rank == 2; }

int tern_record_bytes(const tern_packed_weight *weight);

/* Of each weight of a stack. */
int64_t tern_count_records(const tern_packed_weight *weight);

/* All but its `teams`. */
packed_params tern_describe_packed(const tern_packed_weight *weight);

/* The definitions of records.h. */
void tern_define_records(tern_launch *launch, const tern_packed_weight *weight);

/* Replaces `a` by a copy in the order of a reordered weight's inputs. */
tern_status tern_reorder_inputs(tern_plan *plan, const tern_packed_weight *weight, tern_tensor *a);

#endif
