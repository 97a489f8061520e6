/* Attention's tensors as stacks of matrices that its kernels can address. One that they can't goes
 * through a copy in scratch. */
#ifndef TERN_API_OPS_ATTENTION_STACKS_H
#define TERN_API_OPS_ATTENTION_STACKS_H

#include "api/ops/attention/problem.h"
#include "api/ops/common/tiles.h"

/* Member m of group g is matrix g * pitch + m of a sample, so a fused QKV tensor's keys and values
 * may lie between the groups. With PACKS_GQA, a group is one matrix. */
typedef struct {
    tern_tensor matrices; /* no dtype if there is no tensor */
    int pitch;
    tern_tensor stand_in; /* if it has a dtype, the copy, by groups */
} tern_head_stack;

/* A checked tensor that has a row for each query, as [B, G, H / G, Sq, width]. */
tern_tensor tern_by_groups(const tern_attention_problem *p, const tern_tensor *tensor);

/* A stack for a tensor that has a row for each query, and may be NULL. Nothing is copied yet. */
tern_head_stack tern_stack_heads(tern_plan *plan, const tern_attention_problem *p,
                                 const tern_tensor *tensor, int packs_gqa, bool is_loaded);

static inline void tern_pass_stack(tern_launch *launch, const tern_head_stack *stack) {
    tern_pass_matrix(launch, stack->matrices.dtype ? &stack->matrices : NULL);
}

/* Before an input's stack is read, and after an output's is written. */
tern_status tern_fill_stack(tern_plan *plan, const tern_attention_problem *p,
                            const tern_tensor *tensor, const tern_head_stack *stack);
tern_status tern_drain_stack(tern_plan *plan, const tern_attention_problem *p,
                             const tern_tensor *tensor, const tern_head_stack *stack);

#endif
