/* Packed weights, as a product meets them. kernels/gemm/params.h has their layout. */
#ifndef TERN_API_OPS_GEMM_PACKED_H
#define TERN_API_OPS_GEMM_PACKED_H

#include "api/runtime/plan.h"

#include <tern/packed.h>

/* Copies the caller's struct, and checks all but its data. */
tern_status tern_take_packed(const char *name, const tern_packed_weight *theirs,
                             tern_packed_weight *ours);

/* Of data that has passed as an operand. */
tern_status tern_check_packed_data(const tern_packed_weight *weight);

int tern_record_bytes(const tern_packed_weight *weight);

/* The definitions of records.h. */
void tern_define_records(tern_launch *launch, const tern_packed_weight *weight);

/* Replaces `a` by a copy in the order of a reordered weight's inputs. */
tern_status tern_reorder_inputs(tern_plan *plan, const tern_packed_weight *weight, tern_tensor *a);

#endif
